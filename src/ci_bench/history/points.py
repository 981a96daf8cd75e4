"""From a store's summaries, in no order, to the points of each timeline."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ci_bench.history.change_points.noise import Floats
from ci_bench.history.order import Order, Recorded
from ci_bench.history.timeline import Break, Timeline
from ci_bench.model.measures import WALL_TIME, Measure
from ci_bench.model.record import Caveat, caveats_naming
from ci_bench.model.run import Case, Failure, Series, finite_median
from ci_bench.model.summary import SeriesSummary, Summary, fingerprint_change
from ci_bench.store.store import first_few

Wanted = Callable[[Series, str], bool]
"""Is given a series and its runner."""


class Setup(NamedTuple):
    """What can move a number apart from the commit."""

    fingerprint: frozenset[tuple[str, str]]
    source_hash: str


@dataclass
class MetricColumn:
    measure: Measure
    rows: "array[int]" = field(default_factory=lambda: array("i"))
    values: "array[float]" = field(default_factory=lambda: array("d"))


@dataclass
class SeriesRuns:
    """One case on one backend and runner, with a row for each run, in no order."""

    case: Case
    backend: str
    runner: str
    newest: float = -math.inf
    runs: "array[int]" = field(default_factory=lambda: array("i"))
    """Indexes into `PackedRuns.commits` and `PackedRuns.times`."""
    setups: "array[int]" = field(default_factory=lambda: array("i"))
    """Values of `PackedRuns.setups`."""
    seconds: "array[float]" = field(default_factory=lambda: array("d"))
    metrics: dict[tuple[str, str, bool], MetricColumn] = field(default_factory=dict)
    errors: dict[int, Failure] = field(default_factory=dict)


class PackedRuns:
    def __init__(self, found: Iterable[Summary | Caveat], wanted: Wanted) -> None:
        self.commits: list[str] = []
        self.times: list[float] = []
        """One of each for every run."""
        self.recorded: dict[str, Recorded] = {}
        self.setups: dict[Setup, int] = {}
        self.seen: dict[tuple[str, str, str], SeriesRuns | None] = {}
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
    def tables(self) -> list[SeriesRuns]:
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

    def _table(self, series: Series, runner: str) -> SeriesRuns | None:
        key = series.case.id, series.backend, runner
        if key not in self.seen:
            wanted = self._wanted(series, runner)
            self.seen[key] = SeriesRuns(series.case, series.backend, runner) if wanted else None
        return self.seen[key]

    def _add_values(self, table: SeriesRuns, series: SeriesSummary) -> None:
        row = len(table.seconds)
        if series.error:
            table.errors[row] = self._failures.setdefault(series.error, series.error)
            table.seconds.append(math.nan)
            return
        seconds = _median(series.seconds)
        table.seconds.append(seconds if seconds and seconds > 0 else math.nan)
        # The fields are read directly: making a `Measure` for each of a million values is slow.
        for spec in series.metrics:
            if (value := _median(series.values.get(spec.name, []))) is not None:
                key = spec.name, spec.unit, spec.higher_is_better
                if (column := table.metrics.get(key)) is None:
                    column = table.metrics[key] = MetricColumn(spec.measure)
                column.rows.append(row)
                column.values.append(value)


def _median(values: list[float]) -> float | None:
    """`finite_median`, with a short cut for the usual case, since it runs a million times."""
    if not values or not math.isfinite(sum(values)):
        return finite_median(values)
    ordered = sorted(values)
    return ordered[len(values) // 2] / 2 + ordered[(len(values) - 1) // 2] / 2


# Reruns within hours share the machine's mood, and are one piece of evidence. Nightly runs are not.
_SECONDS_IN_ONE_POINT = 12 * 3600

Setups = NDArray[np.int32]
"""For each point, a number that stands for its fingerprint and source."""


def plain_timelines(readings: PackedRuns, order: Order) -> Iterator[tuple[Timeline, Setups]]:
    """With no levels yet."""
    run_positions = np.array([order.positions.get(one, -1) for one in readings.commits], np.int32)
    run_times, commits = np.array(readings.times), np.array(order.commits, dtype=object)
    known_setups = list(readings.setups)
    for table in readings.tables:
        runs = np.asarray(table.runs)
        points = _Points(run_positions[runs], run_times[runs], np.asarray(table.setups, np.int32))
        errors = {point: table.errors[row] for point, row in points.failed(list(table.errors))}
        breaks = list(_breaks(points.setups, list(errors), known_setups))
        its_commits = commits[points.positions]
        for measure, column in _columns(table):
            values = points.medians(column)
            # A case that only ever failed still gets one timeline, to show its errors.
            if np.isfinite(values).any() or (errors and measure == WALL_TIME):
                timeline = Timeline(
                    case=table.case,
                    backend=table.backend,
                    runner=table.runner,
                    measure=measure,
                    commits=its_commits,
                    positions=points.positions,
                    times=points.times,
                    values=values,
                    errors=errors,
                    breaks=breaks,
                )
                yield timeline, points.setups


class _Points:
    """Which rows of a table make which point."""

    def __init__(self, positions: NDArray[np.int32], times: Floats, setups: Setups) -> None:
        rows = np.lexsort((times, positions))
        rows = rows[positions[rows] >= 0]
        positions, times, setups = positions[rows], times[rows], setups[rows]
        since_first_run = times - times[np.searchsorted(positions, positions)]
        traits = np.stack([positions, setups, since_first_run // _SECONDS_IN_ONE_POINT])
        opens = np.diff(traits, prepend=-1).any(axis=0)
        self.positions, self.times, self.setups = positions[opens], times[opens], setups[opens]
        self._rows, self._starts, self._point_of = rows, np.flatnonzero(opens), opens.cumsum() - 1

    def medians(self, column: Floats) -> Floats:
        values = column[self._rows]
        counts = np.bincount(self._point_of[np.isfinite(values)], minlength=len(self._starts))
        ordered = values[np.lexsort((values, self._point_of))]  # NaN comes last in each point.
        lower, upper = self._starts + np.maximum(counts - 1, 0) // 2, self._starts + counts // 2
        medians: Floats = ordered[lower] / 2 + ordered[upper] / 2
        return medians

    def failed(self, failed_rows: Sequence[int]) -> list[tuple[int, int]]:
        """The points with no run that passed, each with its first row."""
        passed = self._point_of[~np.isin(self._rows, failed_rows)]
        points = np.flatnonzero(np.bincount(passed, minlength=len(self._starts)) == 0)
        return list(zip(points.tolist(), self._rows[self._starts[points]].tolist(), strict=True))


def _columns(table: SeriesRuns) -> Iterator[tuple[Measure, Floats]]:
    yield WALL_TIME, np.asarray(table.seconds)
    for key in sorted(table.metrics):
        column, values = table.metrics[key], np.full(len(table.seconds), np.nan)
        values[np.asarray(column.rows)] = column.values
        yield column.measure, values


def _breaks(setups: Setups, failed: Sequence[int], known: Sequence[Setup]) -> Iterator[Break]:
    """A failed run may have no fingerprint, so it is passed over."""
    measured = np.flatnonzero(~np.isin(np.arange(len(setups)), failed))
    described: dict[tuple[Setup, Setup], str | None] = {}
    for at in np.flatnonzero(np.diff(setups[measured])):
        index = int(measured[at + 1])
        old, new = known[setups[measured[at]]], known[setups[index]]
        if (old, new) not in described:
            described[old, new] = fingerprint_change(dict(old.fingerprint), dict(new.fingerprint))
        if description := described[old, new]:
            yield Break(index, "fingerprint", description)
        if old.source_hash != new.source_hash:
            yield Break(index, "benchmark", "the benchmark was edited")
