"""Noticing threads that go on working while the worker waits for its next request."""

import contextlib
import sys
import threading
from collections.abc import Iterator

from ci_bench.worker.clock import clock_gettime, perf_counter, process_time, sleep, thread_time

_BUSY_SHARE = 0.02
"""A share of one core."""
_GLANCE_SECONDS = 0.005
_SETTLING_SECONDS = 0.1
"""The pool of a numerical library spins for a moment after its work, and then sleeps."""
_WATCHING_SECONDS = 0.2
_HANDED_OFF_SHARE, _HANDED_OFF_SECONDS = 0.1, 0.002
"""Python threads that use this much do more than go back to sleep after a job."""


class ThreadWatch:
    def __init__(self) -> None:
        self.reset()
        self._quiet_threads = set(sys._current_frames())

    def reset(self) -> None:
        self._idle_seconds = self._used_seconds = self._python_seconds = 0.0

    @contextlib.contextmanager
    def idle(self) -> Iterator[None]:
        """Note what other threads use while this one waits. That costs no time of its own."""
        started, used = perf_counter(), _used_by_others()
        by_thread = _used_by_python_threads()
        yield
        for thread, seconds in _used_by_python_threads().items():
            self._python_seconds += seconds - by_thread.get(thread, seconds)
        self._idle_seconds += perf_counter() - started
        self._used_seconds += _used_by_others() - used

    def finds_busy_thread(self) -> bool:
        """Watch the other threads, if any has worked since `reset` or a Python thread is new."""
        if self._python_seconds > max(_HANDED_OFF_SHARE * self._idle_seconds, _HANDED_OFF_SECONDS):
            return True  # The calls hand work to it, so it may be done by now.
        threads = set(sys._current_frames())
        if threads <= self._quiet_threads and not self._seems_busy():
            return False
        # A Python thread may poll, and so be asleep at a glance.
        if len(threads) == 1 and not self._is_busy_for(_GLANCE_SECONDS):
            return False
        sleep(_SETTLING_SECONDS)
        if self._is_busy_for(_WATCHING_SECONDS):
            return True
        self._quiet_threads = threads
        return False

    def _seems_busy(self) -> bool:
        return self._used_seconds > _BUSY_SHARE * self._idle_seconds

    def _is_busy_for(self, seconds: float) -> bool:
        self.reset()
        with self.idle():
            sleep(seconds)
        return self._seems_busy()


def _used_by_python_threads() -> dict[int, float]:
    """Return the CPU time of each other Python thread. Only Linux tells it."""
    used = {}
    for thread in threading.enumerate() if sys.platform == "linux" else ():
        if thread.native_id and thread is not threading.current_thread():
            # This is the clock that `pthread_getcpuclockid` gives, which can crash if it has ended.
            with contextlib.suppress(OSError):
                used[thread.native_id] = clock_gettime(~thread.native_id << 3 | 6)
    return used


def _used_by_others() -> float:
    return process_time() - thread_time()
