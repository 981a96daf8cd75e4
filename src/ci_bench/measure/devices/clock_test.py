"""Putting a backend's clocks to the quick test."""

from collections.abc import Callable
from dataclasses import replace

from ci_bench.measure.devices.traits import DeviceTraits
from ci_bench.measure.worker import Stopped, Worker
from ci_bench.model.run import Target
from ci_bench.worker.quick_test import DeviceClockFault, WallClockFault

_PATIENCE = 30
"""The test takes a moment, and starting CUPTI some seconds."""


def with_tested_clocks(
    traits: DeviceTraits, worker: Worker, target: Target, note: Callable[[str], None]
) -> DeviceTraits:
    """Test the clocks of a worker's open backend. That worker is unfit for timing afterwards."""
    try:
        wall_fault = worker.ask(WallClockFault(target.framework), _PATIENCE)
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
        device_fault = worker.ask(DeviceClockFault(target.framework), _PATIENCE)
    except Stopped as stopped:
        worker.close()
        device_fault = _cause(stopped)
    if device_fault:
        return replace(traits, tracer_fault=f"the GPU's profiler failed its test: {device_fault}")
    return traits


def _cause(stopped: Stopped) -> str:
    assert stopped.stop.failure, "only benchmarks skip"
    return stopped.stop.failure.message
