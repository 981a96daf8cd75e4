"""From a store's summaries, in no order, to the points of each timeline."""

import math
from array import array
from collections import defaultdict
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
"""Says whether to read a series of the named runner."""


class Setup(NamedTuple):
    """What can move a number apart from the commit."""

    fingerprint: frozenset[tuple[str, str]]
    source_hash: str
    tool: str


@dataclass
class MetricColumn:
    measure: Measure
    rows: "array[int]" = field(default_factory=lambda: array("i"))
    values: "array[float]" = field(default_factory=lambda: array("d"))


@dataclass
class SeriesRuns:
    """The runs of one case on one backend and runner: a row for each, in no order."""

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

    def add_rows_of(self, other: "SeriesRuns") -> None:
        first = len(self.runs)
        self.runs += other.runs
        self.setups += other.setups
        self.seconds += other.seconds
        self.errors |= {first + row: failure for row, failure in other.errors.items()}
        for key, added in other.metrics.items():
            column = self.metrics.setdefault(key, MetricColumn(added.measure))
            column.rows.extend(first + row for row in added.rows)
            column.values += added.values


Key = tuple[str, str, str]
"""A case's id, a backend and a runner."""


@dataclass
class Namesakes:
    """The series that have one title: another tool's, and those of ours that continue them."""

    imported: list[Key] = field(default_factory=list)
    continuing: list[Key] = field(default_factory=list)

    def joins(self) -> list[tuple[Key, Key]]:
        """Pair them by runner. Where there is only one of each, the names need not agree."""
        pairs = [(old, new) for old in self.imported for new in self.continuing]
        return [(old, new) for old, new in pairs if len(pairs) == 1 or old[2] == new[2]]


class PackedRuns:
    """What a history needs of a store's summaries, packed so that a million values stay small."""

    def __init__(self, found: Iterable[Summary | Caveat], wanted: Wanted) -> None:
        self.commits: list[str] = []
        self.times: list[float] = []
        """`commits` and `times` have one item for each run."""
        self.recorded: dict[str, Recorded] = {}
        self.setups: dict[Setup, int] = {}
        self.seen: dict[Key, SeriesRuns | None] = {}
        """None where it is not wanted."""
        self._wanted = wanted
        self._imported: dict[Key, SeriesRuns] = {}
        """These are read even if they are not wanted, since one that is may continue them."""
        self._namesakes: dict[tuple[str, str], Namesakes] = defaultdict(Namesakes)
        self._failures: dict[Failure, Failure] = {}
        dirty, unreadable = [], []
        for one in found:
            if isinstance(one, Caveat):
                unreadable.append(one)
            elif one.commit and one.dirty:
                dirty.append(one.commit[:7])
            elif one.commit:
                self._add_run(one, one.commit.lower())
        self._join_imported_pasts()
        sentence = "Runs with uncommitted changes are left out, at {}."
        self.caveats = first_few(unreadable) + caveats_naming("order", sentence, sorted(dirty))

    @property
    def series(self) -> list[SeriesRuns]:
        return [packed for key in sorted(self.seen) if (packed := self.seen[key])]

    def _add_run(self, run: Summary, commit: str) -> None:
        number, time = len(self.commits), run.time.timestamp()
        self.commits.append(commit)
        self.times.append(time)
        known = self.recorded.get(commit, Recorded(time, time, imported=False))
        imported = known.imported or run.imported
        self.recorded[commit] = Recorded(min(known.first, time), max(known.last, time), imported)

        fingerprints = {key: frozenset(one.items()) for key, one in run.fingerprints.items()}
        for series in run.series:
            packed = self._runs_of(series, run.runner) if series.skipped is None else None
            if packed is None:
                continue
            if time > packed.newest:
                packed.case, packed.newest = series.case, time
            tool = series.backend if series.case.is_imported else "ci-bench"
            fingerprint = fingerprints.get(series.target, frozenset())
            setup = Setup(fingerprint, series.case.source_hash, tool)
            self._add_values(packed, series)
            packed.runs.append(number)
            packed.setups.append(self.setups.setdefault(setup, len(self.setups)))

    def _runs_of(self, series: Series, runner: str) -> SeriesRuns | None:
        case = series.case
        key = case.id, series.backend, runner
        if key not in self.seen:
            packed = SeriesRuns(case, series.backend, runner)
            self.seen[key] = packed if self._wanted(series, runner) else None
            if case.is_imported:
                self._imported[key] = packed
                self._namesakes[series.backend, case.title].imported.append(key)
            elif case.continues:
                self._namesakes[case.continues, case.title].continuing.append(key)
        return self.seen[key] or self._imported.get(key)

    def _join_imported_pasts(self) -> None:
        for namesakes in self._namesakes.values():
            for old, new in namesakes.joins():
                if packed := self.seen[new]:
                    packed.add_rows_of(self._imported[old])
                    self.seen[old] = None

    def _add_values(self, packed: SeriesRuns, series: SeriesSummary) -> None:
        row = len(packed.seconds)
        if series.error:
            packed.errors[row] = self._failures.setdefault(series.error, series.error)
            packed.seconds.append(math.nan)
            return
        seconds = _median(series.seconds)
        packed.seconds.append(seconds if seconds and seconds > 0 else math.nan)
        # The fields are read directly: making a `Measure` for each of a million values is slow.
        for spec in series.metrics:
            if (value := _median(series.values.get(spec.name, []))) is not None:
                key = spec.name, spec.unit, spec.higher_is_better
                if (column := packed.metrics.get(key)) is None:
                    column = packed.metrics[key] = MetricColumn(spec.measure)
                column.rows.append(row)
                column.values.append(value)


def _median(values: list[float]) -> float | None:
    """Return `finite_median`, with a short cut for the usual case: it runs a million times."""
    if not values or not math.isfinite(sum(values)):
        return finite_median(values)
    ordered = sorted(values)
    return ordered[len(values) // 2] / 2 + ordered[(len(values) - 1) // 2] / 2


# Reruns within hours share the machine's state, so they count once. Nightly runs each count.
_SECONDS_IN_ONE_POINT = 12 * 3600

Setups = NDArray[np.int32]
"""For each point, a number that stands for its fingerprint and source."""


def plain_timelines(store_runs: PackedRuns, order: Order) -> Iterator[tuple[Timeline, Setups]]:
    """Yield each timeline, with no levels yet, and the set-up of each of its points."""
    run_positions = np.array([order.positions.get(one, -1) for one in store_runs.commits], np.int32)
    run_times, commits = np.array(store_runs.times), np.array(order.commits, dtype=object)
    known_setups = list(store_runs.setups)
    for packed in store_runs.series:
        runs = np.asarray(packed.runs)
        points = _Points(run_positions[runs], run_times[runs], np.asarray(packed.setups, np.int32))
        errors = {point: packed.errors[row] for point, row in points.failed(list(packed.errors))}
        breaks = list(_breaks(points.setups, list(errors), known_setups))
        its_commits = commits[points.positions]
        for measure, column in _columns(packed):
            values = points.medians(column)
            # A case that only ever failed still gets one timeline, to show its errors.
            if np.isfinite(values).any() or (errors and measure == WALL_TIME):
                timeline = Timeline(
                    case=packed.case,
                    backend=packed.backend,
                    runner=packed.runner,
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
    """Groups the runs of one series into points."""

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
        """Return the points with no run that passed, each with its first row."""
        passed = self._point_of[~np.isin(self._rows, failed_rows)]
        points = np.flatnonzero(np.bincount(passed, minlength=len(self._starts)) == 0)
        return list(zip(points.tolist(), self._rows[self._starts[points]].tolist(), strict=True))


def _columns(packed: SeriesRuns) -> Iterator[tuple[Measure, Floats]]:
    yield WALL_TIME, np.asarray(packed.seconds)
    for key in sorted(packed.metrics):
        column, values = packed.metrics[key], np.full(len(packed.seconds), np.nan)
        values[np.asarray(column.rows)] = column.values
        yield column.measure, values


def _breaks(setups: Setups, failed: Sequence[int], known: Sequence[Setup]) -> Iterator[Break]:
    """Yield where the fingerprint or the source changed. Failed runs may have no fingerprint."""
    measured = np.flatnonzero(~np.isin(np.arange(len(setups)), failed))
    described: dict[tuple[Setup, Setup], str | None] = {}
    for at in np.flatnonzero(np.diff(setups[measured])):
        index = int(measured[at + 1])
        old, new = known[setups[measured[at]]], known[setups[index]]
        if old.tool != new.tool:  # Two tools describe neither machines nor sources alike.
            yield Break(index, "fingerprint", f"the tool from {old.tool} to {new.tool}")
            continue
        if (old, new) not in described:
            described[old, new] = fingerprint_change(dict(old.fingerprint), dict(new.fingerprint))
        if description := described[old, new]:
            yield Break(index, "fingerprint", description)
        if old.source_hash != new.source_hash:
            yield Break(index, "benchmark", "the benchmark was edited")
