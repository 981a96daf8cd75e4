"""Device time: how long the device works for one call, without the gaps between its launches.

A tracer records all the work on every stream. Each call stands between two marks, and its time is
that in which at least one piece of its work ran. Tracers lose records and report no error, so a
trace gives times only if it passes every check here.
"""

import bisect
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ci_bench.worker.devices.tracer import Trace, Work
from ci_bench.worker.protocol import Traced

if TYPE_CHECKING:
    from ci_bench.worker.timer import Timer

_SLACK = 1.25
_SLACK_SECONDS = 200e-6
_SECONDS_BETWEEN_WORK = 10e-6
"""Even queued work does not run quite back to back."""

_LOST = "the profiler lost records of the GPU's work"
_OWN_MARKS = "it runs the very kernel with which ci-bench marks its calls"
_ANOTHER_DEVICE = "it works on another GPU than the one that --device-id names"
_UNRECORDED = "the GPU worked for longer than the profiler recorded, as with a loop in a graph"
_IMPOSSIBLE = "the profiler recorded more work than fits into the call"


class TracedCalls:
    """Takes samples of device time. The process can give no true wall time afterwards."""

    def __init__(self, timer: "Timer", *, cold: bool) -> None:
        self._timer, self._cold = timer, cold
        self._tracer = timer.backend.start_tracer()
        self._wall_seconds: list[list[float]] = []

    def sample(self, calls: int, warm_up_calls: int) -> float | None:
        """Trace that many calls, and return the device's clock as they began."""
        clock = self._timer.backend.lead_in()
        if warm_up_calls:
            self._timer.sample(warm_up_calls)
        self._wall_seconds.append([self._timer.call_within(self._marks) for _ in range(calls)])
        return clock

    def finish(self) -> Traced:
        return read_trace(self._tracer.stop(), self._wall_seconds)

    @contextmanager
    def _marks(self) -> Iterator[None]:
        synchronise = self._timer.backend.synchronise
        synchronise()  # A reset's work on another stream could otherwise outlast the flush.
        if self._cold:
            self._tracer.flush_cache()
            synchronise()  # Or the wait for the flush would count as a wait for the call.
        self._tracer.mark()
        yield
        self._tracer.mark()


@dataclass
class _Call:
    wall_seconds: float
    work: list[Work] = field(default_factory=list)
    longest_wait: float = 0.0
    seconds: float = 0.0

    @property
    def has_unrecorded_work(self) -> bool:
        """While the host waits, it holds no launch back, so the device must have been at work."""
        gaps = len(self.work) * _SECONDS_BETWEEN_WORK
        return self.longest_wait > _SLACK * self.seconds + gaps + _SLACK_SECONDS


def read_trace(trace: Trace, wall_seconds: Sequence[Sequence[float]]) -> Traced:
    """Return each sample's device time for one call. `wall_seconds` are those of its calls."""
    samples = [list(map(_Call, sample)) for sample in wall_seconds]
    calls = [call for sample in samples for call in sample]
    marks = sorted(mark.request for mark in trace.marks)
    if len(marks) != 2 * len(calls):
        return {"fault": _LOST if len(marks) < 2 * len(calls) else _OWN_MARKS}

    def call_of(request: int) -> _Call | None:
        # Requests are numbered as they are made, so no two clocks need to agree.
        index, is_between_marks = divmod(bisect.bisect_left(marks, request), 2)
        return calls[index] if is_between_marks else None

    for work in trace.work:
        if call := call_of(work.request):
            call.work.append(work)
    for request, waited in trace.waits:
        if call := call_of(request):
            call.longest_wait = max(call.longest_wait, waited)
    for call in calls:
        call.seconds = busy_seconds(call.work)

    recorded = {*marks, *(work.request for work in trace.work if work.end > work.start)}
    if any(call_of(request) for request in set(trace.launches) - recorded):
        return {"fault": _LOST}
    if any(work.device != trace.marks[0].device for call in calls for work in call.work):
        return {"fault": _ANOTHER_DEVICE}
    # The host can be held up in any one wait, so most calls must show it.
    if 2 * sum(call.has_unrecorded_work for call in calls) > len(calls):
        return {"fault": _UNRECORDED}
    if any(call.seconds > _SLACK * call.wall_seconds for call in calls):
        return {"fault": _IMPOSSIBLE}
    means = [statistics.fmean(call.seconds for call in sample) for sample in samples]
    # Where only some calls work on the device, 0 is not the time of any of them.
    return {"seconds": means if all(means) else [statistics.fmean(means)] if any(means) else []}


def busy_seconds(work: Sequence[Work]) -> float:
    """Return the time in which any of the work ran. What overlaps counts once."""
    nanoseconds = busy_until = 0
    for start, end in sorted((one.start, one.end) for one in work):
        nanoseconds += max(end - max(start, busy_until), 0)
        busy_until = max(busy_until, end)
    return nanoseconds / 1e9
