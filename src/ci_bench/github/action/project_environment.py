"""The Python that a job's benchmarks run in, and the input `install`, which adds the project.

The project goes into an environment that lasts for one job and sees the packages of the Python on
PATH. So a runner keeps the framework that `doctor` tested, a CUDA image keeps its own build, and
no pull request's dependencies stay behind for the next.
"""

import itertools
import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.github.action.processes import run_logged
from ci_bench.github.job import new_folder
from ci_bench.measure.environment import without_tokens

_DEFAULT_PYTHON = "CI_BENCH_DEFAULT_PYTHON"
_DESCRIBE = """
import importlib.util, json, site, sys
folders = [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE) + site.getsitepackages()
print(json.dumps([sys.executable, folders, bool(importlib.util.find_spec("pip"))]))
"""


def prepare_python(install: str) -> dict[str, str]:
    """Run the `install` commands, if any. Return the variables that lead workers to the Python."""
    chosen = os.environ.get(_DEFAULT_PYTHON)
    found = chosen or shutil.which("python3") or shutil.which("python")
    if found is None:
        if install:
            raise UsageError("input install needs a python3 on PATH")
        return {}
    if not install:
        # Ask for the real path: a version manager's shim could choose another in base's checkout.
        return {_DEFAULT_PYTHON: chosen or _describe(found)[0]}
    folder = _environment_folder()
    _create_on_top_of(found, folder)
    variables = {
        "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "VIRTUAL_ENV": str(folder),
        "UV_PROJECT_ENVIRONMENT": str(folder),
        _DEFAULT_PYTHON: str(folder / "bin/python3"),
    }
    if status := run_logged(
        ["bash", "-eo", "pipefail", "-c", install], without_tokens() | variables
    ):
        raise InfrastructureError(f"input install ended with status {status}; the log says why")
    return variables


def _environment_folder() -> Path:
    """Choose the path that earlier jobs had too, since a kept build may refer to it."""
    temporary = Path(os.environ.get("RUNNER_TEMP") or new_folder("project"))
    folders = (temporary / f"ci-bench-project.{number}" for number in itertools.count(1))
    return next(folder for folder in folders if not folder.exists()) / "venv"


def _describe(python: str) -> tuple[str, list[str], bool]:
    """Return an interpreter's real path, its folders of packages, and whether it has pip."""
    executable, folders, has_pip = json.loads(_run(python, "-c", _DESCRIBE).splitlines()[-1])
    return executable, folders, has_pip


def _create_on_top_of(python: str, folder: Path) -> None:
    executable, folders, has_pip = _describe(python)
    # Many images have pip but not ensurepip, which is slow besides.
    _run(executable, "-m", "venv", *["--without-pip"] * has_pip, str(folder))
    # --system-site-packages would skip a virtual environment, and show the Python beneath it.
    # Such files are read in the order of their names, and an editable project must come first.
    [packages] = folder.glob("lib/*/site-packages")
    lines = (f"import site; site.addsitedir({one!a})\n" for one in folders)
    (packages / "zz-ci-bench-machine.pth").write_text("".join(lines))
    if has_pip:
        # A bare `pip` would otherwise be the machine's, and install there.
        script = f'#!/bin/sh\nexec {shlex.quote(str(folder / "bin/python3"))} -m pip "$@"\n'
        for name in "pip", "pip3":
            (folder / "bin" / name).write_text(script)
            (folder / "bin" / name).chmod(0o755)


def _run(python: str, *arguments: str) -> str:
    # In the project's folder, one of the pull request's files could shadow a module.
    done = subprocess.run(
        [python, *arguments], cwd=new_folder("empty"), capture_output=True, text=True
    )
    if done.returncode:
        cause = " ".join((done.stderr or done.stdout).split())[-300:]
        raise InfrastructureError(f"the job's Python, {python}, does not work: {cause}")
    return done.stdout
