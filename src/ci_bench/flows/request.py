"""What `run` and `check` were asked to measure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ci_bench.config.project import Project
from ci_bench.errors import UsageError
from ci_bench.measure.selection import Selection, parse_shard


@dataclass(frozen=True)
class Request:
    project: Project
    """With the flags applied."""
    selection: Selection
    flags: Mapping[str, Any]
    """The settings that were given as flags. PATH counts as `paths`."""


def find_project(flags: Mapping[str, Any]) -> Project:
    """A path in a flag is relative to the current folder; in a file, to that file."""
    project = Project.find(Path.cwd())
    given = {name: value for name, value in flags.items() if value is not None and value != []}
    for name in ("store", "template"):
        if given.get(name) and not given[name].startswith("branch:"):
            given[name] = str(Path(given[name]).absolute())
    if "/" in given.get("python", ""):
        python = Path(given["python"]).expanduser().absolute()
        # Left relative inside the project, where `setup` may give each side its own.
        inside = python.is_relative_to(project.home) and not given["python"].startswith("/")
        given["python"] = f"./{python.relative_to(project.home)}" if inside else str(python)
    return replace(project, settings=project.settings.with_flags(given))


def make_request(
    paths: Sequence[Path], patterns: Sequence[str], shard: str | None, flags: Mapping[str, Any]
) -> Request:
    for path in paths:
        if not path.exists():
            raise UsageError(f"{path} does not exist")
        if path.is_file() and path.suffix != ".py":
            raise UsageError(f"{path} is neither a Python file nor a folder")
    flags = {**flags, "paths": [str(path.absolute()) for path in paths]}
    project = find_project(flags)
    selection = Selection(
        paths=[project.relative(project.home / path) for path in project.settings.paths],
        patterns=patterns,
        tags=project.settings.tag,
        shard=None if shard is None else parse_shard(shard),
    )
    given = {name: value for name, value in flags.items() if value is not None and value != []}
    return Request(project, selection, given)
