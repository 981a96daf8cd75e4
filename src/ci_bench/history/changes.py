"""Finding the changes in timelines, blaming each on a cause, and grouping those alike."""

import hashlib
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ci_bench.history.change_points.noise import evened_out
from ci_bench.history.change_points.segments import SHORTEST_LEVEL, Place
from ci_bench.history.change_points.shifts import Shift, find_shifts
from ci_bench.history.points import Setups
from ci_bench.history.timeline import Break, Change, ChangeGroup, History, Level, Timeline
from ci_bench.judge.rule import Policy
from ci_bench.judge.verdicts import history_threshold
from ci_bench.model.measures import Measure


def find_changes(
    timelines: Iterable[tuple[Timeline, Setups]], policy: Policy
) -> Iterator[tuple[Timeline, list[Change]]]:
    """Yield each timeline with its levels filled in, and its changes.

    A measure must come after the one that it includes, as the first call does after wall time.
    """
    found: dict[tuple[str, str, str, Measure | None], list[Change]] = {}
    for plain, setups in timelines:
        measure, series = plain.measure, (plain.case.id, plain.backend, plain.runner)
        floor = measure.rule.floor
        if not np.isfinite(plain.values).any():
            yield plain, []
            continue
        if floor:
            low, middle, high = np.nanquantile(plain.values, [0, 0.5, 1]).tolist()
            if high - low < floor:  # This holds for most cases, and saves the search.
                yield replace(plain, levels=[Level(0, len(setups), middle, low, high)]), []
                continue
        analysis = _Analysis(plain, setups, history_threshold(measure, plain.case, policy))
        changes = [analysis.change(shift) for shift in analysis.shifts]
        if floor:
            included = found.get((*series, measure.rule.includes), [])
            changes = [change for change in changes if _own_part(change, included) >= floor]
        found[(*series, measure)] = changes
        yield analysis.timeline, changes


def _own_part(change: Change, included: list[Change]) -> float:
    """Return the size of a change, less what the measure that it includes did meanwhile."""
    step = change.after - change.before
    steady = sum(
        other.after - other.before
        for other in included
        if other.last_before < change.first_after and change.last_before < other.first_after
    )
    return 0.0 if steady / step > 0.5 else abs(step - steady)


class _Analysis:
    """The levels and changes of one timeline.

    Shifts and plateaus count only the points that have a value. `_points` maps their indexes to
    the timeline's.
    """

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
        # Over many commits something is always upgraded, so one break does not explain a drift.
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
        """Return the breaks at the nearest point where the cut may lie."""
        places = self._break_places
        near = places[(places >= cut.earliest) & (places <= cut.latest)]
        if not len(near) or self._shows_within_one_setup(cut):
            return []
        nearest = near[np.abs(near - cut.index).argmin()]
        return [self.timeline.breaks[at] for at in np.flatnonzero(places == nearest)]

    def _shows_within_one_setup(self, cut: Place) -> bool:
        """Say whether one set-up alone shows the step, which clears the switch of machines."""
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


def group_changes(changes: Iterable[Change]) -> list[ChangeGroup]:
    """Gather the changes that one commit or upgrade made. The newest group comes first."""
    alike: dict[tuple[str, str, str], list[Change]] = defaultdict(list)
    for change in changes:
        alike[change.kind, change.cause, change.explanation].append(change)
    gathered = [
        members
        for (kind, _, _), found in alike.items()
        for members in (_steps_together if kind == "step" else _drifts_together)(found)
    ]
    gathered.sort(key=lambda members: (_position(members[0]), members[0].time))
    groups, uses = [], Counter[str]()
    for members in gathered:
        key = _key(members)
        uses[key] += 1
        groups.append(_group(members, key if uses[key] == 1 else f"{key}-{uses[key]}"))
    return groups[::-1]


def _steps_together(steps: Sequence[Change]) -> Iterable[list[Change]]:
    """Group steps around the sharpest ones. A blurred step joins the nearest in its range."""
    groups: dict[int, list[Change]] = {}
    led: list[int] = []
    for step in sorted(steps, key=lambda step: (len(_span(step)), -step.size)):
        own, span = _position(step), _span(step)
        at = bisect_left(led, own)
        near = [one for one in led[max(at - 1, 0) : at + 1] if one in span or one == own]
        if near:
            groups[min(near, key=lambda one: abs(one - own))].append(step)
        else:
            groups[own] = [step]
            insort(led, own)
    return groups.values()


def _drifts_together(drifts: Sequence[Change]) -> Iterator[list[Change]]:
    """Group drifts around the longest ones. A drift joins one if it covers over half of it."""
    waiting = sorted(drifts, key=lambda drift: (-len(_span(drift)), -drift.size))
    spans = np.array([(_span(drift).start, _span(drift).stop) for drift in waiting])
    free = np.ones(len(waiting), bool)
    for at, (start, stop) in enumerate(spans):
        if free[at]:
            shared = np.minimum(spans[:, 1], stop) - np.maximum(spans[:, 0], start)
            joining = free & ((2 * shared > stop - start) | (spans == spans[at]).all(axis=1))
            free &= ~joining
            yield [waiting[one] for one in np.flatnonzero(joining)]


def _group(members: Sequence[Change], key: str) -> ChangeGroup:
    leader = members[0]
    return ChangeGroup(
        key=key,
        kind=leader.kind,
        commit=leader.commit,
        time=leader.time,
        cause=leader.cause,
        explanation=leader.explanation,
        changes=sorted(members, key=lambda change: (not change.is_regression, -change.size)),
    )


def _key(members: Sequence[Change]) -> str:
    leader = members[0]
    if leader.kind == "step":
        subject = _commit_of_largest_jump(leader)
    else:
        # Both ends of a drift move as runs come in, so it goes by what drifts.
        timelines = (change.timeline for change in members)
        subject = min(f"{one.case.id} {one.backend} {one.runner}" for one in timelines)
    name = f"{leader.cause} {leader.explanation} {subject}".encode(errors="replace")
    return f"{leader.kind}-{hashlib.sha256(name).hexdigest()[:12]}"


def _commit_of_largest_jump(step: Change) -> str:
    """Name a step by its largest jump, which later runs leave alone, unlike its estimate."""
    values = step.timeline.values[step.last_before : step.first_after + 1]
    measured = np.flatnonzero(np.isfinite(values))
    jumps = np.diff(values[measured]) * np.sign(step.after - step.before)
    return str(step.timeline.commits[step.last_before + measured[jumps.argmax() + 1]])


def _position(change: Change) -> int:
    return int(change.timeline.positions[change.index])


def _span(change: Change) -> range:
    """Return the positions of the commits that may have made the change."""
    positions = change.timeline.positions
    return range(positions[change.last_before] + 1, positions[change.first_after] + 1)


_CONFIRMING_POINTS = 5
_RECENT_POINTS = 50
_RECENT_SECONDS = 14 * 86400


def recent_regressions(history: History) -> list[ChangeGroup]:
    """Return the regressions that a maintainer can still act on, in groups, newest first."""
    newest = max((timeline.times.max() for timeline in history.timelines), default=0.0)
    since = newest - _RECENT_SECONDS
    groups = (
        replace(group, changes=[one for one in group.regressions if _is_news(one, since)])
        for group in history.groups
        if group.cause == "commit"
    )
    return [group for group in groups if group.changes]


def _is_news(change: Change, since: float) -> bool:
    timeline = change.timeline
    measured = np.flatnonzero(np.isfinite(timeline.values))
    points = np.count_nonzero(measured >= change.index)
    still_measured = timeline.times[measured].max() >= since
    confirmed = change.kind == "drift" or points >= _CONFIRMING_POINTS
    recent = points <= _RECENT_POINTS or timeline.times[change.index] >= since
    return bool(still_measured and confirmed and recent and not change.undone)
