"""The installed packages that a project imports, and whether forks can share their import."""

import contextlib
import functools
import importlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from ci_bench.worker import process_state
from ci_bench.worker.imports import is_installed, module_files, source_within
from ci_bench.worker.protocol import Modules, Task

if TYPE_CHECKING:
    from ci_bench.worker.server import Server

_RUNNERS_OWN = ("PYTEST_", "HYPOTHESIS_STORAGE_DIRECTORY", "ASV")
"""Every pytest or asv suite sets these variables, whatever the project does."""


class Dependencies(TypedDict):
    modules: list[str]
    """The installed modules that the project itself asks for, in the order of their import."""
    seconds: float
    """What importing all the installed modules took."""
    variables: list[str]
    """The environment variables that the worker has changed in its checkout, with their values."""


@dataclass
class ReadDependencies(Task[Dependencies]):
    def carry_out(self, server: "Server") -> Dependencies:
        modules, seconds = server.import_times.of_installed_modules()
        return {"modules": modules, "seconds": seconds, "variables": _changed_variables(server)}


class Tried(TypedDict):
    modules: Modules
    """The installed modules that the import has added."""
    variables: list[str]
    """The environment variables that have changed so far, each with its value."""


@dataclass
class TryForForks(Task[Tried | None]):
    """Import a module. Reply with None if it is unfit."""

    name: str

    def carry_out(self, server: "Server") -> Tried | None:
        state, resources, before = process_state.Snapshot(), _lost_in_a_fork(), set(sys.modules)
        opened = _opened_files()
        opened.clear()
        importlib.import_module(self.name)
        added = module_files(besides=before)
        # A fork server stands in no checkout. A module may import the project or read its
        # settings, of which each side needs its own.
        used = [*added.values(), *filter(os.path.isfile, opened)]
        is_fit = (
            process_state.can_fork()
            and not any(state.changes().values())
            and _lost_in_a_fork() <= resources
            and not any(source_within(path, server.root) for path in used)
        )
        installed = {name: file for name, file in added.items() if is_installed(file)}
        return {"modules": installed, "variables": _changed_variables(server)} if is_fit else None


def _changed_variables(server: "Server") -> list[str]:
    changed = {name for name, _ in server.first_variables.items() ^ dict(os.environ).items()}
    of_project = (name for name in changed if not name.startswith(_RUNNERS_OWN))
    return sorted(f"{name}={os.environ.get(name)!r}" for name in of_project)


@functools.cache
def _opened_files() -> set[str]:
    """Return the set to which each path is added that this process opens from now on."""
    paths: set[str] = set()

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | bytes | os.PathLike):
            paths.add(os.fsdecode(arguments[0]))

    sys.addaudithook(note)
    return paths


def _lost_in_a_fork() -> set[Path]:
    """Name the threads, which no fork inherits, and the open files, which all forks would share.

    A GPU driver that has started is among the files.
    """
    # A library that is prepared for forks, as OpenBLAS is, ends its threads before each one.
    if (child := os.fork()) == 0:
        os._exit(0)
    os.waitpid(child, 0)
    found = set(Path("/proc/self/task").iterdir())
    for descriptor in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # The listing's own descriptor is closed.
            found.add(descriptor.readlink())
    return found
