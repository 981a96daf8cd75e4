"""Putting a backend's clocks to the quick test, and saying so when one has failed."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from ci_bench.measure.case_state import CaseState
from ci_bench.measure.devices.traits import DeviceTraits
from ci_bench.measure.tracing import SHORTEST_PATIENCE
from ci_bench.measure.worker import Stopped, Worker
from ci_bench.model.record import Caveat
from ci_bench.model.run import Target
from ci_bench.worker.quick_test import DeviceClockFault, WallClockFault


def with_tested_clocks(
    traits: DeviceTraits, worker: Worker, target: Target, note: Callable[[str], None]
) -> DeviceTraits:
    """Test the clocks of a worker's open backend. That worker is unfit for timing afterwards."""
    try:
        wall_fault = worker.ask(WallClockFault(target.framework), SHORTEST_PATIENCE)
    except Stopped as stopped:
        # A device that is too full for the known work may yet run the cases, and time them well.
        worker.close()
        note(f"The clocks of {target.backend} could not be tested: {_cause(stopped)}.")
        return traits
    if wall_fault:  # A trace tells the calls apart by waiting for the device, so it is wrong too.
        fault = f"the clock failed its test: {wall_fault}"
        return replace(traits, clock_fault=fault, tracer_fault=fault)
    if not traits.has_tracer:
        return traits
    try:
        device_fault = worker.ask(DeviceClockFault(target.framework), SHORTEST_PATIENCE)
    except Stopped as stopped:
        worker.close()
        device_fault = _cause(stopped)
    if device_fault:
        return replace(traits, tracer_fault=f"the GPU's profiler failed its test: {device_fault}")
    return traits


def clock_caveats(states: Iterable[CaseState]) -> list[Caveat]:
    sentences = (
        f"On {state.head.backend}, no {'time' if state.device.clock_fault else 'device time'} is "
        f"judged, since {fault}. Run ci-bench doctor there."
        for state in states
        if (fault := state.device.clock_fault or state.device.tracer_fault)
    )
    return [Caveat(kind="device", message=one) for one in dict.fromkeys(sentences)]


def _cause(stopped: Stopped) -> str:
    assert stopped.stop.failure, "only benchmarks skip"
    return stopped.stop.failure.message
