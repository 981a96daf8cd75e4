"""Reads the JSON of Google Benchmark's `--benchmark_out` and `--benchmark_format=json`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from ci_bench.formats.foreign_run import (
    ForeignBenchmark,
    ForeignRun,
    ForeignSamples,
    OptionalTime,
    ReadContext,
    fingerprint_of,
)
from ci_bench.formats.text import Items, PlainName, has_benchmarks, quoted, validated
from ci_bench.formats.units import Directions, ForeignUnit, known_unit
from ci_bench.model.measures import Measure
from ci_bench.model.record import name_some
from ci_bench.model.run import Failure

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
# Before version 1.5, only its name told an aggregate from a repetition.
_OLD_AGGREGATE = re.compile(r"(.+)_(mean|median|stddev|cv|min|max|BigO|RMS)", re.DOTALL)
_COUNTERS = {
    "bytes_per_second": ("bytes/s", True),
    "items_per_second": ("items/s", True),
    "allocs_per_iter": ("", False),
    "max_bytes_used": ("bytes", False),
}
_NO_COUNTERS = {"threads", "repetitions", "repetition_index", "cpu_time"}


class _GoogleResult(BaseModel):
    """One repetition or aggregate. Members that are not listed here are counters."""

    model_config = ConfigDict(extra="allow")

    name: PlainName
    run_name: PlainName | None = None
    run_type: str | None = None
    aggregate_name: str | None = None
    family_index: int | None = None
    per_family_instance_index: int | None = None
    iterations: int = 1
    real_time: float | None = None
    """With `UseManualTime`, the time that the benchmark set, as from CUDA events."""
    time_unit: Literal["ns", "us", "ms", "s"] = "ns"
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    skip_message: str = ""

    @property
    def counters(self) -> dict[str, float]:
        return {
            name: float(value)
            for name, value in (self.model_extra or {}).items()
            if name not in _NO_COUNTERS
            and (type(value) is float or (type(value) is int and abs(value) < 2**64))
        }


class _Cache(BaseModel):
    size: int = 0


class _GoogleContext(BaseModel):
    date: OptionalTime = None
    num_cpus: int | None = None
    caches: Items[_Cache] = []
    library_build_type: str = ""


class _GoogleFile(BaseModel):
    context: _GoogleContext = _GoogleContext()
    benchmarks: Items[_GoogleResult]


_ByAggregate = dict[str | None, list[_GoogleResult]]
"""One benchmark's results, by the name of their aggregate. Its repetitions are under None."""


def recognises(document: Any) -> bool:
    return has_benchmarks(document, beside="context", each_with="real_time")


def read(document: Any, context: ReadContext) -> ForeignRun:
    file = validated(_GoogleFile, document)
    left_out: dict[str, None] = {}
    benchmarks = [
        _benchmark(name, timed, context.directions, left_out)
        for name, rows in _grouped(file.benchmarks)
        # The rows that fit a complexity, such as BigO, have none of these.
        if (timed := rows.get(None) or rows.get("median") or rows.get("mean"))
    ]
    warning = (
        f"the file does not say which way is better for the counter(s) {name_some(left_out)}, "
        "which are left out; --higher-is-better NAME or --lower-is-better NAME keeps one"
    )
    machine, warnings = file.context, [warning] * bool(left_out)
    # Early versions wrote it in the locale's order.
    if machine.date is None and "date" in machine.model_fields_set:
        warnings.append("its date is not in ISO 8601, so the run has the time of this import")
    return ForeignRun(
        "google-benchmark",
        benchmarks,
        time=machine.date,
        fingerprint=fingerprint_of(
            {
                "cores": machine.num_cpus,
                "caches": "/".join(str(cache.size) for cache in machine.caches),
                "library": machine.library_build_type,
            }
        ),
        warnings=warnings,
    )


def _grouped(rows: Sequence[_GoogleResult]) -> Iterable[tuple[str, _ByAggregate]]:
    groups: dict[tuple[str, int | None, int | None], _ByAggregate] = defaultdict(
        lambda: defaultdict(list)
    )
    names = {row.name for row in rows}
    for row in rows:
        name, aggregate = row.run_name or row.name, row.aggregate_name
        if aggregate is None and row.run_type != "iteration":
            old = _OLD_AGGREGATE.fullmatch(row.name)
            # BM_mean is a benchmark of its own, unless BM_stddev says otherwise.
            if old and (f"{old[1]}_stddev" in names or f"{old[1]}_BigO" in names):
                name, aggregate = old[1], old[2]
        groups[name, row.family_index, row.per_family_instance_index][aggregate].append(row)
    return ((key[0], found) for key, found in groups.items())


def _benchmark(
    name: str, rows: Sequence[_GoogleResult], directions: Directions, left_out: dict[str, None]
) -> ForeignBenchmark:
    """Convert one benchmark. All its repetitions ran in one process, so they form one group."""
    if failed := next((row for row in rows if row.error_occurred), None):
        message = failed.error_message or "the benchmark reported an error"
        return ForeignBenchmark(name, error=Failure(kind="exception", message=message))
    ran = [row for row in rows if not row.skipped]
    if not ran:
        return ForeignBenchmark(
            name, skipped=rows[0].skip_message or "the benchmark skipped itself"
        )
    times = [row.real_time and row.real_time * _SECONDS[row.time_unit] for row in ran]
    measures = [ForeignSamples(ForeignUnit(), [times])]
    counters = defaultdict(list)
    for row in ran:
        for counter, value in row.counters.items():
            counters[counter].append(value)
    for counter, values in counters.items():
        if metric := _metric(counter, directions):
            measures.append(ForeignSamples(ForeignUnit(metric), [values]))
        else:
            left_out[quoted(counter)] = None
    return ForeignBenchmark(name, measures, calls=1 if ran[0].aggregate_name else ran[0].iterations)


def _metric(counter: str, directions: Directions) -> Measure | None:
    """Return a counter's metric, or None if its direction is unknown.

    No direction is assumed: a plain counter is often an input's size, or a sum over all iterations.
    """
    as_unit = known_unit(counter)
    is_rate = bool(as_unit and as_unit.higher_is_better)
    unit, known = _COUNTERS.get(counter, ("", is_rate or None))
    higher = known if (chosen := directions.from_flags(counter)) is None else chosen
    return None if higher is None else Measure(name=counter, unit=unit, higher_is_better=higher)
