"""How far a new run may lie from earlier ones by chance.

Values are positive, and come newest first. Noise is the standard deviation of a logarithm.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean, median, quantiles

from ci_bench.judge.rule import Estimate

RUNS_FOR_OWN_NOISE = 5
_RUNS_FOR_LEVEL = 5
# Identical values show a coarse clock, or luck, and never that the next run must match them.
_LEAST_NOISE = 0.003
_MAD_TO_DEVIATION = 1.4826
_CLIP_DEVIATIONS = 3.0
# The noise of the other cases counts as this many more runs of a case's own.
_BORROWED_RUNS = 3
_CASES_FOR_TYPICAL_NOISE = 5
_DEPARTURE_DEVIATIONS = 2.0
_BENCHMARKS_FOR_COMMON_SHIFT = 5
_LARGEST_COMMON_SHIFT = math.log(1.5)
_NOISES_IN_A_SWING = 7
_NOISES_IN_A_GAIN = 10


@dataclass(frozen=True)
class Band:
    """Where the next run is expected."""

    level: float
    """The median of the newest few runs."""
    newest: float
    runs: int
    noise: float
    degrees_of_freedom: float

    def moderated(self, typical_noise: float) -> "Band":
        """Widen the noise towards that of other cases, since a few runs can agree by luck."""
        freedom = self.degrees_of_freedom + _BORROWED_RUNS
        squares = self.degrees_of_freedom * self.noise**2 + _BORROWED_RUNS * typical_noise**2
        noise = max(self.noise, math.sqrt(squares / freedom))
        return replace(self, noise=noise, degrees_of_freedom=freedom)

    def against_level(self, value: float) -> Estimate:
        used = min(self.runs, _RUNS_FOR_LEVEL)
        variance_of_median = (math.pi / 2 if used > 2 else 1) / used
        return self._estimate(value, self.level, variance_of_median)

    def against_newest(self, value: float) -> Estimate:
        """Compare with the newest run, which may be luck, or the first at a new level."""
        departs = abs(_log_ratio(self.newest, self.level)) > _DEPARTURE_DEVIATIONS * self.noise
        if departs:
            return self._estimate(value, self.newest, 1)
        usual = self.against_level(value)
        return Estimate(
            _log_ratio(value, self.newest), usual.standard_error, usual.degrees_of_freedom
        )

    def _estimate(self, value: float, reference: float, its_variance: float) -> Estimate:
        error = self.noise * math.sqrt(1 + its_variance)
        return Estimate(_log_ratio(value, reference), error, self.degrees_of_freedom)


def recent_level(past: Sequence[float]) -> float:
    return median(past[:_RUNS_FOR_LEVEL])


def measured_band(past: Sequence[float]) -> Band:
    """Estimate the noise from successive differences, in which a lasting step shows only once."""
    jumps = [abs(_log_ratio(newer, older)) for newer, older in pairwise(past)]
    limit = _CLIP_DEVIATIONS * _MAD_TO_DEVIATION * median(jumps)
    noise = math.sqrt(fmean(min(jump, limit) ** 2 for jump in jumps) / 2)
    return _band(past, noise, len(jumps))


def typical_noise(noises: Sequence[float]) -> float | None:
    return median(noises) if len(noises) >= _CASES_FOR_TYPICAL_NOISE else None


def assumed_band(
    past: Sequence[float], workers: Sequence[Sequence[float]], assumed_noise: float
) -> Band:
    """Build a band from the assumed noise, where there are too few runs to measure it.

    `workers` holds, for head and for each past run, the medians of its workers.
    """
    assumed = math.log1p(assumed_noise) ** 2
    groups = [[math.log(value) for value in group if value > 0] for group in workers]
    groups = [group for group in groups if len(group) > 1]
    if not groups:
        return _band(past, math.sqrt(assumed), math.inf)
    freedom = sum(len(group) - 1 for group in groups)
    between_workers = sum(_sum_of_squares(group) for group in groups) / freedom
    of_a_run = between_workers * fmean(1 / len(group) for group in groups)
    # Welch and Satterthwaite: only the measured share of the variance is uncertain.
    share = of_a_run / (assumed + of_a_run) if of_a_run > 1e-18 else 0
    return _band(past, math.sqrt(assumed + of_a_run), freedom / share**2 if share else math.inf)


def largest_spike(past: Sequence[float], *, upward: bool) -> float:
    """Return the largest log ratio by which one or two runs left the level around them, or 0."""
    logs = [math.log(value) if upward else -math.log(value) for value in past]
    return max(
        [0.0]
        + [
            logs[at] - max(median(logs[max(0, at - 3) : at]), median(logs[at + 1 : at + 4]))
            for at in range(1, len(logs) - 1)
        ]
    )


def machine_swing(assumed_noise: float, *, to_faster: bool) -> float:
    """Return the log ratio by which a busy machine may move a whole run of another tool.

    Such a run is often one process, whose samples agree with each other however slow the machine
    is. At the default noise this is a factor of 1.95. A gain needs 2.6, since doubting one fails
    no change, and a false one can hide a slowdown.
    """
    return math.log1p(assumed_noise) * (_NOISES_IN_A_GAIN if to_faster else _NOISES_IN_A_SWING)


def common_shift(log_ratios: Sequence[float], largest_gain: float = 0.0) -> float:
    """Return the part of unrelated benchmarks' changes that may be the machine's doing.

    `largest_gain` allows the machine to become faster by more than usual.
    """
    if len(log_ratios) < _BENCHMARKS_FOR_COMMON_SHIFT:
        return 0.0
    lower, middle, upper = quantiles(log_ratios, method="inclusive")
    # A machine moves nearly all of them. Where a quarter stayed put, it was the code.
    least = max(lower, 0) if middle > 0 else max(-upper, 0)
    most = max(_LARGEST_COMMON_SHIFT, largest_gain if middle < 0 else 0)
    return math.copysign(min(abs(middle), 2 * least, most), middle)


def _band(past: Sequence[float], noise: float, freedom: float) -> Band:
    return Band(recent_level(past), past[0], len(past), max(noise, _LEAST_NOISE), min(freedom, 1e6))


def _sum_of_squares(values: Sequence[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values)


def _log_ratio(value: float, reference: float) -> float:
    return math.log(value) - math.log(reference)
