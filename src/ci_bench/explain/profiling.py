"""Profiling both sides of a case, once all timing has ended."""

import difflib
import functools
import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ci_bench.explain.profile import Profile
from ci_bench.measure.case_state import CaseState, companies
from ci_bench.measure.pool import Side, WorkerGroup
from ci_bench.measure.session import Sides
from ci_bench.measure.worker import Stopped, Worker, ask_all
from ci_bench.worker.placement import current_core
from ci_bench.worker.protocol import Message

_ROUNDS = 7
_ROUNDS_OF_A_SLOW_CALL = 3
_SLOW_CALL_SECONDS = 0.05
_ROUND_SECONDS = 0.01
_MOST_CALLS = 200
_STEP_SECONDS = 1e-6
_SHARE_FOR_TRACING = 0.05
_SHORTEST_PATIENCE = 30
_PATIENCE_IN_CALLS = 50
"""A profiler that hangs must not hold the verdict up for the whole of `timeout`."""


@dataclass(frozen=True)
class Profiles:
    base: Profile
    head: Profile
    """The lines of both are numbered as in head."""
    traces: list[str]


def profile_trials(
    sides: Sides, trials: Sequence[CaseState], traces: Path | None
) -> dict[CaseState, Profiles | str]:
    """A text says how profiling failed."""
    found: dict[CaseState, Profiles | str] = {}
    with sides.devices.in_use(sides.progress, {trial.head.target for trial in trials}):
        for company in companies(trials):
            with WorkerGroup([sides.base, sides.head]) as crew:
                for trial in company:
                    sides.progress.announce(f"profiling {trial.head.case.title}")
                    sides.overlay.use(trial.version)
                    try:
                        found[trial] = _profile(crew, trial, traces)
                    except Stopped as stopped:
                        crew.recover(stopped)
                        failure = stopped.stop.failure
                        found[trial] = failure.message if failure else "the case was skipped"
    return found


def _profile(crew: WorkerGroup, trial: CaseState, traces: Path | None) -> Profiles:
    base, head = crew.sides
    names = {base: _trace_name(trial, "base"), head: _trace_name(trial, "head")}
    files = {side: traces / name for side, name in names.items()} if traces else {}
    if trial.one_at_a_time:
        answers = []
        for side in crew.sides:
            with WorkerGroup([side]) as alone:
                answers += _rounds(alone, trial, files)
    else:
        answers = _rounds(crew, trial, files)
    edits = _Edits(base.root, head.root)
    return Profiles(
        base=Profile.model_validate(edits.renumbered(answers[0])),
        head=Profile.model_validate(edits.marked(answers[1])),
        traces=[file.name for file in files.values() if file.is_file()],
    )


def _rounds(crew: WorkerGroup, trial: CaseState, files: dict[Side, Path]) -> list[Message]:
    workers, case, seconds = crew.ready_for(trial), trial.head.case, trial.call_seconds
    timeout = crew.sides[0].project.settings.timeout
    patience = min(timeout, _SHORTEST_PATIENCE) + _PATIENCE_IN_CALLS * seconds
    ask_all(workers, "prepare", timeout, file=case.file, case_id=case.id, framework=case.framework)
    ask_all(workers, "start_profile", patience)
    ask_all(workers, "first_call", timeout)
    steps = max(one["steps"] for one in ask_all(workers, "follow_lines", patience))
    # Tracing is exact, but for many steps it takes longer than they do. Both sides must do the
    # same, and one that runs alone does not know the other's steps.
    traced = len(workers) == 2 and steps * _STEP_SECONDS < _SHARE_FOR_TRACING * seconds
    calls = min(math.ceil(_ROUND_SECONDS / seconds), _MOST_CALLS)
    plain: dict[Worker, list[float]] = {worker: [] for worker in workers}
    is_slow = seconds > _SLOW_CALL_SECONDS
    batch = {"calls": calls, "core": current_core()}
    for number in range(_ROUNDS_OF_A_SLOW_CALL if is_slow else _ROUNDS):
        for worker in workers[:: 1 if number % 2 else -1]:
            if not (is_slow and number):
                plain[worker].append(worker.ask("sample", timeout, **batch)["seconds"])
            worker.ask("profile_round", patience, call_seconds=seconds, traced=traced, **batch)
    for side, worker in zip(crew.sides, workers, strict=True):
        if side in files:
            worker.ask("save_trace", patience, file=str(files[side]))
    answers = [worker.ask("profile", patience) | {"seconds": plain[worker]} for worker in workers]
    ask_all(workers, "finish", timeout)
    return answers


def _trace_name(trial: CaseState, side: str) -> str:
    """One that any file system, and an artifact, can hold."""
    title = re.sub(r"[^A-Za-z0-9_=.]+", "-", trial.head.case.title).strip("-.")[:80]
    return f"{title}-{trial.head.backend}-{zlib.crc32(trial.head.case.id.encode()):08x}.{side}.json"


class _Edits:
    """Which lines of head are which of base."""

    def __init__(self, base: Path, head: Path) -> None:
        self._roots = base, head
        self._kept = functools.cache(self._kept_lines)

    def renumbered(self, profile: Message) -> Message:
        for place in _places(profile):
            place["line"] = self._kept(place["file"]).get(place["line"], 0)
        return profile

    def marked(self, profile: Message) -> Message:
        kept = functools.cache(lambda file: set(self._kept(file).values()))
        for place in _places(profile):
            place["changed"] = place["line"] not in kept(place["file"])
        return profile

    def _kept_lines(self, file: str) -> dict[int, int]:
        old, new = (_lines(root / file) for root in self._roots)
        if old == new:
            return {number: number for number in range(1, len(new) + 1)}
        blocks = difflib.SequenceMatcher(None, old, new).get_matching_blocks()
        return {one.a + n: one.b + n for one in blocks for n in range(1, one.size + 1)}


def _places(profile: Message) -> list[Message]:
    sites = [site for entry in profile["entries"] for site in entry["sites"]]
    return [place for one in (*sites, *profile.get("graph_breaks", ())) for place in one["stack"]]


def _lines(file: Path) -> list[bytes]:
    try:
        return [line.strip() for line in file.read_bytes().splitlines()]
    except OSError:
        return []
