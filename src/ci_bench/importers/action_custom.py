"""github-action-benchmark's custom JSON: a list of names, values and units, with no direction."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from ci_bench.importers.foreign_run import ForeignBenchmark, ForeignRun, ForeignSamples, ReadContext
from ci_bench.importers.text import Items, PlainName, quoted, validated
from ci_bench.importers.units import NO_DIRECTION, ForeignUnit, metric_unit
from ci_bench.model.record import name_some

TOOL = "github-action-benchmark"


class ActionResult(BaseModel):
    name: PlainName
    value: float | None
    """JavaScript saves NaN as null."""
    unit: str


def recognises(document: Any) -> bool:
    return isinstance(document, list) and all(
        isinstance(one, dict) and ("value" in one or "unit" in one) for one in document[:1]
    )


def read(document: Any, context: ReadContext) -> ForeignRun:
    benchmarks, warnings = benchmarks_of(
        validated(Items[ActionResult], document),
        lambda one: context.directions.unit(one.unit, one.name),
    )
    return ForeignRun(TOOL, benchmarks, warnings=warnings)


def benchmarks_of(
    benches: Iterable[ActionResult],
    unit_of: Callable[[ActionResult], ForeignUnit | None],
    file: str = "",
) -> tuple[list[ForeignBenchmark], list[str]]:
    """One for each name, and warnings."""
    by_name: dict[str, list[tuple[ForeignUnit, float | None]]] = {}
    for bench in benches:
        values = by_name.setdefault(bench.name, [])
        if unit := unit_of(bench):
            values.append((unit, bench.value))
    benchmarks = [
        ForeignBenchmark(name, _measures(found), file=file, skipped=None if found else NO_DIRECTION)
        for name, found in by_name.items()
    ]
    repeated = name_some(
        quoted(one.name) for one in benchmarks if len(one.measures) < len(by_name[one.name])
    )
    warning = f"the values that share the name {repeated} count as samples of one benchmark"
    return benchmarks, [warning] * bool(repeated)


def _measures(values: Sequence[tuple[ForeignUnit, float | None]]) -> list[ForeignSamples]:
    """Values of one kind are samples, whatever their scale."""
    has_time = any(not unit.metric and not unit.is_calls_per_time for unit, _ in values)
    samples: dict[ForeignUnit, list[float | None]] = defaultdict(list)
    for unit, value in values:
        scale = 1 / unit.factor if unit.is_calls_per_time else unit.factor
        kind = replace(unit, factor=1.0)
        if unit.is_calls_per_time and has_time:
            # Beside a latency, a throughput is a measure of its own.
            kind = metric_unit("ops/s", higher_is_better=True)
        samples[kind].append(None if value is None else value * scale)
    return [ForeignSamples(unit, [numbers]) for unit, numbers in samples.items()]
