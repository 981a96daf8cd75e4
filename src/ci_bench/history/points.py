"""From the runs of a case, in no order, to the points of its timelines."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ci_bench.history.change_points.noise import Floats
from ci_bench.history.order import Order
from ci_bench.history.readings import Readings, Setup, Table
from ci_bench.history.timeline import Break, Timeline
from ci_bench.model.run import MetricSpec
from ci_bench.model.summary import fingerprint_change

# Reruns within hours share the machine's mood, and are one piece of evidence. Nightly runs are not.
_SECONDS_IN_ONE_POINT = 12 * 3600

Setups = NDArray[np.int32]
"""For each point, a number that stands for its fingerprint and source."""


def plain_timelines(readings: Readings, order: Order) -> Iterator[tuple[Timeline, Setups]]:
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
        for metric, column in _columns(table):
            values = points.medians(column)
            if np.isfinite(values).any() or (errors and metric is None):
                timeline = Timeline(
                    case=table.case,
                    backend=table.backend,
                    runner=table.runner,
                    metric=metric,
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


def _columns(table: Table) -> Iterator[tuple[MetricSpec | None, Floats]]:
    yield None, np.asarray(table.seconds)
    for key in sorted(table.metrics):
        column, values = table.metrics[key], np.full(len(table.seconds), np.nan)
        values[np.asarray(column.rows)] = column.values
        yield column.spec, values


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
