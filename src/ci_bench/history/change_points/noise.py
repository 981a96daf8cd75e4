"""How much a series scatters, apart from its steps, its spikes and machines that take turns."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import median
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SPIKE_DEVIATIONS = 2.5
LONGEST_SPIKE = 4
_MAD_TO_DEVIATION = 1.4826
# Identical values show a coarse clock or an exact count, and any step would be infinitely sure.
_LEAST_NOISE = 0.001
_NOISE_WINDOW = 61
_MEMORY_LAG = 5
_MOST_CORRELATION = 0.9


@dataclass(frozen=True)
class Noise:
    deviations: Floats
    """The standard deviation around each point."""
    departures: Floats
    """How far each point lies from the median around it. They show how heavy the tails are."""
    correlation: float
    """That of neighbouring points. A machine that is busy for one run often is for the next."""

    @classmethod
    def of(cls, series: Floats) -> "Noise":
        jumps = np.abs(np.diff(series))
        if len(jumps) > _NOISE_WINDOW:
            typical = _medians(np.append(jumps, jumps[-1]), _NOISE_WINDOW, "reflect")
        else:
            typical = np.full(len(series), np.median(jumps) if len(jumps) else 0.0)
        correlation = _correlation(series)
        deviations = _MAD_TO_DEVIATION * typical / math.sqrt(2 * (1 - correlation))
        departures = series - _running_median(series)
        return cls(np.maximum(deviations, _LEAST_NOISE), departures, correlation)

    def variance_of_mean(self, deviation: float, count: int) -> float:
        inflation = (1 + self.correlation) / (1 - self.correlation)
        return deviation**2 * min(1.0, inflation / count)


def robust_deviation(values: Floats) -> float:
    return _MAD_TO_DEVIATION * float(np.median(np.abs(values - np.median(values))))


def without_spikes(series: Floats, noise: Noise) -> Floats:
    """Pull spikes towards a running median, which keeps the edge of a step. Needs 5 points."""
    middle = _running_median(series)
    # At either end nothing shows that a departure is over, so three points make a level.
    short = _medians(series, 5, "edge")
    middle[:4], middle[-4:] = short[[2, 2, 2, 3]], short[[-4, -3, -3, -3]]
    reach = SPIKE_DEVIATIONS * noise.deviations
    return np.clip(series, middle - reach, middle + reach)


def _running_median(series: Floats) -> Floats:
    """Return a median from which spikes vanish, and in which whatever lasts longer stays."""
    return _medians(series, 2 * LONGEST_SPIKE + 1, "edge")


def _medians(series: Floats, width: int, ends: Literal["edge", "reflect"]) -> Floats:
    """Return the median of the `width` points around each point. The width is odd."""
    middle = width // 2
    windows = sliding_window_view(np.pad(series, middle, mode=ends), width)
    return np.partition(windows, middle)[:, middle].copy()


def _correlation(series: Floats) -> float:
    """Estimate it from how much less neighbours differ than points that lie further apart."""
    if len(series) < 4 * _MEMORY_LAG:
        return 0.0
    near, far = (series[lag:] - series[:-lag] for lag in (1, _MEMORY_LAG))
    # A step would look like memory, so pairs with a leap between them do not count.
    leaps = ~_is_usual(near)
    far = far[np.convolve(leaps, np.ones(_MEMORY_LAG), "valid") == 0]
    if len(far) < 2 * _MEMORY_LAG:
        return 0.0
    near_variance, far_variance = (
        max(float(one[_is_usual(one)].var()), _LEAST_NOISE**2) for one in (near, far)
    )
    by_chance = 1 / math.sqrt(len(far))
    return min(max(1 - near_variance / far_variance - by_chance, 0.0), _MOST_CORRELATION)


def _is_usual(differences: Floats) -> NDArray[np.bool_]:
    reach = 3 * max(robust_deviation(differences), _LEAST_NOISE)
    return np.less_equal(np.abs(differences - np.median(differences)), reach)


_FEWEST_SWITCHES = 6


def evened_out(values: Floats, setups: NDArray[np.int32]) -> Floats:
    """Scale the values of set-ups that take turns to what the commonest would have measured."""
    if values.min() <= 0:
        return values
    ratios: dict[int, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for at in np.flatnonzero(setups[1:] != setups[:-1]):
        old, new = int(setups[at]), int(setups[at + 1])
        ratios[old][new].append(values[at + 1] / values[at])
        ratios[new][old].append(values[at] / values[at + 1])
    factors: dict[int, float] = {}
    labels = setups.tolist()
    for commonest, _ in Counter(labels).most_common():
        if commonest in factors:
            continue
        factors[commonest], reached = 1.0, [commonest]
        for setup in reached:
            for other, seen in ratios[setup].items():
                if other not in factors and len(seen) >= _FEWEST_SWITCHES:
                    factors[other] = factors[setup] * median(seen)
                    reached.append(other)
    return values / np.array([factors[setup] for setup in labels], np.float64)
