"""Sampling Python's stack. Tracing every call would blow up the share of small functions."""

import dis
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from types import FrameType
from typing import NamedTuple

from ci_bench.worker.profiling.frames import Frames, Stack

_SHORTEST_INTERVAL = 0.00023
_SAMPLES = 2000
_RESUME = dis.opmap.get("RESUME")


class Sample(NamedTuple):
    """Stands for the time since the sample before it."""

    start: float
    end: float
    function: str | None
    stack: Stack


@contextmanager
def sampling(frames: Frames, expected_seconds: float) -> Iterator[list[Sample]]:
    samples: list[Sample] = []
    interval = max(_SHORTEST_INTERVAL, expected_seconds / _SAMPLES)
    last, running = perf_counter(), True

    def take(number: int, frame: FrameType | None) -> None:
        nonlocal last
        now = perf_counter()
        if frame and _has_only_begun(frame):
            frame = frame.f_back
        samples.append(Sample(last, now, frames.function_at_work(frame), frames.stack(frame)))
        if running:  # One at a time, so that a slow handler cannot interrupt itself.
            signal.setitimer(signal.ITIMER_REAL, interval)
        last = perf_counter()

    previous = signal.signal(signal.SIGALRM, take)
    signal.setitimer(signal.ITIMER_REAL, interval)
    try:
        yield samples
    finally:
        running = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous if callable(previous) else signal.SIG_IGN)


def _has_only_begun(frame: FrameType) -> bool:
    """Python handles a signal on entering a function, so the time was its caller's."""
    is_generator = frame.f_code.co_flags & 0x20
    at = frame.f_lasti
    return not is_generator and (at < 0 or frame.f_code.co_code[at] == _RESUME)
