"""Sampling Python's stack, for code of so many steps that tracing would blow up its share.

A signal is handled at the next call or jump, so a long operator may be charged to a later line.
"""

import dis
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from types import FrameType

from ci_bench.worker.profiling.frames import Frames, Sample

_SHORTEST_INTERVAL = 0.00023
_SAMPLES = 2000
_RESUME = dis.opmap.get("RESUME")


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
