"""Profiling one callable after its timing, in rounds that take turns with the other side's."""

import bisect
import contextlib
import gc
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from pathlib import Path

from ci_bench.worker.backends import Backend
from ci_bench.worker.clock import perf_counter
from ci_bench.worker.frameworks.recorder import COLLECTING, Operation, Recording, Span
from ci_bench.worker.protocol import Message
from ci_bench.worker.stacks import Frames, LineLog, Sample, Stack, sampling
from ci_bench.worker.timer import Timer


class Spans:
    """Stretches of time, which can tell how much of another stretch they cover."""

    def __init__(self, spans: Sequence[Span]) -> None:
        """The spans must be in order. Those of several threads may overlap."""
        self._starts: list[float] = []
        self._ends: list[float] = []
        for start, end in spans:
            if self._ends and start <= self._ends[-1]:
                self._ends[-1] = max(self._ends[-1], end)
            else:
                self._starts.append(start)
                self._ends.append(end)
        lengths = (end - start for start, end in zip(self._starts, self._ends, strict=True))
        self._before = list(accumulate(lengths, initial=0.0))
        self.total = self._before[-1]

    def holds(self, start: float, end: float) -> bool:
        """Tell whether the middle of that stretch lies within a span."""
        time = (start + end) / 2
        at = bisect.bisect(self._starts, time)
        return at > 0 and time <= self._ends[at - 1]

    def covered(self, start: float, end: float) -> float:
        return self._up_to(end) - self._up_to(start)

    def _up_to(self, time: float) -> float:
        at = bisect.bisect(self._starts, time)
        return self._before[at] - max(self._ends[at - 1] - time, 0) if at else 0.0


_MOST_ENTRIES = 500
_MOST_SITES = 50
_MOST_NAMES = 3


@dataclass
class _Totals:
    seconds: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))
    """The key is the round's number."""
    calls: float | None = None
    inputs: set[str] = field(default_factory=set)
    shapes: set[str] = field(default_factory=set)
    dtypes: set[str] = field(default_factory=set)
    via: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    kernels: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    sites: defaultdict[Stack, float] = field(default_factory=lambda: defaultdict(float))


class ProfileTotals:
    """Adds up operations and samples of Python, by kind and name."""

    def __init__(self) -> None:
        self._totals: dict[tuple[str, str], _Totals] = defaultdict(_Totals)
        self._calls: Counter[tuple[str, str]] = Counter()
        self._counted_functions = False

    def add_operation(self, round_number: int, operation: Operation, weight: float) -> None:
        key = operation.kind, operation.name
        totals, seconds = self._totals[key], max(operation.seconds, 0) * weight
        totals.seconds[round_number] += seconds
        totals.inputs.add(operation.inputs)
        totals.shapes.add(operation.shapes)
        totals.dtypes.update(operation.dtypes)
        totals.via[operation.via] += seconds
        totals.kernels[operation.kernel] += seconds
        self._calls[key] += operation.calls

    def add_python(self, round_number: int, function: str, stack: Stack, seconds: float) -> None:
        totals = self._totals["python", function]
        totals.seconds[round_number] += seconds
        totals.sites[stack] += seconds

    def add_site(self, operation: Operation, stack: Stack) -> None:
        self._totals[operation.kind, operation.name].sites[stack] += max(operation.seconds, 1e-9)

    def count_functions(self, calls: Counter[str]) -> None:
        self._counted_functions = True
        for name, count in calls.items():
            self._totals["python", name].calls = count

    def as_profile(self, rounds: int, calls: int) -> Message:
        """Give the costliest entries. The operations came from `calls` calls of the benchmark."""
        for key, count in self._calls.items():
            self._totals[key].calls = count / calls
        costliest = sorted(self._totals.items(), key=lambda one: -sum(one[1].seconds.values()))
        uncounted = {kind for (kind, _), _ in costliest[_MOST_ENTRIES:]}
        return {
            "entries": [_entry(*key, totals, rounds) for key, totals in costliest[:_MOST_ENTRIES]],
            "uncounted": sorted(uncounted if self._counted_functions else {*uncounted, "python"}),
        }


def _entry(kind: str, name: str, totals: _Totals, rounds: int) -> Message:
    located_seconds = sum(totals.sites.values())
    sites = sorted(totals.sites.items(), key=lambda one: -one[1])[:_MOST_SITES]
    return {
        "name": name,
        "kind": kind,
        "seconds": [totals.seconds[number] for number in range(rounds)],
        "calls": totals.calls,
        "inputs": _digest(totals.inputs),
        "shapes": _digest(totals.shapes) if any(totals.shapes) else "",
        "dtypes": sorted(one for one in totals.dtypes if "float" in one),
        "via": _costliest(totals.via, besides=name),
        "kernels": _costliest(totals.kernels, besides=name),
        "sites": [
            {"stack": locations(stack), "share": seconds / located_seconds}
            for stack, seconds in sites
            if stack and located_seconds
        ],
    }


def _digest(texts: set[str]) -> str:
    return hashlib.sha256(repr(sorted(texts)).encode()).hexdigest()[:16]


def locations(stack: Stack) -> list[Message]:
    return [{"file": file, "line": line} for file, line in stack]


def _costliest(seconds: dict[str, float], besides: str) -> list[str]:
    """Return the names that have a tenth of the time or more, the costliest first."""
    least = sum(seconds.values()) / 10
    names = [name for name, own in seconds.items() if own >= least and name not in ("", besides)]
    return sorted(names, key=lambda name: -seconds[name])[:_MOST_NAMES]


_TRACKS = {1: "Python", 2: "Primitives, evaluated one by one"}


def write_trace(file: Path, samples: Sequence[Sample], operations: Iterable[Operation]) -> None:
    """Write Chrome's JSON format, which Perfetto opens, for a framework that has no trace."""
    events: list[Message] = [
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": {"name": name}}
        for track, name in _TRACKS.items()
    ]
    paths = [
        (*(f"{path}:{line}" for path, line in reversed(one.stack)), one.function or "(harness)")
        for one in samples
    ]
    for depth in range(max(map(len, paths), default=0)):
        levels = (path[: depth + 1] for path in paths)
        for path, group in groupby(zip(levels, samples, strict=True), key=lambda one: one[0]):
            run = [sample for _, sample in group]
            if len(path) > depth:
                events.append(_slice(path[-1], 1, run[0].start, run[-1].end))
    events += [_slice(one.name, 2, one.start, one.end, inputs=one.inputs) for one in operations]
    file.write_text(json.dumps({"traceEvents": events}))


def _slice(name: str, track: int, start: float, end: float, **details: str) -> Message:
    # Whole microseconds, or rounding would push a slice out of its parent.
    first, last = round(start * 1e6), round(end * 1e6)
    place = {"pid": 1, "tid": track, "ts": first, "dur": last - first}
    return {"ph": "X", "name": name, **place, "args": details}


class Profiler:
    def __init__(self, backend: Backend, timer: Timer, root: Path) -> None:
        self._recorder, self._is_lazy = backend.recorder(), backend.is_lazy
        self._timer = timer
        self._frames = Frames(root, self._recorder.packages)
        self._totals = ProfileTotals()
        self._rounds = self._calls = 0
        self._last: tuple[Sequence[Sample], Sequence[Operation]] = [], []

    def follow_lines(self) -> int:
        """Find the line of each operation in one call, and return how many steps that took."""
        lines = LineLog(self._frames)
        for operation in self._itemised(lines):
            self._totals.add_site(operation, lines.stack_at((operation.start + operation.end) / 2))
        if lines.is_complete and not self._timer.call.reset:
            self._totals.count_functions(+lines.calls)
        return lines.steps

    def round(self, calls: int, call_seconds: float, *, traced: bool) -> None:
        samples: list[Sample] = []
        timed: list[Span] = []
        collections: list[Span] = []

        def sampled() -> None:
            nonlocal samples
            frames, expected = self._frames, calls * call_seconds
            watching = LineLog(frames).following() if traced else sampling(frames, expected)
            with _timing_collections(collections), watching as samples:
                timed.extend(self._timer.spans(calls))

        recording = self._recorder.observe(sampled)
        timed_spans = Spans(timed)
        busy = Spans(
            [one for one in sorted(recording.busy + collections) if timed_spans.holds(*one)]
        )
        collecting = Spans([one for one in collections if timed_spans.holds(*one)]).total
        self._totals.add_python(self._rounds, COLLECTING, (), collecting / calls)
        for one in samples:
            seconds = timed_spans.covered(one.start, one.end) - busy.covered(one.start, one.end)
            if one.function and seconds > 0:
                self._totals.add_python(self._rounds, one.function, one.stack, seconds / calls)
        operations, weight = _timed_only(recording, timed_spans), 1 / calls
        if self._is_lazy:
            # Operations take longer one by one, so scale them to the time of the whole graph.
            operations, calls = self._itemised(), 1
            weight *= (busy.total - collecting) / (sum(one.seconds for one in operations) or 1)
        for operation in operations:
            self._totals.add_operation(self._rounds, operation, weight)
        self._rounds, self._calls = self._rounds + 1, self._calls + calls
        self._last = samples, operations

    def save_trace(self, file: Path) -> None:
        if not self._recorder.save_trace(file):
            write_trace(file, *self._last)

    def finish(self) -> Message:
        facts = self._recorder.facts(self._timer.result)
        for one in facts.get("graph_breaks", ()):
            known = ((self._frames.file_of(path), line) for path, line in one["stack"])
            one["stack"] = locations(tuple((file, line) for file, line in known if file))
        return facts | self._totals.as_profile(self._rounds, self._calls)

    def _itemised(self, lines: LineLog | None = None) -> list[Operation]:
        """Make one call, and return its operations, each run when Python asked for it."""
        timed: list[Span] = []

        def call() -> None:
            with lines.following() if lines else contextlib.nullcontext():
                timed.extend(self._timer.spans(1))

        recording = self._recorder.itemise(call)
        return _timed_only(recording, Spans(timed))


@contextlib.contextmanager
def _timing_collections(spans: list[Span]) -> Iterator[None]:
    """Time garbage collection, which would otherwise be charged to the line that set it off."""

    def note(phase: str, details: object) -> None:
        now = perf_counter()
        spans.append((spans.pop()[0] if phase == "stop" and spans else now, now))

    gc.callbacks.append(note)
    try:
        yield
    finally:
        gc.callbacks.remove(note)


def _timed_only(recording: Recording, timed_spans: Spans) -> list[Operation]:
    """Leave out the operations that ran while the clock was stopped, as those of a reset do."""
    return [one for one in recording.operations if timed_spans.holds(one.start, one.end)]
