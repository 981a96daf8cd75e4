"""What a command was asked to measure, and the settings of head and base that apply to it."""

import glob
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ci_bench.config.project import Project, read_settings
from ci_bench.config.settings import Settings
from ci_bench.errors import UsageError
from ci_bench.git.repository import Repository
from ci_bench.judge.rule import Policy
from ci_bench.measure.selection import Selection, parse_shard
from ci_bench.model.measures import FootprintThresholds
from ci_bench.model.record import Caveat
from ci_bench.worker.kinds import KINDS
from ci_bench.worker.sources import Sources

MAX_COMBINATIONS = 10_000
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|.', re.DOTALL)


def parse_sweep(flags: Iterable[str]) -> dict[str, list[str]]:
    """Split each `--param NAME=V1,V2`. The values stay text: only a worker knows their types."""
    sweep: dict[str, list[str]] = {}
    for flag in flags:
        name, _, written = flag.partition("=")
        values = _split(written)
        if not (name.strip() and values and all(values)):
            raise UsageError(
                f"--param cannot be {flag!r:.80}: write NAME=V1,V2, such as length=128,1024"
            )
        sweep[name.strip()] = list(dict.fromkeys([*sweep.get(name.strip(), ()), *values]))
    if math.prod(map(len, sweep.values())) > MAX_COMBINATIONS:
        raise UsageError(f"--param may give at most {MAX_COMBINATIONS} combinations")
    return sweep


def _split(written: str) -> list[str]:
    """Split at commas outside brackets and double quotes. Unpaired brackets give no values."""
    values, depth = [""], 0
    for token in _TOKEN.findall(written):
        depth += (token in ("[", "(", "{")) - (token in ("]", ")", "}"))
        if token == "," and not depth:
            values.append("")
        else:
            values[-1] += token
    return [] if depth else [value.strip() for value in values]


@dataclass(frozen=True)
class Request:
    project: Project
    """The project, whose settings have the flags applied."""
    selection: Selection
    flags: Mapping[str, Any]
    """The settings that were given as flags. PATH counts as `paths`."""


def find_project(flags: Mapping[str, Any]) -> Project:
    """Find the project and apply the flags, in which a path is relative to the current folder."""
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
            hint = "; choose a case with -k" if "::" in str(path) else ""
            raise UsageError(f"{path} does not exist{hint}")
        if path.is_file() and path.suffix != ".py":
            sources = Sources(path.absolute().parent)
            if not any(kind.finds(sources, path.name) for kind in KINDS):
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
    """Make a glob absolute. One with no slash matches a name at any depth, and stays as it is."""
    if "/" not in pattern.rstrip("/"):
        return pattern.rstrip("/")
    return os.path.normpath(Path(glob.escape(str(folder.resolve()))) / pattern)


def _given(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None and value != []}


def policy_of(settings: Settings) -> Policy:
    footprint = FootprintThresholds(settings.memory_threshold, settings.first_call_threshold)
    return Policy(settings.threshold, settings.assumed_noise, settings.runners, footprint)


_SHARES = ("threshold", "memory_threshold", "first_call_threshold", "assumed_noise")
_LOOSER_WHEN_LARGER = (*_SHARES, "runners")
_NARROWING = (
    "paths",
    "backend",
    "tag",
    "mode",
    "budget",
    "import_paths",
    "exclude",
    "pytest_args",
    "ignore_output",
)


def base_settings(request: Request, commit: str) -> tuple[Settings, list[Caveat]]:
    """Read a commit's settings, and tell how head's loosen the check.

    Flags apply to both sides. So do head's `setup` and `python`, where base has no `setup`.
    """
    project, head = request.project, request.project.settings
    repository, home = Repository(project.root), project.relative(project.home)
    caveats = []
    try:
        on_file = read_settings(lambda name: repository.read(commit, f"./{home}/{name}"))
    except UsageError as error:
        on_file = None
        message = f"Base's settings cannot be read, so the default thresholds were used: {error}."
        caveats.append(Caveat(kind="policy", message=message))
    base = on_file or Settings()
    inherited = {*request.flags, *(() if base.setup else ("setup", "python"))}
    base = base.model_copy(update={name: getattr(head, name) for name in inherited})
    for name in _LOOSER_WHEN_LARGER:
        if getattr(head, name) > getattr(base, name):
            message = f"This change loosens {_change(name, base, head)}; base's was used."
            caveats.append(Caveat(kind="policy", message=message))
    changes = [
        _change(name, base, head)
        for name in _NARROWING
        if (on_file or name == "ignore_output") and getattr(head, name) != getattr(base, name)
    ]
    if on_file and head.github.fleet != base.github.fleet:
        changes.append("the fleet, which chooses the runners and their backends")
    if changes:
        caveats.append(Caveat(kind="policy", message=f"This change alters {'; '.join(changes)}."))
    return base, caveats


def _change(name: str, base: Settings, head: Settings) -> str:
    def shown(settings: Settings) -> str:
        value = getattr(settings, name)
        if isinstance(value, list):
            return ", ".join(value) or "none"
        return f"{value * 100:g}%" if name in _SHARES else str(value)

    return f"the {name.replace('_', '-')} setting from {shown(base)} to {shown(head)}"
