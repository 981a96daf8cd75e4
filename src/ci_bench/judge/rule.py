"""The decision rule: estimating a ratio with its uncertainty, and giving it a verdict.

The pair is the unit of evidence, not the sample: a process keeps its own bias for life.
"""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ci_bench.judge.distributions import t_distance
from ci_bench.model.comparison import MeasureVerdict, Verdict
from ci_bench.model.measures import Clock, FootprintThresholds
from ci_bench.model.run import Case, Measurement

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
        """Return the interval that misses the true ratio, on either side, with chance `alpha`."""
        margin = t_distance(self.degrees_of_freedom, alpha / 2) * self.standard_error
        return _bounded_exp(self.log_ratio - margin), _bounded_exp(self.log_ratio + margin)

    def inverted(self) -> "Estimate":
        return Estimate(-self.log_ratio, self.standard_error, self.degrees_of_freedom)


def _bounded_exp(logarithm: float) -> float:
    # A corrected interval on one degree of freedom can overflow a float.
    return math.exp(max(-_LARGEST_LOG, min(_LARGEST_LOG, logarithm)))


Rounds = Sequence[tuple[float, float]]
"""The samples of one pair, as base's and head's in each round. It is never empty."""

SMALLEST_SPREAD = 0.002
"""The least spread that is assumed. A few pairs can agree by luck, or on a coarse clock."""
_TRIMMED_SHARE = 0.15
_OUTLIER_RATIO = 1.15


def usable_rounds(base: Iterable[float], head: Iterable[float]) -> list[tuple[float, float]]:
    rounds = zip(base, head, strict=False)
    return [(old, new) for old, new in rounds if 0 < old < math.inf and 0 < new < math.inf]


def typical_log_ratio(rounds: Rounds) -> float:
    """Return the median round's log ratio, which ignores whatever interrupted a few rounds."""
    return statistics.median(math.log(head) - math.log(base) for base, head in rounds)


def total_log_ratio(rounds: Rounds) -> float:
    """Return the log ratio of all rounds together, which shows a stall in a few of them."""
    return math.log(sum(head for _, head in rounds) / sum(base for base, _ in rounds))


def outlier_rounds(rounds: Rounds) -> list[float]:
    """Return what each unusually slow round adds, as a share of the total. Base's are negative."""
    typical = math.exp(typical_log_ratio(rounds))
    level = [(base * typical, head) for base, head in rounds]
    usual = sum(map(min, level))
    return [
        (head - base) / usual
        for base, head in level
        if not 1 / _OUTLIER_RATIO < head / base < _OUTLIER_RATIO
    ]


def one_sidedness(sizes: Sequence[float]) -> float:
    """Return by how many standard deviations the outliers favour one side beyond chance."""
    return abs(sum(sizes)) / math.hypot(*sizes) if sizes else 0.0


def trimmed(values: Sequence[float], *, at_least: int = 0) -> list[float]:
    """Sort the values, and drop the most extreme at each end. Some always remain."""
    count = len(values)
    cut = min(max(int(count * _TRIMMED_SHARE), at_least), (count - 1) // 2)
    return sorted(values)[cut : count - cut]


def combine(log_ratios: Sequence[float], *, trim: bool = True) -> Estimate:
    """Estimate one ratio from those of two or more pairs.

    It is a trimmed mean with Yuen's standard error, so that one odd process decides nothing.
    """
    count = len(log_ratios)
    kept = trimmed(log_ratios) if trim else list(log_ratios)
    cut = (count - len(kept)) // 2
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    centre = statistics.fmean(winsorised)
    squares = max(sum((one - centre) ** 2 for one in winsorised), (count - 1) * SMALLEST_SPREAD**2)
    error = math.sqrt(squares / (len(kept) * (len(kept) - 1)))
    return Estimate(statistics.fmean(kept), error, len(kept) - 1)


FALSE_ALARM_RATE = 0.02
"""The chance that a comment reports any slowdown where there is none."""
_SHARE_FOR_SPARED = 0.1
SAME_MARGIN = 1.5
"""`same` rules out a slowdown of this many thresholds."""
COLD_THRESHOLD = 0.15
"""For a cold case that sets none. Its few single calls could never rule out a change of 3%."""


@dataclass(frozen=True)
class Policy:
    threshold: float = 0.02
    assumed_noise: float = 0.10
    """Relative spread from run to run, until a case's history shows its own."""
    runners: int = 1
    """How many runners share the comment, and with it the false alarm rate."""
    footprint: FootprintThresholds = field(default_factory=FootprintThresholds)
    clock: Clock = "both"
    measures_all: bool = False
    """Whether even a case that the change does not reach is measured in full."""

    def threshold_for(self, head: Case, base: Case | None) -> float:
        """Use base's threshold, so that a pull request cannot loosen its own check."""
        deciding = base or head
        least = COLD_THRESHOLD if head.cold and deciding.cold else 0.0
        return deciding.threshold or max(self.threshold, least)

    def spares(self, head: Measurement) -> bool:
        """Tell whether a brief timing can be enough for a case."""
        return head.reached is False and not self.measures_all

    def alpha(
        self, series: Iterable[Measurement], shard: tuple[int, int] | None, *, spared: bool = False
    ) -> float:
        """Return one sampled measure's share of the false alarm rate.

        The spared cases keep a little, for those that are measured in full after all.
        """
        measures = Counter(
            self.spares(one)
            for one in series
            if not (one.error or one.skipped)
            for _ in one.sampled_measures
        )
        share = _SHARE_FOR_SPARED if spared else 1 - _SHARE_FOR_SPARED
        rate = FALSE_ALARM_RATE * (share if measures[not spared] else 1)
        return rate / (max(measures[spared], 1) * (shard[1] if shard else 1) * self.runners)


def decide(
    estimate: Estimate, threshold: float, alpha: float, *, higher_is_better: bool = False
) -> MeasureVerdict:
    """Give an estimate its verdict. The caller adds `value` and `base_value`."""
    cost = estimate.inverted() if higher_is_better else estimate
    low, high = cost.interval(alpha)
    worst = cost.interval()[1]
    verdict: Verdict
    reason = None
    if low > 1 and cost.ratio > 1 + threshold:
        verdict = "slower"
    elif high < 1 and cost.ratio < 1 / (1 + threshold):
        verdict = "faster"
    elif worst < 1 + SAME_MARGIN * threshold:
        verdict = "same"
    else:
        verdict = "unclear"
        harm = (
            f"a drop of up to {1 - 1 / worst:.1%}"
            if higher_is_better
            else f"a slowdown of up to {worst - 1:.1%}"
        )
        reason = f"too noisy to confirm or rule out {harm}"
    return MeasureVerdict(
        verdict=verdict, ratio=estimate.ratio, interval=estimate.interval(), reason=reason
    )
