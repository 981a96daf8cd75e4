"""Profiling one callable, in rounds that take turns with the other side's."""

import contextlib
import gc
from collections.abc import Iterator, Sequence
from pathlib import Path
from time import perf_counter

from ci_bench.worker.devices.protocol import Backend
from ci_bench.worker.profiling.frames import Frames, Sample
from ci_bench.worker.profiling.ledger import Ledger, locations
from ci_bench.worker.profiling.lines import LineLog
from ci_bench.worker.profiling.recorder import COLLECTING, Operation, Recording, Span
from ci_bench.worker.profiling.sampler import sampling
from ci_bench.worker.profiling.spans import Spans
from ci_bench.worker.profiling.trace import write_trace
from ci_bench.worker.protocol import Message
from ci_bench.worker.timer import Timer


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
