"""Profiling one callable, in rounds that take turns with the other side's."""

import bisect
import contextlib
import statistics
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from ci_bench.backends.protocol import Backend
from ci_bench.backends.recorder import Operation, Recording, Span
from ci_bench.worker.channel import Message
from ci_bench.worker.profiling.frames import Frames
from ci_bench.worker.profiling.ledger import Ledger, locations
from ci_bench.worker.profiling.lines import LineLog
from ci_bench.worker.profiling.sampler import Sample, sampling
from ci_bench.worker.profiling.trace import write_trace
from ci_bench.worker.timer import Timer


class Profiler:
    def __init__(self, backend: Backend, timer: Timer, root: Path) -> None:
        self._recorder, self._is_lazy = backend.recorder(), backend.is_lazy
        self._timer = timer
        self._frames = Frames(root, self._recorder.packages)
        self._ledger = Ledger()
        self._rounds = self._calls = 0
        self._last: tuple[Sequence[Sample], Sequence[Operation]] = [], []

    def round(self, calls: int, call_seconds: float) -> None:
        samples: list[Sample] = []
        timed: list[Span] = []

        def sampled() -> None:
            nonlocal samples
            with sampling(self._frames, calls * call_seconds) as samples:
                timed.extend(self._timer.spans(calls))

        recording = self._recorder.observe(sampled)
        windows, busy = _Spans(timed), _Spans(_within(recording.busy, timed))
        for one in samples:
            seconds = windows.covered(one.start, one.end) - busy.covered(one.start, one.end)
            if one.function and seconds > 0:
                self._ledger.add_python(self._rounds, one.function, one.stack, seconds / calls)
        operations, weight = _timed_only(recording, timed), 1 / calls
        if self._is_lazy:
            # One by one, operations take longer. So they give the shares, and the graph the total.
            operations, calls = self._itemised(), 1
            weight *= busy.total / (sum(one.seconds for one in operations) or 1)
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
        lines = LineLog(self._frames)
        for operation in self._itemised(lines):
            self._ledger.add_site(operation, lines.stack_at((operation.start + operation.end) / 2))
        if lines.is_complete and not self._timer.call.reset:
            self._ledger.count_functions(lines.calls)
        return facts | {"entries": self._ledger.entries(self._rounds, self._calls)}

    def _itemised(self, lines: LineLog | None = None) -> list[Operation]:
        """Of one call."""
        timed: list[Span] = []

        def call() -> None:
            with lines.following() if lines else contextlib.nullcontext():
                timed.extend(self._timer.spans(1))

        return _timed_only(self._recorder.itemise(call), timed)


class _Spans:
    """Spans in order. Those of several threads may overlap."""

    def __init__(self, spans: Sequence[Span]) -> None:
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

    def holds(self, time: float) -> bool:
        at = bisect.bisect(self._starts, time)
        return at > 0 and time <= self._ends[at - 1]

    def covered(self, start: float, end: float) -> float:
        return self._up_to(end) - self._up_to(start)

    def _up_to(self, time: float) -> float:
        at = bisect.bisect(self._starts, time)
        return self._before[at] - max(self._ends[at - 1] - time, 0) if at else 0.0


def _within(spans: Sequence[Span], timed: Sequence[Span]) -> list[Span]:
    windows = _Spans(timed)
    return [one for one in spans if windows.holds(statistics.fmean(one))]


def _timed_only(recording: Recording, timed: Sequence[Span]) -> list[Operation]:
    """Without those of a reset."""
    windows = _Spans(timed)
    return [one for one in recording.operations if windows.holds((one.start + one.end) / 2)]
