"""Running the `setup` command for one revision."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.errors import InfrastructureError
from ci_bench.measure.processes.environment import without_tokens
from ci_bench.measure.processes.interpreter import default_python


def set_up_head(command: str, project: Project) -> None:
    _run(command, project.home, "head", _heads_python(project))


def set_up_base(command: str, project: Project, home: Path, python: str | None) -> None:
    """Base runs on the `python` that its command makes in `home`, or else on head's."""
    own = [home / python] if python and "/" in python and python[0] not in "/~" else []
    _run(command, home, "base", [*own, *_heads_python(project)])


def _heads_python(project: Project) -> list[Path]:
    """A path need not exist yet, since the command may be what makes it."""
    name = project.settings.python or default_python()
    if "/" in name:
        return [project.home / Path(name).expanduser()]
    found = shutil.which(name)
    return [Path(found).absolute()] if found else []


def _search_path(pythons: Sequence[Path]) -> str:
    """So that `python3` and `pip` are those of the benchmarks."""
    folders = [one.parent for one in pythons]
    found = shutil.which("python3")
    if found and folders[-1:] == [Path(found).parent]:
        folders.pop()  # Moved to the front, /usr/bin would hide the user's own compilers.
    return os.pathsep.join([*map(str, folders), os.environ.get("PATH", os.defpath)])


def _run(command: str, folder: Path, side: str, pythons: Sequence[Path]) -> None:
    """Its output goes to stderr."""
    variables = {"CI_BENCH_SIDE": side, "PWD": str(folder), "PATH": _search_path(pythons)}
    with (
        subprocess.Popen(
            command,
            shell=True,
            cwd=folder,
            env=without_tokens() | variables,
            stdin=subprocess.DEVNULL,
            stdout=sys.__stderr__,
            start_new_session=True,
        ) as process,
        _watcher_of(process.pid) as watcher,
    ):
        status = process.wait()
        watcher.communicate(b"finished\n")
    if status:
        raise InfrastructureError(f"the setup command failed on {side} with status {status}")


def _watcher_of(group: int) -> "subprocess.Popen[bytes]":
    """Ends the group if its input closes without a line, as it does however the controller dies."""
    return subprocess.Popen(
        f"read -r line || kill -s KILL -- -{group}",
        shell=True,
        env={},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
