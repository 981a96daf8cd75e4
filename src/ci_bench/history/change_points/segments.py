"""Cutting a series where its level changes.

Least squares propose the cuts, generously. They assume independent, normal noise, which
benchmarks do not have, so each cut must then pass tests that allow for tails and correlation.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ci_bench.history.change_points.least_squares import best_stops
from ci_bench.history.change_points.noise import (
    LONGEST_SPIKE,
    SPIKE_DEVIATIONS,
    Floats,
    Noise,
    robust_deviation,
    without_spikes,
)
from ci_bench.judge.distributions import binomial_tail, t_tail

SHORTEST_LEVEL = 3
_FALSE_CUT_RATE = 0.001
"""The chance that a flat series gets any cut."""
# On a flat series the search takes quadratic time, so a long one is searched in pieces.
_PIECE = 500
_PENALTY = 10.0
_REVISIONS = 4
# A segment's deviation is at least that of its surroundings, which are worth this many points.
_BORROWED_POINTS = 15
_TAIL_POINTS = 250
_TAIL_FREEDOM = 4
_PLAUSIBLE_LOG_LIKELIHOOD = 3.0


@dataclass(frozen=True)
class Segment:
    start: int
    stop: int
    median: float
    mean: float
    deviation: float
    """It and `mean` are computed with the spikes pulled in."""

    def __len__(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class Place:
    """Where a segment starts: most likely, at the earliest and at the latest."""

    index: int
    earliest: int
    latest: int


class Segmentation:
    def __init__(self, series: Floats) -> None:
        self.series = series
        self.noise = Noise.of(series)
        self._measured: dict[tuple[int, int], Segment] = {}
        self._tested: dict[tuple[Segment, Segment], float] = {}
        edges = [0, *self._proposed_cuts(), len(series)]
        edges = self._pruned(self._aligned(edges))
        for _ in range(_REVISIONS):
            edges, earlier = self._pruned(self._aligned(self._with_halves(edges))), edges
            if edges == earlier:
                break
        self.segments = [self._segment(*ends) for ends in pairwise(edges)]

    def place(self, left: Segment, right: Segment) -> Place:
        """Locate the cut by Student's likelihood, under which a spike says little for a side."""
        values = self.series[left.start : right.stop]
        scale = math.sqrt(_TAIL_FREEDOM * (left.deviation**2 + right.deviation**2) / 2)
        as_left, as_right = (np.log1p(((values - s.median) / scale) ** 2) for s in (left, right))
        gains = np.cumsum(as_right - as_left) * (_TAIL_FREEDOM + 1) / 2
        gains = gains[SHORTEST_LEVEL - 1 : -SHORTEST_LEVEL]
        plausible = np.flatnonzero(gains >= gains.max() - _PLAUSIBLE_LOG_LIKELIHOOD)
        first = left.start + SHORTEST_LEVEL
        return Place(*(first + int(one) for one in (gains.argmax(), plausible[0], plausible[-1])))

    def pulled_in(self, segment: Segment) -> Floats:
        reach = SPIKE_DEVIATIONS * segment.deviation
        values = self.series[segment.start : segment.stop]
        return np.clip(values, segment.median - reach, segment.median + reach)

    def _proposed_cuts(self) -> list[int]:
        if len(self.series) < 2 * SHORTEST_LEVEL:
            return []
        calm = without_spikes(self.series, self.noise)
        pieces = math.ceil(len(calm) / _PIECE)
        cuts = []
        for start, stop in pairwise(len(calm) * one // pieces for one in range(pieces + 1)):
            deviation = np.quantile(self.noise.deviations[start:stop], 0.25)
            scaled = (calm[start:stop] - np.median(calm[start:stop])) / deviation
            # The last is the end of the piece. It stays, so that pieces are compared too.
            cuts += [start + cut for cut in best_stops(scaled, SHORTEST_LEVEL, _PENALTY)]
        return cuts[:-1]

    def _with_halves(self, edges: list[int]) -> list[int]:
        """Try a cut in each segment. On a slope each cut is weak alone, so pruning may drop all."""
        halves = (
            self._aligned([start, (start + stop) // 2, stop])
            for start, stop in pairwise(edges)
            if stop - start >= 2 * SHORTEST_LEVEL
        )
        return sorted({*edges, *(edge for one in halves for edge in self._pruned(one))})

    def _aligned(self, edges: list[int]) -> list[int]:
        moved = list(edges)
        for at in range(1, len(moved) - 1):
            moved[at] = self.place(*self._sides(moved, at)).index
        return moved

    def _pruned(self, edges: list[int]) -> list[int]:
        """Drop the weakest cut, until chance explains none."""
        kept = list(edges)
        chances = [0.0, *(self._chance(kept, at) for at in range(1, len(kept) - 1))]
        while (weakest := max(chances)) * len(self.series) > _FALSE_CUT_RATE:
            gone = chances.index(weakest)
            del kept[gone], chances[gone]
            for at in range(max(gone - 2, 1), min(gone + 2, len(chances))):
                chances[at] = self._chance(kept, at)
        return kept

    def _chance(self, edges: list[int], at: int) -> float:
        if self._bounds_a_spike(edges, at):
            return 1.0
        short, long = sorted(self._sides(edges, at), key=len)
        if (short, long) not in self._tested:
            chances = self._chance_of_means(short, long), self._chance_of_spikes(short, long)
            self._tested[short, long] = max(chances)
        return self._tested[short, long]

    def _bounds_a_spike(self, edges: list[int], at: int) -> bool:
        """Say whether the cut is the smaller of two opposite moves, a few points apart."""
        return any(
            0 < other < len(edges) - 1
            and abs(edges[other] - edges[at]) <= LONGEST_SPIKE
            and self._rise(edges, at) * self._rise(edges, other) < 0
            and abs(self._rise(edges, at)) <= abs(self._rise(edges, other))
            for other in (at - 1, at + 1)
        )

    def _rise(self, edges: list[int], at: int) -> float:
        left, right = self._sides(edges, at)
        return right.median - left.median

    def _chance_of_means(self, short: Segment, long: Segment) -> float:
        # A few points can agree by luck.
        variance = self.noise.variance_of_mean(max(short.deviation, long.deviation), len(short))
        variance += self.noise.variance_of_mean(long.deviation, len(long))
        distance = abs(short.mean - long.mean) / math.sqrt(variance)
        points = min(len(short) + len(long) + _BORROWED_POINTS, len(self.series))
        return 2 * t_tail(points - 2, float(distance))

    def _chance_of_spikes(self, short: Segment, long: Segment) -> float:
        """Return the chance that `short` is only spikes, such as this series has elsewhere."""
        sign, half = math.copysign(1, short.median - long.median), (short.median - long.median) / 2
        beyond = sign * (self.series[short.start : short.stop] - long.median) > abs(half)
        if len(short) <= LONGEST_SPIKE and not beyond.all():
            return 1.0
        around = np.append(
            self.noise.departures[max(short.start - _TAIL_POINTS, 0) : short.start],
            self.noise.departures[short.stop : short.stop + _TAIL_POINTS],
        )
        # Where spikes are common enough to sway a running median, `long` shows more of them.
        within = self.series[long.start : long.stop] - long.median
        share = max(
            (np.count_nonzero(sign * around > abs(half)) + 0.5) / (len(around) + 1),
            np.count_nonzero(sign * within > abs(half)) / len(long),
        )
        return binomial_tail(int(np.count_nonzero(beyond)), len(short), float(share))

    def _sides(self, edges: list[int], at: int) -> tuple[Segment, Segment]:
        return self._segment(edges[at - 1], edges[at]), self._segment(edges[at], edges[at + 1])

    def _segment(self, start: int, stop: int) -> Segment:
        if (start, stop) not in self._measured:
            values = self.series[start:stop]
            median, usual = float(np.median(values)), self.noise.deviations[start:stop].mean()
            reach = SPIKE_DEVIATIONS * max(usual, robust_deviation(values))
            calm = np.clip(values, median - reach, median + reach)
            deviation = float(max(usual, calm.std()))
            self._measured[start, stop] = Segment(start, stop, median, calm.mean(), deviation)
        return self._measured[start, stop]
