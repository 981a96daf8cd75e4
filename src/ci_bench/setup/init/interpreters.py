"""Which of the interpreters at hand has what the benchmarks need."""

import json
import os
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from ci_bench.errors import UsageError
from ci_bench.measure.interpreter import START_TIMEOUT, locate_python, worker_environment
from ci_bench.setup.init.sources import environments_in

_QUESTION = """
import importlib.metadata, importlib.util, json, re, sys
modules, packages = json.loads(sys.argv[1])
names = (one.metadata["Name"] or "" for one in importlib.metadata.distributions())
installed = {re.sub("[._-]+", "-", name).lower() for name in names}
missing = [name for name in modules if importlib.util.find_spec(name) is None]
print(json.dumps(["%d.%d" % sys.version_info[:2], missing, len(set(packages) - installed)]))
"""


@dataclass(frozen=True)
class Python:
    setting: str | None
    """As the `python` setting spells it. None is the one that runs ci-bench."""
    path: Path
    version: str
    missing: list[str]
    """Of the modules that the benchmarks cannot do without."""
    absent_packages: int
    """Of those that the project declares."""


def examine_python(
    setting: str | None, home: Path, modules: Collection[str], packages: Collection[str]
) -> Python:
    path = locate_python(setting, home)
    command = [str(path), "-c", _QUESTION, json.dumps([sorted(modules), sorted(packages)])]
    try:
        with tempfile.TemporaryDirectory() as empty:  # Or the project could shadow a module.
            answer = subprocess.run(
                command,
                cwd=empty,
                env=worker_environment(),
                input=b"",
                capture_output=True,
                timeout=START_TIMEOUT,
                check=True,
            )
        return Python(setting, path, *json.loads(answer.stdout.splitlines()[-1]))
    except (subprocess.SubprocessError, IndexError, ValueError) as error:
        raise UsageError(f"the interpreter {path} cannot list its packages") from error


def best_python(
    home: Path, root: Path, modules: Collection[str], packages: Collection[str]
) -> Python:
    """Our own, unless one of the project's, or the one on PATH, lacks less."""
    best = examine_python(None, home, modules, packages)
    for setting in _candidates(home, root):
        if not (best.missing or best.absent_packages):
            break
        try:
            other = examine_python(setting, home, modules, packages)
        except UsageError:
            continue  # Too old, or left behind by an upgrade.
        best = min(best, other, key=lambda one: (len(one.missing), one.absent_packages))
    return best


def _candidates(home: Path, root: Path) -> Iterator[str]:
    for folder in dict.fromkeys([home, root]):
        for environment in environments_in(folder):
            if environment.name.isprintable():
                yield os.path.relpath(environment / "bin/python", home)
    yield "python3"
