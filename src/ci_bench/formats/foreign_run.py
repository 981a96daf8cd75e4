"""Holds one run as another tool's file gives it, and converts it to measurements."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from itertools import chain, zip_longest
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import (
    AfterValidator,
    JsonValue,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from ci_bench.formats.text import nothing_measured, quoted, unusable_warnings
from ci_bench.formats.units import Directions, ForeignUnit, metric_unit
from ci_bench.model.record import name_some
from ci_bench.model.run import (
    NO_PLACE,
    Case,
    Failure,
    Fingerprint,
    Measurement,
    MetricSpec,
    ProcessSamples,
)


def _or_none(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


def _zoned(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=timezone.utc)


OptionalTime = Annotated[
    Annotated[datetime, AfterValidator(_zoned)] | None, WrapValidator(_or_none)
]
"""A time, in UTC unless it has a zone. An unreadable one becomes None: the results still count."""


@dataclass(frozen=True)
class ReadContext:
    """What a reader may need beside the file's content."""

    path: Path
    directions: Directions = field(default_factory=Directions)
    suite: str | None = None
    unit: ForeignUnit | None = None
    unit_option: str = "--unit"
    """What messages call the way to give `unit`."""


class ForeignSamples(NamedTuple):
    unit: ForeignUnit
    processes: Sequence[Sequence[float | None]]
    """The numbers as the file has them, grouped by the process that measured them."""


@dataclass
class ForeignBenchmark:
    name: str
    measures: list[ForeignSamples] = field(default_factory=list)
    params: Mapping[str, Any] = field(default_factory=dict)
    title: str = ""
    """Replaces the name in the case id, where several cases share a name."""
    file: str = ""
    version: str = ""
    """A hash that changes when the benchmark is edited."""
    calls: int = 1
    """The number of calls in each sample."""
    error: Failure | None = None
    skipped: str | None = None


@dataclass
class ForeignRun:
    """What the `read` function of every format returns."""

    tool: str
    """The tool's name, which becomes the backend of its measurements."""
    benchmarks: list[ForeignBenchmark]
    commit: str | None = None
    """The file's own text, which may be abbreviated or not be a commit at all."""
    dirty: bool = False
    time: datetime | None = None
    fingerprint: Fingerprint = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def titled(name: str, params: Mapping[str, object]) -> str:
    """Write a case's title as those of native benchmarks are written."""

    def spelled(value: object) -> object:  # A tool that rewrites JSON may turn 4.0 into 4.
        return int(value) if isinstance(value, float) and value.is_integer() else value

    chosen = ",".join(f"{key}={spelled(params[key])}" for key in sorted(params))
    return f"{name}[{chosen}]" if chosen else name


def as_samples(values: Sequence[tuple[ForeignUnit, float | None]]) -> list[ForeignSamples]:
    """Group values into samples. Units that differ only in scale, as ms and s do, go together."""
    has_time = any(unit.is_wall_time and not unit.is_calls_per_time for unit, _ in values)
    samples: dict[ForeignUnit, list[float | None]] = defaultdict(list)
    for unit, value in values:
        scale = 1 / unit.factor if unit.is_calls_per_time else unit.factor
        kind = replace(unit, factor=1.0)
        if unit.is_calls_per_time and has_time:
            # The benchmark also has a time, so its rate is kept apart and not made a time too.
            kind = metric_unit("ops/s", higher_is_better=True)
        samples[kind].append(None if value is None else value * scale)
    return [ForeignSamples(unit, [numbers]) for unit, numbers in samples.items()]


def fingerprint_of(facts: Mapping[str, object]) -> Fingerprint:
    """Make a fingerprint of the facts that have a value.

    Pass no host name or clock rate: on hosted runners they differ in every job.
    """
    return {
        name: " ".join(str(fact).split()) for name, fact in facts.items() if fact not in (None, "")
    }


def measurements_of(runs: Sequence[ForeignRun]) -> tuple[list[Measurement], list[str]]:
    """Return the runs' measurements, in seconds and with unique case ids, and warnings."""
    measurements, repeated = [], []
    unusable: list[str] = []
    seen: Counter[tuple[str, str]] = Counter()
    for run in runs:
        for benchmark in run.benchmarks:
            file = benchmark.file or NO_PLACE
            case_id = plain_id = f"{file}::{benchmark.title or benchmark.name}"
            while seen[run.tool, case_id]:
                seen[run.tool, plain_id] += 1
                case_id = f"{plain_id} #{seen[run.tool, plain_id]}"
                repeated.append(quoted(benchmark.name))
            seen[run.tool, case_id] = 1
            case = Case(
                id=case_id,
                file=file,
                benchmark=benchmark.name,
                params={name: _scalar(value) for name, value in benchmark.params.items()},
                framework=NO_PLACE,
                source_hash=benchmark.version,
            )
            ran = benchmark.error is None and benchmark.skipped is None
            measurements.append(
                Measurement(
                    case=case,
                    backend=run.tool,
                    metrics=_metric_specs(benchmark) if ran else [],
                    processes=_processes(benchmark, unusable) if ran else [],
                    error=benchmark.error,
                    skipped=benchmark.skipped,
                )
            )
    warnings = unusable_warnings(unusable)
    if repeated:
        warnings.append(f"several benchmarks are named {name_some(repeated)}, and are numbered")
    return measurements, warnings


def require_a_value(run: ForeignRun) -> None:
    """Raise `Refusal` if every number would be left out and no benchmark failed."""
    unusable: list[str] = []
    for benchmark in run.benchmarks:
        if benchmark.error:
            return
        for process in _processes(benchmark, unusable) if benchmark.skipped is None else ():
            if any(map(math.isfinite, chain(process.seconds, *process.metrics.values()))):
                return
    if unusable:
        raise nothing_measured(unusable_warnings(unusable))


def _metric_specs(benchmark: ForeignBenchmark) -> list[MetricSpec]:
    return [MetricSpec.of(unit.measure) for unit, _ in benchmark.measures if not unit.is_wall_time]


def _processes(benchmark: ForeignBenchmark, unusable: list[str]) -> list[ProcessSamples]:
    """Convert a benchmark's numbers, and add those that are no measurement to `unusable`.

    There is always a process, since a measurement with none reads as one that never ran.
    """

    def converted(unit: ForeignUnit, number: float | None) -> float:
        if number == 0 and not unit.is_calls_per_time:
            return 0.0  # A coarse clock gives these, and without them the median would rise.
        if number is None or (value := unit.convert(number)) is None:
            unusable.append(f"{number} for {quoted(benchmark.name)}")
            return math.nan
        return value

    processes = []
    for numbers in zip_longest(*(series.processes for series in benchmark.measures), fillvalue=()):
        seconds, metrics = [], {}
        for (unit, _), samples in zip(benchmark.measures, numbers, strict=True):
            values = [converted(unit, number) for number in samples]
            if unit.is_wall_time:
                seconds = values
            else:
                metrics[unit.measure.name] = values
        processes.append(ProcessSamples(calls=benchmark.calls, seconds=seconds, metrics=metrics))
    return processes or [ProcessSamples(calls=benchmark.calls, seconds=[])]


def _scalar(value: JsonValue) -> JsonValue:
    """Keep a finite scalar. Anything else becomes JSON text, which is stored without loss."""
    plain = math.isfinite(value) if isinstance(value, float) else not isinstance(value, list | dict)
    return value if plain else json.dumps(value, ensure_ascii=False)
