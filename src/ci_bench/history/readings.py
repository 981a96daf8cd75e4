"""What a history needs of a store's summaries, packed so that a million values stay small."""

import math
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ci_bench.history.order import Recorded
from ci_bench.model.run import (
    Case,
    Caveat,
    Failure,
    MetricSpec,
    Series,
    caveats_naming,
    finite_median,
)
from ci_bench.model.summary import SeriesSummary, Summary
from ci_bench.store.store import first_few

Wanted = Callable[[Series, str], bool]
"""Is given a series and its runner."""


class Setup(NamedTuple):
    """What can move a number apart from the commit."""

    fingerprint: frozenset[tuple[str, str]]
    source_hash: str


@dataclass
class MetricColumn:
    spec: MetricSpec
    rows: "array[int]" = field(default_factory=lambda: array("i"))
    values: "array[float]" = field(default_factory=lambda: array("d"))


@dataclass
class Table:
    """One case on one backend and runner, with a row for each run, in no order."""

    case: Case
    backend: str
    runner: str
    newest: float = -math.inf
    runs: "array[int]" = field(default_factory=lambda: array("i"))
    """Indexes into `Readings.commits` and `Readings.times`."""
    setups: "array[int]" = field(default_factory=lambda: array("i"))
    """Values of `Readings.setups`."""
    seconds: "array[float]" = field(default_factory=lambda: array("d"))
    metrics: dict[tuple[str, str, bool], MetricColumn] = field(default_factory=dict)
    errors: dict[int, Failure] = field(default_factory=dict)


class Readings:
    def __init__(self, found: Iterable[Summary | Caveat], wanted: Wanted) -> None:
        self.commits: list[str] = []
        self.times: list[float] = []
        """One of each for every run."""
        self.recorded: dict[str, Recorded] = {}
        self.setups: dict[Setup, int] = {}
        self.seen: dict[tuple[str, str, str], Table | None] = {}
        """By case id, backend and runner. None where it is not wanted."""
        self._wanted = wanted
        self._failures: dict[Failure, Failure] = {}
        dirty, unreadable = [], []
        for one in found:
            if isinstance(one, Caveat):
                unreadable.append(one)
            elif one.commit and one.dirty:
                dirty.append(one.commit[:7])
            elif one.commit:
                self._add_run(one, one.commit.lower())
        sentence = "Runs with uncommitted changes are left out, at {}."
        self.caveats = first_few(unreadable) + caveats_naming("order", sentence, sorted(dirty))

    @property
    def tables(self) -> list[Table]:
        return [table for key in sorted(self.seen) if (table := self.seen[key])]

    def _add_run(self, run: Summary, commit: str) -> None:
        number, time = len(self.commits), run.time.timestamp()
        self.commits.append(commit)
        self.times.append(time)
        known = self.recorded.get(commit, Recorded(time, time, imported=False))
        imported = known.imported or run.imported
        self.recorded[commit] = Recorded(min(known.first, time), max(known.last, time), imported)

        fingerprints = {key: frozenset(one.items()) for key, one in run.fingerprints.items()}
        for series in run.series:
            table = self._table(series, run.runner) if series.skipped is None else None
            if table is None:
                continue
            if time > table.newest:
                table.case, table.newest = series.case, time
            setup = Setup(fingerprints.get(series.target, frozenset()), series.case.source_hash)
            self._add_values(table, series)
            table.runs.append(number)
            table.setups.append(self.setups.setdefault(setup, len(self.setups)))

    def _table(self, series: Series, runner: str) -> Table | None:
        key = series.case.id, series.backend, runner
        if key not in self.seen:
            wanted = self._wanted(series, runner)
            self.seen[key] = Table(series.case, series.backend, runner) if wanted else None
        return self.seen[key]

    def _add_values(self, table: Table, series: SeriesSummary) -> None:
        row = len(table.seconds)
        if series.error:
            table.errors[row] = self._failures.setdefault(series.error, series.error)
            table.seconds.append(math.nan)
            return
        seconds = _median(series.seconds)
        table.seconds.append(seconds if seconds and seconds > 0 else math.nan)
        for spec in series.metrics:
            if (value := _median(series.process_medians(spec.name))) is not None:
                key = spec.name, spec.unit, spec.higher_is_better
                column = table.metrics.get(key) or table.metrics.setdefault(key, MetricColumn(spec))
                column.rows.append(row)
                column.values.append(value)


def _median(values: list[float]) -> float | None:
    """`finite_median`, with a short cut for the usual case, since it runs a million times."""
    if not values or not math.isfinite(sum(values)):
        return finite_median(values)
    ordered = sorted(values)
    return ordered[len(values) // 2] / 2 + ordered[(len(values) - 1) // 2] / 2
