"""Reads github-action-benchmark's custom JSON: names, values and units, with no direction."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from ci_bench.formats.foreign_run import ForeignBenchmark, ForeignRun, ForeignSamples, ReadContext
from ci_bench.formats.text import Items, PlainName, quoted, validated
from ci_bench.formats.units import NO_DIRECTION, ForeignUnit, metric_unit
from ci_bench.model.record import name_some

TOOL = "github-action-benchmark"


class ActionResult(BaseModel):
    name: PlainName
    value: float | None
    """JavaScript saves NaN as null."""
    unit: str


def recognises(document: Any) -> bool:
    return isinstance(document, list) and all(
        isinstance(item, dict) and ("value" in item or "unit" in item) for item in document[:1]
    )


def read(document: Any, context: ReadContext) -> ForeignRun:
    benchmarks, warnings = benchmarks_of(
        validated(Items[ActionResult], document),
        lambda item: context.directions.unit(item.unit, item.name),
    )
    return ForeignRun(TOOL, benchmarks, warnings=warnings)


def benchmarks_of(
    benches: Iterable[ActionResult],
    unit_of: Callable[[ActionResult], ForeignUnit | None],
    file: str = "",
) -> tuple[list[ForeignBenchmark], list[str]]:
    """Group the results into one benchmark for each name. Return those, and warnings."""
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
        quoted(item.name) for item in benchmarks if len(item.measures) < len(by_name[item.name])
    )
    warning = f"the values that share the name {repeated} count as samples of one benchmark"
    return benchmarks, [warning] * bool(repeated)


def _measures(values: Sequence[tuple[ForeignUnit, float | None]]) -> list[ForeignSamples]:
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
