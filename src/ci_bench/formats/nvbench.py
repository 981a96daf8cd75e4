"""Reads the JSON of nvbench's `--json` and `--jsonbin`."""

from typing import Any

from pydantic import BaseModel

from ci_bench.formats.foreign_run import (
    ForeignBenchmark,
    ForeignRun,
    ForeignSamples,
    ReadContext,
    fingerprint_of,
    titled,
)
from ci_bench.formats.text import Items, PlainName, Refusal, has_benchmarks, quoted, validated
from ci_bench.formats.units import ForeignUnit
from ci_bench.model.measures import Measure
from ci_bench.model.run import Failure

# Only newer versions write a median, and a history must not step when nvbench is upgraded.
_BATCH = "nv/batch/time/gpu/mean"
_TIMES = ("nv/cold/time/gpu/mean", "nv/cpu_only/time/cpu/mean", _BATCH)
_BATCH_TIME = ForeignUnit(Measure(name="batch time", unit="s"))
_ERROR = "Unexpected error: "
"""nvbench saves an exception as a skip whose reason starts like this."""


class _NamedValue(BaseModel):
    name: str
    type: str = "string"
    value: str | float
    """Numbers are written as text."""

    def number(self) -> float:
        try:
            return int(self.value) if self.type == "int64" else float(self.value)
        except (ValueError, OverflowError):
            raise Refusal(f"{quoted(str(self.value))} is not a number") from None


class _Summary(BaseModel):
    tag: str
    data: Items[_NamedValue] | None = None


class _State(BaseModel):
    """One choice of a benchmark's axes, on one device. An empty list is written as null."""

    device: int | None = None
    axis_values: Items[_NamedValue] | None = None
    summaries: Items[_Summary] | None = None
    is_skipped: bool = False
    skip_reason: str = ""

    def times(self) -> dict[str, float]:
        return {
            summary.tag: item.number()
            for summary in self.summaries or ()
            for item in summary.data or ()
            if summary.tag in _TIMES and item.name == "value"
        }


class _Benchmark(BaseModel):
    name: PlainName
    states: Items[_State] | None


class _Device(BaseModel):
    id: int
    name: str


class _NvbenchFile(BaseModel):
    devices: Items[_Device] | None = None
    benchmarks: Items[_Benchmark]


def recognises(document: Any) -> bool:
    return has_benchmarks(document, each_with="states")


def read(document: Any, context: ReadContext) -> ForeignRun:
    file = validated(_NvbenchFile, document)
    states = [(one.name, state) for one in file.benchmarks for state in one.states or ()]
    used = {state.device for _, state in states}
    # With one device, a case keeps its id whichever of a machine's GPUs it ran on.
    benchmarks = [_benchmark(name, state, names_device=len(used) > 1) for name, state in states]
    devices = ", ".join(device.name for device in file.devices or () if device.id in used)
    return ForeignRun("nvbench", benchmarks, fingerprint=fingerprint_of({"device": devices}))


def _benchmark(name: str, state: _State, *, names_device: bool) -> ForeignBenchmark:
    params: dict[str, object] = {"Device": state.device} if names_device else {}
    for axis in state.axis_values or ():
        params[axis.name] = axis.value if axis.type == "string" else axis.number()
    benchmark = ForeignBenchmark(name, params=params, title=titled(name, params))
    times = state.times()
    main = next((tag for tag in _TIMES if tag in times), None)
    if state.skip_reason.startswith(_ERROR):
        benchmark.error = Failure(kind="exception", message=state.skip_reason.removeprefix(_ERROR))
    elif state.is_skipped or main is None:
        benchmark.skipped = state.skip_reason or "nvbench did not time it"
    else:
        benchmark.measures.append(ForeignSamples(ForeignUnit(), [[times[main]]]))
        if main != _BATCH and _BATCH in times:
            benchmark.measures.append(ForeignSamples(_BATCH_TIME, [[times[_BATCH]]]))
    return benchmark
