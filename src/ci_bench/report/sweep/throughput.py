"""Throughput, from a case's time and the work that its benchmark declares."""

import math
from collections.abc import Sequence

from ci_bench.model.comparison import MetricVerdict, Row
from ci_bench.model.run import Measurement
from ci_bench.report.merge import SourcedRow

_COMPUTE = "compute throughput", "FLOP/s"
_MEMORY = "memory throughput", "B/s"
THROUGHPUTS = _COMPUTE, _MEMORY
"""The name and unit of each."""


def metrics_with_throughput(rows: Sequence[SourcedRow]) -> list[list[MetricVerdict]]:
    """For each row: the benchmark's own metrics, then its throughputs."""
    sources = {id(one.source): one.source for one in rows}
    measurements = {
        (key, measurement.key): measurement
        for key, source in sources.items()
        for measurement in source.head.measurements
    }
    return [
        one.row.metrics + _throughputs(one.row, measurements.get((id(one.source), one.row.key)))
        for one in rows
    ]


def _throughputs(row: Row, measurement: Measurement | None) -> list[MetricVerdict]:
    """Both sides of a comparison do the same work, so its findings are the time's, inverted."""
    calls_a_second = _inverse(row.value)
    if measurement is None or measurement.did_no_work or calls_a_second is None:
        return []
    high, low = map(_inverse, row.interval or (None, None))
    taken = {metric.name for metric in row.metrics}
    declared = {_COMPUTE: measurement.flops, _MEMORY: measurement.bytes_moved}
    return [
        MetricVerdict(
            name=name,
            unit=unit,
            higher_is_better=True,
            verdict=row.verdict,
            value=work * calls_a_second,
            ratio=_inverse(row.ratio),
            interval=(low, high) if low and high else None,
        )
        for (name, unit), work in declared.items()
        if work is not None and 0 < work < math.inf and name not in taken
    ]


def _inverse(number: float | None) -> float | None:
    return 1 / number if number is not None and 0 < number < math.inf else None
