"""What `run` and `check` were asked to measure."""

import glob
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ci_bench.config.project import Project
from ci_bench.config.sweep import parse_sweep
from ci_bench.errors import UsageError
from ci_bench.measure.discovery.selection import Selection, parse_shard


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
    given = _given(flags)
    for name in ("store", "template", "traces"):
        if given.get(name) and not given[name].startswith("branch:"):
            given[name] = str(Path(given[name]).absolute())
    if "exclude" in given:
        given["exclude"] = [_glob_from(Path.cwd(), one) for one in given["exclude"]]
    if "pytest_args" in given:
        given["pytest_args"] = " ".join(given["pytest_args"])
    if "/" in given.get("python", ""):
        python = Path(given["python"]).expanduser().absolute()
        # Left relative inside the project, where `setup` may give each side its own.
        inside = python.is_relative_to(project.home) and not given["python"].startswith("/")
        given["python"] = f"./{python.relative_to(project.home)}" if inside else str(python)
    return replace(project, settings=project.settings.with_flags(given))


def make_request(
    paths: Sequence[Path],
    patterns: Sequence[str],
    shard: str | None,
    flags: Mapping[str, Any],
    *,
    params: Sequence[str] = (),
    suite: str | None = None,
    size: str | None = None,
) -> Request:
    if suite and paths:
        raise UsageError("--suite runs in place of your own benchmarks, so it takes no PATH")
    if size and not suite:
        raise UsageError("--size is the size of a built-in suite, so it needs --suite")
    for path in paths:
        if not path.exists():
            hint = "; choose a case with -k" if ".py::" in str(path) else ""
            raise UsageError(f"{path} does not exist{hint}")
        if path.is_file() and path.suffix != ".py":
            raise UsageError(f"{path} is neither a Python file nor a folder")
    flags = _given({**flags, "paths": [str(path.absolute()) for path in paths]})
    project = find_project(flags)
    selection = Selection(
        paths=[project.relative(project.home / path) for path in project.settings.paths],
        patterns=patterns,
        # The file's tags are those of the project's own benchmarks.
        tags=() if suite and "tag" not in flags else project.settings.tag,
        shard=None if shard is None else parse_shard(shard),
        sweep=parse_sweep(params),
        suite=suite,
        size=size,
        exclude=[
            _glob_from(project.home, one).removeprefix(glob.escape(str(project.root)))
            for one in project.settings.exclude
        ],
    )
    return Request(project, selection, flags)


def _glob_from(folder: Path, pattern: str) -> str:
    """Absolute, unless it is for a name at any depth."""
    if "/" not in pattern.rstrip("/"):
        return pattern.rstrip("/")
    return os.path.normpath(Path(glob.escape(str(folder.resolve()))) / pattern)


def _given(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None and value != []}
