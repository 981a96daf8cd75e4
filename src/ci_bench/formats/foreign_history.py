"""Holds a history as another tool's file gives it, and converts its rows to summaries."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from ci_bench.formats.units import ForeignUnit
from ci_bench.model.run import NO_PLACE, Case, MetricSpec
from ci_bench.model.summary import SeriesSummary, Summary


class HistoryValue(NamedTuple):
    benchmark: str
    unit: ForeignUnit
    converted: float


class HistoryRow(NamedTuple):
    """The values of one run."""

    commit: str
    time: datetime
    values: list[HistoryValue]

    def summary(self, runner: str, run_id: str) -> Summary:
        by_name = defaultdict(list)
        for value in self.values:
            by_name[value.benchmark].append(value)
        series = [_series(name, values) for name, values in by_name.items()]
        return Summary(
            id=run_id,
            time=self.time,
            commit=self.commit,
            runner=runner,
            imported=True,
            series=series,
        )


@dataclass
class ForeignHistory:
    suites: dict[str | None, list[HistoryRow]]
    """Each suite's rows, in the file's order. A format with no suites puts its rows under None."""
    warnings: list[str] = field(default_factory=list)


def with_run_ids(rows: Sequence[HistoryRow], runner: str) -> Iterator[tuple[str, HistoryRow]]:
    """Yield each row with an id that stays when the file grows or a spreadsheet drops its seconds.

    Rows with the same time, as in a file with only dates, are set a microsecond apart to keep the
    file's order.
    """
    newest_first = bool(rows) and rows[0].time > rows[-1].time
    same_time: Counter[datetime] = Counter()
    same_key: Counter[tuple[str, int]] = Counter()
    for row in sorted(reversed(rows) if newest_first else rows, key=lambda row: row.time):
        key = row.commit[:7].lower(), int(row.time.timestamp() // 60)
        run_id = hashlib.sha256(json.dumps([runner, *key, same_key[key]]).encode()).hexdigest()[:32]
        yield run_id, row._replace(time=row.time + timedelta(microseconds=same_time[row.time]))
        same_key[key] += 1
        same_time[row.time] += 1


def _series(name: str, values: Sequence[HistoryValue]) -> SeriesSummary:
    """Summarise one benchmark of a run. Repeated values count as separate workers."""
    seconds, measures, metrics = [], {}, defaultdict(list)
    for _, unit, converted in values:
        if unit.is_wall_time:
            seconds.append(converted)
        else:
            measures[unit.measure.name] = unit.measure
            metrics[unit.measure.name].append(converted)
    return SeriesSummary(
        case=Case(id=f"{NO_PLACE}::{name}", file=NO_PLACE, benchmark=name, params={}, tags=[]),
        backend=NO_PLACE,
        metrics=[MetricSpec.of(measure) for measure in measures.values()],
        seconds=seconds,
        values=metrics,
    )
