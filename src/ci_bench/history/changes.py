"""The levels and changes of a timeline, and what is to blame for each change."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ci_bench.history.change_points.noise import evened_out
from ci_bench.history.change_points.segments import SHORTEST_LEVEL, Place
from ci_bench.history.change_points.shifts import Shift, find_shifts
from ci_bench.history.points import Setups
from ci_bench.history.timeline import Break, Change, Level, Timeline
from ci_bench.model.measures import FootprintThresholds, smallest_change


def analyse(plain: Timeline, setups: Setups, threshold: float) -> tuple[Timeline, list[Change]]:
    if not np.isfinite(plain.values).any():
        return plain, []
    analysis = _Analysis(plain, setups, threshold)
    return analysis.timeline, list(map(analysis.change, analysis.shifts))


class _Analysis:
    """Shifts and plateaus count only the points that have a value; `_points` translates."""

    def __init__(self, plain: Timeline, setups: Setups, threshold: float) -> None:
        self._points = np.flatnonzero(np.isfinite(plain.values))
        self._values, self._setups = plain.values[self._points], setups[self._points]
        evened = evened_out(self._values, self._setups)
        self._plateaus, self.shifts = find_shifts(evened, threshold)
        edges = [0, *(int(self._points[one.start]) for one in self._plateaus[1:]), len(setups)]
        levels = [
            Level(edges[at], edges[at + 1], one.value, one.low, one.high)
            for at, one in enumerate(self._plateaus)
        ]
        self.timeline = replace(plain, levels=levels)
        self._break_places = np.searchsorted(self._points, [one.index for one in plain.breaks])

    def change(self, shift: Shift) -> Change:
        change = self._blamed_on_commit(shift)
        breaks = [found for cut in shift.cuts if (found := self._breaks_at(cut))]
        # Over many commits something is always upgraded, so one break does not excuse a drift.
        if 2 * len(breaks) > len(shift.cuts):
            explanation = "; ".join(one.description for one in breaks[-1])
            change = replace(change, cause=breaks[-1][0].cause, explanation=explanation)
            if shift.is_drift:
                return change
            at = int(np.searchsorted(self._points, breaks[0][0].index))
            last, first = self._points[at - 1 : at + 1].tolist()
            return replace(change, index=first, last_before=last, first_after=first)
        previous = change.last_before if shift.is_drift else self._points[shift.index - 1]
        if self.timeline.commits[previous] == change.commit:
            explanation = "the same commit was measured at both levels"
            return replace(change, cause="environment", explanation=explanation)
        return change

    def _blamed_on_commit(self, shift: Shift) -> Change:
        places = self._points[[shift.index, shift.last_before, shift.first_after]].tolist()
        middle, rose = shift.before / 2 + shift.after / 2, shift.after > shift.before
        later = (one for one in self._plateaus if one.start > shift.cuts[-1].index)
        return Change(
            timeline=self.timeline,
            kind="drift" if shift.is_drift else "step",
            index=places[0],
            last_before=places[1],
            first_after=places[2],
            before=shift.before,
            after=shift.after,
            undone=any((one.value < middle) == rose for one in later),
        )

    def _breaks_at(self, cut: Place) -> Sequence[Break]:
        """Those of the nearest point where the cut may lie."""
        places = self._break_places
        near = places[(places >= cut.earliest) & (places <= cut.latest)]
        if not len(near) or self._shows_within_one_setup(cut):
            return []
        nearest = near[np.abs(near - cut.index).argmin()]
        return [self.timeline.breaks[at] for at in np.flatnonzero(places == nearest)]

    def _shows_within_one_setup(self, cut: Place) -> bool:
        """Then a switch between machines that take turns is a coincidence."""
        at = [one.start for one in self._plateaus].index(cut.index)
        left, right = self._plateaus[at - 1 : at + 1]
        rise = right.value - left.value
        sides = slice(left.start, cut.earliest), slice(cut.latest, right.stop)
        for setup in np.intersect1d(self._setups[sides[0]], self._setups[sides[1]]):
            old, new = (self._values[side][self._setups[side] == setup] for side in sides)
            own = np.median(new) - np.median(old)
            enough = min(len(old), len(new)) >= SHORTEST_LEVEL
            if enough and own * np.sign(rise) > abs(rise) / 2:
                return True
        return False


def analyse_with_footprints(
    timelines: Iterable[tuple[Timeline, Setups]], threshold: float, footprint: FootprintThresholds
) -> Iterator[tuple[Timeline, list[Change]]]:
    """The time of each case comes before its metrics."""
    of_times: dict[tuple[str, str, str], list[Change]] = {}
    for plain, setups in timelines:
        spec, series = plain.metric, (plain.case.id, plain.backend, plain.runner)
        if spec is None or spec.footprint is None:
            timeline, changes = analyse(plain, setups, plain.case.threshold or threshold)
            if spec is None:
                of_times[series] = changes
            yield timeline, changes
            continue
        low, middle, high = np.nanquantile(plain.values, [0, 0.5, 1]).tolist()
        if high - low < smallest_change(spec):  # As for most cases, which saves the search.
            yield replace(plain, levels=[Level(0, len(setups), middle, low, high)]), []
            continue
        timeline, changes = analyse(plain, setups, footprint.of(spec))
        steady = of_times.get(series, []) if spec.footprint == "first-call" else []
        yield timeline, [one for one in changes if _own_part(one, steady) >= smallest_change(spec)]


def _own_part(change: Change, of_time: list[Change]) -> float:
    """What every call gained or lost, the first did too. That is told once, as the time."""
    step = change.after - change.before
    steady = sum(
        one.after - one.before
        for one in of_time
        if one.last_before < change.first_after and change.last_before < one.first_after
    )
    return 0.0 if steady / step > 0.5 else abs(step - steady)
