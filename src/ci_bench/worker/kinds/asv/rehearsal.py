"""Finding out whether a benchmark needs its `setup` before every call.

asv runs it before each. A set-up often takes a thousand times longer than the call, which then
cannot be timed well. So calls share one where the evidence is that this changes nothing.
"""

import cProfile
import gc
import pickle
import zlib
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from ci_bench.worker.clock import perf_counter
from ci_bench.worker.kinds.asv.set_up import SetUp

_SPEED_UP_OF_A_CACHE = 10
_SHORTEST_CACHED_SECONDS = 0.002
"""A shorter call may be ten times faster the second time, just for the processor's caches."""


def can_repeat(ready: SetUp, seed: Callable[[], None]) -> bool:
    """Tell whether a second call finds the same data as the first, and does the same work.

    The case must have been called before, so that what a process does only once is done.
    """
    try:
        ready.again()
        before = _checksum(ready)
        calls, seconds = _work_of(ready, seed)
        if _checksum(ready) != before:
            return False
        later_calls, later_seconds = _work_of(ready, seed)
    except Exception:  # The data cannot be pickled, or the first call has used it up.
        return False
    is_cached = seconds > max(_SPEED_UP_OF_A_CACHE * later_seconds, _SHORTEST_CACHED_SECONDS)
    return calls == later_calls and not is_cached


def _work_of(ready: SetUp, seed: Callable[[], None]) -> tuple[int, float]:
    """Make a call. Return how many functions it called, and its seconds."""
    seed()
    profiler, collects = cProfile.Profile(subcalls=False), gc.isenabled()
    gc.disable()  # A collection would run other objects' finalisers.
    started = perf_counter()
    try:
        profiler.runcall(ready.call)
    finally:
        if collects:
            gc.enable()
    return sum(entry.callcount for entry in profiler.getstats()), perf_counter() - started


def _checksum(ready: SetUp) -> int:
    """Sum up all that a set-up can hand to the call: its arguments, its object and its module."""
    *_, module = sources = ready.instance.sources
    owners = [vars(one) for one in sources[1:-1]]
    variables = [
        value
        for name, value in vars(module).items()
        if not (name.startswith("__") or isinstance(value, type | FunctionType))
    ]
    total = _Checksum()
    _DataPickler(total, protocol=4).dump((ready.arguments, owners, variables))
    return total.value


class _Checksum:
    value = 0

    def write(self, data: Any, /) -> None:
        self.value = zlib.crc32(data, self.value)


class _DataPickler(pickle.Pickler):
    """Also takes modules and closures. What it writes is never loaded."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return list, ()
        if isinstance(value, FunctionType):
            return list, (), None, (cell.cell_contents for cell in value.__closure__ or ())
        return NotImplemented
