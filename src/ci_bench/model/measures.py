"""A case's footprint: the two measures that every case has besides its time."""

from dataclasses import dataclass

from ci_bench.model.run import Measurement, MetricSpec, ProcessSamples
from ci_bench.worker.devices.memory_gauge import PROCESS_SOURCES

PAIRS_TO_CONFIRM = 5
"""A change of footprint, or of output, must show in this many."""
SMALLEST_MEMORY_CHANGE = 2**20
_SMALLEST_CHANGE_OF_A_PROCESS = 8 * 2**20
_SMALLEST_FIRST_CALL_CHANGE = 0.05

FIRST_CALL = MetricSpec(name="first call", unit="s", higher_is_better=False, footprint="first-call")


@dataclass(frozen=True)
class FootprintThresholds:
    memory: float = 0.10
    first_call: float = 0.25

    def of(self, spec: MetricSpec) -> float:
        return self.memory if spec.footprint == "memory" else self.first_call


def footprint_specs(measured: Measurement) -> list[MetricSpec]:
    """Those that were measured, unless one of the benchmark's own metrics has the name."""
    memory = MetricSpec(
        name=f"peak memory ({measured.memory_source})",
        unit="B",
        higher_is_better=False,
        footprint="memory",
    )
    taken = {one.name for one in measured.metrics}
    return [
        one for one in (memory, FIRST_CALL) if one.name not in taken and readings(measured, one)
    ]


def reading(process: ProcessSamples, spec: MetricSpec) -> float | None:
    return process.peak_bytes if spec.footprint == "memory" else process.first_call_seconds


def readings(measured: Measurement, spec: MetricSpec) -> list[float]:
    return [value for one in measured.processes if (value := reading(one, spec)) is not None]


def smallest_change(spec: MetricSpec) -> float:
    """In its unit. Less is of no use to anybody, whatever share it is, and often noise."""
    if spec.footprint == "first-call":
        return _SMALLEST_FIRST_CALL_CHANGE
    rough = any(source in spec.name for source in PROCESS_SOURCES)
    return _SMALLEST_CHANGE_OF_A_PROCESS if rough else SMALLEST_MEMORY_CHANGE
