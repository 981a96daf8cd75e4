"""The installed packages that a project imports, and whether forks can share their import."""

import contextlib
import importlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from ci_bench.worker import process_state
from ci_bench.worker.imports import module_files, source_within
from ci_bench.worker.protocol import Task

if TYPE_CHECKING:
    from ci_bench.worker.server import Server

_RUNNERS_OWN = "PYTEST_"


class Dependencies(TypedDict):
    modules: list[str]
    """The installed modules that the project itself asks for, in the order of their import."""
    seconds: float
    """What importing all the installed modules took."""
    variables: list[str]
    """The environment variables that have changed since the worker entered its checkout."""


@dataclass
class ReadDependencies(Task[Dependencies]):
    def carry_out(self, server: "Server") -> Dependencies:
        modules, seconds = server.import_times.of_installed_modules()
        return {"modules": modules, "seconds": seconds, "variables": _changed_variables(server)}


@dataclass
class TryForForks(Task[list[str] | None]):
    """Import a module. Reply with the variables changed so far, or None if it is unfit."""

    name: str

    def carry_out(self, server: "Server") -> list[str] | None:
        state, resources = process_state.Snapshot(), _lost_in_a_fork()
        importlib.import_module(self.name)
        is_fit = (
            process_state.can_fork()
            and not any(state.changes().values())
            and _lost_in_a_fork() <= resources
            # A plugin may import the project, of which each side needs its own.
            and not any(source_within(file, server.root) for file in module_files().values())
        )
        return _changed_variables(server) if is_fit else None


def _changed_variables(server: "Server") -> list[str]:
    changed = {name for name, _ in server.first_variables.items() ^ dict(os.environ).items()}
    return sorted(name for name in changed if not name.startswith(_RUNNERS_OWN))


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
