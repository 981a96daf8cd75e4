"""The lasting steps and the slow drifts of a series."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from ci_bench.history.change_points.noise import Floats
from ci_bench.history.change_points.segments import SHORTEST_LEVEL, Place, Segment, Segmentation

_ENDS_TRIED = 100


@dataclass(frozen=True)
class Ramp:
    start: int
    """The last point at `before`."""
    end: int
    """The first point at `after`."""
    before: float
    after: float
    squared_error: float


def fit_ramp(values: Floats, shortest: int) -> Ramp:
    """Fit by least squares. The slope spans at least `shortest` points, or all that there are."""
    count, centred = len(values), values - values.mean()
    tried = np.unique(np.linspace(0, count - 1, _ENDS_TRIED).round().astype(int))
    firsts, seconds = np.nonzero(tried[None, :] - tried[:, None] >= min(shortest, count - 1))
    starts, ends = tried[firsts], tried[seconds]
    # Regress on a shape that rises from 0 to 1. Running sums give every fit at once.
    span, rest = ends - starts, count - 1 - ends
    sums, moments = np.cumsum(centred), np.cumsum(centred * np.arange(count))
    on_slope = (moments[ends] - moments[starts] - starts * (sums[ends] - sums[starts])) / span
    covariance = on_slope - sums[ends]
    total = (span + 1) / 2 + rest
    variance = (span + 1) * (2 * span + 1) / (6 * span) + rest - total**2 / count
    explained = covariance**2 / variance
    best = explained.argmax()
    rise = float(covariance[best] / variance[best])
    before = float(values.mean() - rise * total[best] / count)
    error = float(centred @ centred - explained[best])
    return Ramp(int(starts[best]), int(ends[best]), before, before + rise, error)


_BAND_DEVIATIONS = 2.0
_SHORTEST_DRIFT = 10
# In variances: what a fit must gain for each further cut, and a ramp over a single step.
_PRICE_OF_A_CUT = 10.0
_PRICE_OF_A_SLOPE = 4.0
# Below these, in deviations, a long series shows little but its machine's own variation.
_LEAST_STEP = 1.0
_LEAST_DRIFT = 2.0
_SUDDEN_LEAP = 4.0
_SUDDEN_SHARE = 0.7


@dataclass(frozen=True)
class Plateau:
    start: int
    stop: int
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Shift:
    is_drift: bool
    index: int
    """The first point at `after`."""
    last_before: int
    first_after: int
    """Between these two, a point may belong to either side."""
    before: float
    after: float
    cuts: Sequence[Place]
    """The cuts that make it up. A step has only one."""


def find_shifts(values: Floats, threshold: float) -> tuple[list[Plateau], list[Shift]]:
    """Find the levels of one or more finite values, and the moves above a relative `threshold`."""
    series, restore = _relative(values)
    found = Segmentation(series)
    plateaus = [_plateau(one, restore) for one in found.segments]
    return plateaus, list(_ShiftFinder(found, restore, threshold).shifts())


def _relative(values: Floats) -> tuple[Floats, Callable[[float], float]]:
    """Put values, even zero or negative, on a scale where 0.01 is about 1%, with a way back."""
    if values.min() > 0:
        return np.log(values), lambda log: math.exp(min(log, 700))
    typical = float(np.median(np.abs(values[values != 0]))) if values.any() else 1.0
    return np.arcsinh(values / typical), lambda one: typical * math.sinh(max(-700, min(one, 700)))


def _plateau(segment: Segment, restore: Callable[[float], float]) -> Plateau:
    reach = _BAND_DEVIATIONS * segment.deviation
    middle, low, high = (restore(segment.median + offset) for offset in (0, -reach, reach))
    return Plateau(segment.start, segment.stop, middle, low, high)


class _ShiftFinder:
    """Tells steps from drifts. Cut `n` lies between the segments `n` and `n + 1`."""

    def __init__(
        self, found: Segmentation, restore: Callable[[float], float], threshold: float
    ) -> None:
        self._found, self._segments = found, found.segments
        self._restore, self._least = restore, math.log1p(threshold)
        self._rises = [right.median - left.median for left, right in pairwise(found.segments)]

    def shifts(self) -> Iterator[Shift]:
        for _, one_way in groupby(range(len(self._rises)), lambda cut: self._rises[cut] > 0):
            cuts = list(one_way)
            gradual = self._gradual(cuts)
            steps = {cut for cut in cuts if cut not in gradual and self._is_large(cut)}
            for are_steps, neighbours in groupby(cuts, steps.__contains__):
                alike = list(neighbours)
                if are_steps:
                    yield from map(self._step, alike)
                # Steps that are too small alone add up to a drift as well.
                elif (len(alike) > 1 or alike[0] in gradual) and (drift := self._drift(alike)):
                    yield drift

    def _gradual(self, cuts: list[int]) -> set[int]:
        """Return the cuts that only approximate a slope."""
        gradual: set[int] = set()
        waiting = [list(part) for sudden, part in groupby(cuts, self._is_sudden) if not sudden]
        while waiting:
            part = waiting.pop()
            if self._is_slope(part):
                gradual.update(part)
            elif len(part) > 1:
                at = part.index(max(part, key=lambda cut: abs(self._rises[cut])))
                waiting += filter(None, (part[:at], [part[at]], part[at + 1 :]))
        return gradual

    def _is_sudden(self, cut: int) -> bool:
        """Say whether most of the move happens at once, whatever the series does further away."""
        at, series, few = self._segments[cut].stop, self._found.series, SHORTEST_LEVEL
        near = series[max(at - _SHORTEST_DRIFT, 0) : at + _SHORTEST_DRIFT]
        leap = np.median(series[at : at + few]) - np.median(series[at - few : at])
        leap -= np.median(near[few:] - near[:-few])  # What a slope here would give.
        rise = self._rises[cut]
        stands_out = abs(leap) > _SUDDEN_LEAP * self._found.noise.deviations[at]
        return bool(stands_out and leap * rise > _SUDDEN_SHARE * rise**2)

    def _is_slope(self, cuts: list[int]) -> bool:
        segments = self._around(cuts)
        if sum(map(len, segments)) <= _SHORTEST_DRIFT:
            return False
        stairs = sum(len(one) * float(self._found.pulled_in(one).var()) for one in segments)
        price = _PRICE_OF_A_CUT * (len(cuts) - 1) - _PRICE_OF_A_SLOPE
        return self._ramp(cuts).squared_error < stairs + price * self._deviation(cuts) ** 2

    def _is_large(self, cut: int) -> bool:
        return abs(self._rises[cut]) > max(self._least, _LEAST_STEP * self._deviation([cut]))

    def _step(self, cut: int) -> Shift:
        place = self._place(cut)
        before, after = (self._restore(one.median) for one in self._around([cut]))
        return Shift(False, place.index, place.earliest - 1, place.latest, before, after, [place])

    def _drift(self, cuts: list[int]) -> Shift | None:
        ramp, offset = self._ramp(cuts), self._segments[cuts[0]].start
        if abs(ramp.after - ramp.before) <= max(self._least, _LEAST_DRIFT * self._deviation(cuts)):
            return None
        start, end = offset + ramp.start, offset + ramp.end
        before, after = self._restore(ramp.before), self._restore(ramp.after)
        return Shift(True, end, start, end, before, after, list(map(self._place, cuts)))

    def _place(self, cut: int) -> Place:
        left, right = self._around([cut])
        place, index = self._found.place(left, right), right.start
        return Place(index, min(index, place.earliest), max(index, place.latest))

    def _ramp(self, cuts: list[int]) -> Ramp:
        values = np.concatenate([self._found.pulled_in(one) for one in self._around(cuts)])
        return fit_ramp(values, _SHORTEST_DRIFT)

    def _deviation(self, cuts: list[int]) -> float:
        segments = self._around(cuts)
        squares = sum(len(one) * one.deviation**2 for one in segments)
        return math.sqrt(squares / sum(map(len, segments)))

    def _around(self, cuts: list[int]) -> list[Segment]:
        return self._segments[cuts[0] : cuts[-1] + 2]
