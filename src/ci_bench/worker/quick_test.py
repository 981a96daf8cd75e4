"""The quick test of a backend's clocks against known work, which every check begins with.

It may run on a busy machine, and must not fail there. Noise only ever makes a time longer, so a
clock fails only for a time that is too short, or one that is wrong in every one of many tries.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ci_bench.api import Call
from ci_bench.worker.backends import Backend
from ci_bench.worker.clock import perf_counter, sleep
from ci_bench.worker.frameworks.framework import MATRIX_SIZES, ArrayFramework
from ci_bench.worker.frameworks.registry import FRAMEWORKS
from ci_bench.worker.measures.device_time import TracedCalls
from ci_bench.worker.protocol import Task
from ci_bench.worker.timer import Timer

if TYPE_CHECKING:
    from ci_bench.worker.server import Server

_TRIES = 3
_WAIT_SECONDS = 0.0002
"""A sample lasts about a millisecond, so the clock must be able to tell a part of that."""

_ENOUGH_SECONDS = 0.0005
"""A launch alone takes far less than this."""
_MOSTLY_LEFT_OVER = 4
_SIZES_TO_FAIL, _TRIES_TO_FAIL = 3, 20
"""Noise would have to hit the same few microseconds in each of those 60 tries in a row."""

_CYCLES = (200_000, 400_000)
"""These take about 0.1 and 0.2 ms, so another process seldom interrupts them."""
_GAP_SECONDS = 0.001
_TOLERANCE = 0.25


@dataclass
class WallClockFault(Task[str | None]):
    """Reply with how the open backend's wall time is wrong, if it is."""

    framework: str

    def carry_out(self, server: "Server") -> str | None:
        backend, framework = server.backend, FRAMEWORKS[self.framework]
        if fault := _too_short_a_wait(backend):
            return fault
        # Anywhere else, a call has done its work when it returns.
        if isinstance(framework, ArrayFramework) and (backend.on_gpu or backend.is_lazy):
            return _work_left_over(backend, framework)
        return None


@dataclass
class DeviceClockFault(Task[str | None]):
    """Reply with how the open backend's device time is wrong, if it is. This slows the process."""

    framework: str

    def carry_out(self, server: "Server") -> str | None:
        fault = None
        for _ in range(_TRIES):
            if not (fault := _wrong_trace(server.backend, self.framework)):
                break
        return fault


def _too_short_a_wait(backend: Backend) -> str | None:
    """Find a clock that stands still, runs slow or moves in large steps."""
    timer = Timer(backend, Call(lambda: sleep(_WAIT_SECONDS)))
    seconds = min(timer.sample(1)[0] for _ in range(_TRIES))
    if seconds > _WAIT_SECONDS / 2:
        return None
    return f"a wait of {_in_ms(_WAIT_SECONDS)} was timed as {_in_ms(seconds)}"


def _work_left_over(backend: Backend, framework: ArrayFramework) -> str | None:
    """Find a timer that does not wait for the device. Reading the result then has to."""
    failed = 0
    for size in MATRIX_SIZES:
        product = framework.matrix_product(backend.device, size, size)
        timed, left_over = _time_and_read(backend, product)
        if _is_mostly_left_over(timed, left_over):
            if (failed := failed + 1) == _SIZES_TO_FAIL:
                whole = _in_ms(timed + left_over)
                return f"a matrix product that took {whole} was timed as {_in_ms(timed)}"
        elif timed > max(left_over, _ENOUGH_SECONDS):
            break
        else:
            failed = 0
    return None


def _is_mostly_left_over(timed: float, left_over: float) -> bool:
    return left_over > max(_MOSTLY_LEFT_OVER * timed, _ENOUGH_SECONDS)


def _time_and_read(backend: Backend, product: Call) -> tuple[float, float]:
    """Return the least time of a call, and the least that its result was then waited for."""
    result: Any = None

    def call(*inputs: Any) -> Any:
        nonlocal result
        result = product.function(*inputs)
        return result

    def read() -> float:
        started = perf_counter()
        result[0, 0].item()
        return perf_counter() - started

    timer = Timer(backend, Call(call, args=product.args))
    timer.first_call()
    read()
    timed = first = second = math.inf
    for tries in range(1, _TRIES_TO_FAIL + 1):
        timed = min(timed, timer.sample(1)[0])
        # The second reading waits for no work, so it shows what reading itself costs.
        first, second = min(first, read()), min(second, read())
        if tries >= _TRIES and not _is_mostly_left_over(timed, first - second):
            break
    return timed, first - second


def _wrong_trace(backend: Backend, framework: str) -> str | None:
    """Trace kernels that count cycles, with a gap between them that must not count."""
    counts = [*_CYCLES] * _TRIES
    cycles = 0

    def call() -> None:
        FRAMEWORKS[framework].spin(backend.device, cycles // 2)
        sleep(_GAP_SECONDS)
        FRAMEWORKS[framework].spin(backend.device, cycles // 2)

    traced, expected = TracedCalls(Timer(backend, Call(call)), cold=False), []
    for cycles in counts:
        megahertz = traced.sample(1, warm_up_calls=0)
        assert megahertz, "a device that can be traced tells its clock"
        expected.append(cycles / megahertz / 1e6)
    trace = traced.finish()
    if len(found := trace.get("seconds", [])) < len(counts):
        return trace.get("fault", "the profiler recorded no kernels")
    for first in range(len(_CYCLES)):
        alike = list(zip(expected, found, strict=True))[first :: len(_CYCLES)]
        known, timed = min(alike, key=lambda one: abs(one[1] / one[0] - 1))
        if abs(timed / known - 1) > _TOLERANCE:
            return f"kernels that took {_in_ms(known)} were timed as {_in_ms(timed)}"
    return None


def _in_ms(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms"
