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
from time import perf_counter

from ci_bench.worker.backends import Backend
from ci_bench.worker.frameworks.recorder import COLLECTING, Operation, Recording, Span
from ci_bench.worker.protocol import Message
from ci_bench.worker.stacks import Frames, LineLog, Sample, Stack, sampling
from ci_bench.worker.timer import Timer


class Spans:
    def __init__(self, spans: Sequence[Span]) -> None:
        """In order. Those of several threads may overlap."""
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
        """Judged by the middle."""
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
class _Account:
    seconds: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))
    """By round."""
    calls: float | None = None
    inputs: set[str] = field(default_factory=set)
    dtypes: set[str] = field(default_factory=set)
    via: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    kernels: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    sites: defaultdict[Stack, float] = field(default_factory=lambda: defaultdict(float))


class Ledger:
    def __init__(self) -> None:
        self._accounts: dict[tuple[str, str], _Account] = defaultdict(_Account)
        self._calls: Counter[tuple[str, str]] = Counter()

    def add_operation(self, round_number: int, operation: Operation, weight: float) -> None:
        key = operation.kind, operation.name
        account, seconds = self._accounts[key], max(operation.seconds, 0) * weight
        account.seconds[round_number] += seconds
        account.inputs.add(operation.inputs)
        account.dtypes.update(operation.dtypes)
        account.via[operation.via] += seconds
        account.kernels[operation.kernel] += seconds
        self._calls[key] += operation.calls

    def add_python(self, round_number: int, function: str, stack: Stack, seconds: float) -> None:
        account = self._accounts["python", function]
        account.seconds[round_number] += seconds
        account.sites[stack] += seconds

    def add_site(self, operation: Operation, stack: Stack) -> None:
        self._accounts[operation.kind, operation.name].sites[stack] += max(operation.seconds, 1e-9)

    def count_functions(self, calls: Counter[str]) -> None:
        for name, count in calls.items():
            self._accounts["python", name].calls = count

    def entries(self, rounds: int, calls: int) -> list[Message]:
        """`calls` is how many of the benchmark the operations came from."""
        for key, count in self._calls.items():
            self._accounts[key].calls = count / calls
        dearest = sorted(self._accounts.items(), key=lambda one: -sum(one[1].seconds.values()))
        return [_entry(*key, account, rounds) for key, account in dearest[:_MOST_ENTRIES]]


def _entry(kind: str, name: str, account: _Account, rounds: int) -> Message:
    sited = sum(account.sites.values())
    sites = sorted(account.sites.items(), key=lambda one: -one[1])[:_MOST_SITES]
    return {
        "name": name,
        "kind": kind,
        "seconds": [account.seconds[number] for number in range(rounds)],
        "calls": account.calls,
        "inputs": hashlib.sha256(repr(sorted(account.inputs)).encode()).hexdigest()[:16],
        "dtypes": sorted(one for one in account.dtypes if "float" in one),
        "via": _dearest(account.via, besides=name),
        "kernels": _dearest(account.kernels, besides=name),
        "sites": [
            {"stack": locations(stack), "share": seconds / sited}
            for stack, seconds in sites
            if stack and sited
        ],
    }


def locations(stack: Stack) -> list[Message]:
    return [{"file": file, "line": line} for file, line in stack]


def _dearest(seconds: dict[str, float], besides: str) -> list[str]:
    """Those with a tenth of the time or more."""
    least = sum(seconds.values()) / 10
    names = [name for name, own in seconds.items() if own >= least and name not in ("", besides)]
    return sorted(names, key=lambda name: -seconds[name])[:_MOST_NAMES]


_TRACKS = {1: "Python", 2: "Primitives, evaluated one by one"}


def write_trace(file: Path, samples: Sequence[Sample], operations: Iterable[Operation]) -> None:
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
        self._ledger = Ledger()
        self._rounds = self._calls = 0
        self._last: tuple[Sequence[Sample], Sequence[Operation]] = [], []

    def follow_lines(self) -> int:
        """Finds the line of each operation in one call. Returns how many steps that took."""
        lines = LineLog(self._frames)
        for operation in self._itemised(lines):
            self._ledger.add_site(operation, lines.stack_at((operation.start + operation.end) / 2))
        if lines.is_complete and not self._timer.call.reset:
            self._ledger.count_functions(+lines.calls)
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
        windows = Spans(timed)
        busy = Spans([one for one in sorted(recording.busy + collections) if windows.holds(*one)])
        collecting = Spans([one for one in collections if windows.holds(*one)]).total
        self._ledger.add_python(self._rounds, COLLECTING, (), collecting / calls)
        for one in samples:
            seconds = windows.covered(one.start, one.end) - busy.covered(one.start, one.end)
            if one.function and seconds > 0:
                self._ledger.add_python(self._rounds, one.function, one.stack, seconds / calls)
        operations, weight = _timed_only(recording, windows), 1 / calls
        if self._is_lazy:
            # One by one, operations take longer. So they give the shares, and the graph the total.
            operations, calls = self._itemised(), 1
            weight *= (busy.total - collecting) / (sum(one.seconds for one in operations) or 1)
        for operation in operations:
            self._ledger.add_operation(self._rounds, operation, weight)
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
        return facts | {"entries": self._ledger.entries(self._rounds, self._calls)}

    def _itemised(self, lines: LineLog | None = None) -> list[Operation]:
        """Of one call."""
        timed: list[Span] = []

        def call() -> None:
            with lines.following() if lines else contextlib.nullcontext():
                timed.extend(self._timer.spans(1))

        recording = self._recorder.itemise(call)
        return _timed_only(recording, Spans(timed))


@contextlib.contextmanager
def _timing_collections(spans: list[Span]) -> Iterator[None]:
    """Or the collector's time would go to whichever line happened to set it off."""

    def note(phase: str, details: object) -> None:
        now = perf_counter()
        spans.append((spans.pop()[0] if phase == "stop" and spans else now, now))

    gc.callbacks.append(note)
    try:
        yield
    finally:
        gc.callbacks.remove(note)


def _timed_only(recording: Recording, windows: Spans) -> list[Operation]:
    """Without those of a reset."""
    return [one for one in recording.operations if windows.holds(one.start, one.end)]
