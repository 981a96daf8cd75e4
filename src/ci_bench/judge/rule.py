"""The decision rule, the same for every method."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ci_bench.judge.estimate import Estimate
from ci_bench.model.comparison import MeasureVerdict, Verdict
from ci_bench.model.measures import FootprintThresholds
from ci_bench.model.run import Case, Series

FALSE_ALARM_RATE = 0.02
"""For the whole comment."""
SAME_MARGIN = 1.5
"""`same` rules out a slowdown of this many thresholds."""


@dataclass(frozen=True)
class Policy:
    threshold: float = 0.02
    assumed_noise: float = 0.10
    """Relative spread from run to run, until a case's history shows its own."""
    runners: int = 1
    """How many runners share the comment, and with it the false alarm rate."""
    footprint: FootprintThresholds = field(default_factory=FootprintThresholds)

    def threshold_for(self, head: Case, base: Case | None) -> float:
        """Base's, so that a pull request cannot loosen its own check."""
        return (base or head).threshold or self.threshold

    def alpha(self, series: Iterable[Series], shard: tuple[int, int] | None) -> float:
        """One measure's share of the false alarm rate."""
        measures = sum(1 + len(one.metrics) for one in series if not (one.error or one.skipped))
        shards = shard[1] if shard else 1
        return FALSE_ALARM_RATE / (max(measures, 1) * shards * self.runners)


def decide(
    estimate: Estimate, threshold: float, alpha: float, *, higher_is_better: bool = False
) -> MeasureVerdict:
    """The first rule that fits decides. The caller adds `value` and `base_value`."""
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
