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
from ci_bench.measure.case_state import CaseState, sharing_workers
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.pool import WorkerGroup, Workers
from ci_bench.measure.session import Session
from ci_bench.measure.worker import Stopped, Worker, ask_all
from ci_bench.worker import protocol
from ci_bench.worker.core_and_heap import current_core
from ci_bench.worker.protocol import Message

_ROUNDS = 7
_ROUNDS_OF_A_SLOW_CALL = 3
_SLOW_CALL_SECONDS = 0.05
_ROUND_SECONDS = 0.01
_MOST_CALLS = 200
_MOST_STEPS = 2000
"""In a round. Reading the record of an operation can take far longer than the operation did."""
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


class ProfilingFailed(Exception):
    pass


def profile_cases(
    session: Session, states: Sequence[CaseState], traces: Path | None
) -> dict[CaseState, Profiles | ProfilingFailed]:
    found: dict[CaseState, Profiles | ProfilingFailed] = {}
    pool = session.pool
    with session.survey().devices.in_use(pool.progress, {state.head.runs_on for state in states}):
        for together in sharing_workers(states):
            with WorkerGroup(pool, [session.base, session.head]) as group:
                for state in together:
                    pool.progress.announce(f"profiling {state.head.case.title}")
                    try:
                        found[state] = _profile(pool, group, state, traces)
                    except Stopped as stopped:
                        group.recover(stopped)
                        failure = stopped.stop.failure
                        why = failure.message if failure else "the case was skipped"
                        found[state] = ProfilingFailed(why)
    return found


def _profile(pool: Workers, group: WorkerGroup, state: CaseState, traces: Path | None) -> Profiles:
    base, head = group.checkouts
    names = {base: _trace_name(state, "base"), head: _trace_name(state, "head")}
    files = {side: traces / name for side, name in names.items()} if traces else {}
    if state.one_at_a_time:
        replies = []
        for side in group.checkouts:
            with WorkerGroup(pool, [side]) as alone:
                replies += _rounds(alone, state, files)
    else:
        replies = _rounds(group, state, files)
    edits = _Edits(base.root, head.root)
    return Profiles(
        base=Profile.model_validate(edits.renumbered(replies[0])),
        head=Profile.model_validate(edits.marked(replies[1])),
        traces=[file.name for file in files.values() if file.is_file()],
    )


def _rounds(group: WorkerGroup, state: CaseState, files: dict[Checkout, Path]) -> list[Message]:
    """Profile the group's workers in turns, and return a profile for each."""
    workers, case, seconds = state.workers_from(group), state.head.case, state.call_seconds
    timeout = group.settings.timeout
    patience = min(timeout, _SHORTEST_PATIENCE) + _PATIENCE_IN_CALLS * seconds
    ask_all(workers, protocol.Prepare(case.file, case.id, case.framework), timeout)
    ask_all(workers, protocol.StartProfile(), patience)
    ask_all(workers, protocol.FirstCall(), timeout)
    steps = max(ask_all(workers, protocol.FollowLines(), patience))
    # Tracing is exact, but for many steps it takes longer than they do. Both sides must do the
    # same, and one that runs alone does not know the other's steps.
    traced = len(workers) == 2 and steps * _STEP_SECONDS < _SHARE_FOR_TRACING * seconds
    calls, core = min(math.ceil(_ROUND_SECONDS / seconds), _MOST_CALLS), current_core()
    calls = min(calls, math.ceil(_MOST_STEPS / max(steps, 1)))
    unprofiled: dict[Worker, list[float]] = {worker: [] for worker in workers}
    is_slow = seconds > _SLOW_CALL_SECONDS
    for number in range(_ROUNDS_OF_A_SLOW_CALL if is_slow else _ROUNDS):
        for worker in workers[:: 1 if number % 2 else -1]:
            if not (is_slow and number):
                sample = worker.ask(protocol.Sample(calls, core), timeout)
                unprofiled[worker].append(sample["seconds"])
            worker.ask(protocol.ProfileRound(calls, seconds, traced, core), patience)
    for side, worker in zip(group.checkouts, workers, strict=True):
        if side in files:
            worker.ask(protocol.SaveTrace(str(files[side])), patience)
    profiles = [
        worker.ask(protocol.FinishProfile(), patience) | {"seconds": unprofiled[worker]}
        for worker in workers
    ]
    ask_all(workers, protocol.Finish(), timeout)
    return profiles


def _trace_name(state: CaseState, side: str) -> str:
    """Choose a name that any file system, and an artifact, can hold."""
    title = re.sub(r"[^A-Za-z0-9_=.]+", "-", state.head.case.title).strip("-.")[:80]
    return f"{title}-{state.head.backend}-{zlib.crc32(state.head.case.id.encode()):08x}.{side}.json"


class _Edits:
    """Matches the lines of base's files with head's."""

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
