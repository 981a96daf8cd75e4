"""Estimating a ratio and its uncertainty from pairs of processes.

The pair is the unit of evidence, not the sample: a process keeps its own bias for life.
"""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_LARGEST_LOG = 50.0


@dataclass(frozen=True)
class Estimate:
    """The logarithm of a ratio, with a standard error that follows Student's t."""

    log_ratio: float
    standard_error: float
    degrees_of_freedom: float

    @property
    def ratio(self) -> float:
        return _bounded_exp(self.log_ratio)

    def interval(self, alpha: float = 0.05) -> tuple[float, float]:
        """The ratio lies outside it, on either side, with probability `alpha`."""
        from scipy.special import stdtrit  # Half a second, which most commands never need.

        margin = -float(stdtrit(self.degrees_of_freedom, alpha / 2)) * self.standard_error
        return _bounded_exp(self.log_ratio - margin), _bounded_exp(self.log_ratio + margin)

    def inverted(self) -> "Estimate":
        return Estimate(-self.log_ratio, self.standard_error, self.degrees_of_freedom)


def _bounded_exp(logarithm: float) -> float:
    # A corrected interval on one degree of freedom can overflow a float.
    return math.exp(max(-_LARGEST_LOG, min(_LARGEST_LOG, logarithm)))


Rounds = Sequence[tuple[float, float]]
"""Of one pair: base's sample and head's, round by round. Never empty."""

SMALLEST_SPREAD = 0.002
"""A few pairs can agree by luck, or because a clock or a metric is coarse."""
_TRIMMED_SHARE = 0.15
_LUMP = 1.15


def usable_rounds(base: Iterable[float], head: Iterable[float]) -> list[tuple[float, float]]:
    rounds = zip(base, head, strict=False)
    return [(old, new) for old, new in rounds if 0 < old < math.inf and 0 < new < math.inf]


def typical_log_ratio(rounds: Rounds) -> float:
    """The median round, which ignores whatever interrupted a few of them."""
    return statistics.median(math.log(head) - math.log(base) for base, head in rounds)


def total_log_ratio(rounds: Rounds) -> float:
    """All rounds together, which shows a stall on a few of them."""
    return math.log(sum(head for _, head in rounds) / sum(base for base, _ in rounds))


def outlier_rounds(rounds: Rounds) -> list[float]:
    """What each unusually slow round adds, as a share of the total: base's negative, head's not."""
    typical = math.exp(typical_log_ratio(rounds))
    level = [(base * typical, head) for base, head in rounds]
    usual = sum(map(min, level))
    return [(head - base) / usual for base, head in level if not 1 / _LUMP < head / base < _LUMP]


def one_sidedness(sizes: Sequence[float]) -> float:
    """In standard deviations: how far outlier_rounds are from choosing their side by chance."""
    return abs(sum(sizes)) / math.hypot(*sizes) if sizes else 0.0


def combine(log_ratios: Sequence[float]) -> Estimate:
    """A trimmed mean with Yuen's standard error, so that one odd process decides nothing.

    Needs two pairs or more.
    """
    count = len(log_ratios)
    cut = int(count * _TRIMMED_SHARE)
    kept = sorted(log_ratios)[cut : count - cut]
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    centre = statistics.fmean(winsorised)
    squares = max(sum((one - centre) ** 2 for one in winsorised), (count - 1) * SMALLEST_SPREAD**2)
    error = math.sqrt(squares / (len(kept) * (len(kept) - 1)))
    return Estimate(statistics.fmean(kept), error, len(kept) - 1)
