"""Reads github-action-benchmark's custom JSON: names, values and units, with no direction."""

from collections.abc import Callable, Iterable
from typing import Any

from pydantic import BaseModel

from ci_bench.formats.foreign_run import ForeignBenchmark, ForeignRun, ReadContext, as_samples
from ci_bench.formats.text import ACCEPTED_SHAPES, Items, PlainName, Refusal, quoted, validated
from ci_bench.formats.units import NO_DIRECTION, ForeignUnit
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
        _validated(document),
        lambda item: context.directions.unit(item.unit, item.name),
    )
    return ForeignRun(TOOL, benchmarks, warnings=warnings)


def _validated(document: Any) -> list[ActionResult]:
    """People write this format themselves, so a refusal shows it."""
    try:
        return validated(Items[ActionResult], document)
    except Refusal as refusal:
        raise Refusal(f"{refusal}. {ACCEPTED_SHAPES}") from None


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
        ForeignBenchmark(name, as_samples(own), file=file, skipped=None if own else NO_DIRECTION)
        for name, own in by_name.items()
    ]
    repeated = name_some(
        quoted(item.name) for item in benchmarks if len(item.measures) < len(by_name[item.name])
    )
    warning = f"the values that share the name {repeated} count as samples of one benchmark"
    return benchmarks, [warning] * bool(repeated)
