"""The sequential test: what the pairs so far say of one case, and whether it needs more."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ci_bench.judge.rule import (
    SAME_MARGIN,
    Estimate,
    Rounds,
    combine,
    decide,
    one_sidedness,
    outlier_rounds,
    total_log_ratio,
    typical_log_ratio,
    usable_rounds,
)
from ci_bench.judge.zero import judge_zero
from ci_bench.model.comparison import MeasureVerdict, Verdict
from ci_bench.model.run import Measurement, MetricSpec, ProcessSamples

Stall = Literal["none", "suspected", "confirmed"]

_FEWEST_ROUNDS = 10
_LUMPY_SHARE_OF_PAIRS = 0.7
_PAIRS_TO_CONFIRM = 5
_PAIRS_TO_CLEAR = 8
_DEVIATIONS_TO_CONFIRM = 3.3


def long_pairs(pairs: Sequence[Rounds]) -> list[Rounds]:
    """The first pair, which screens for stalls, and those that are as long."""
    shortest = max(len(pairs[0]) if pairs else 0, _FEWEST_ROUNDS)
    return [rounds for rounds in pairs if len(rounds) >= shortest]


def find_stall(pairs: Sequence[Rounds], threshold: float) -> Stall:
    """A stall in the code comes back in pair after pair. An interruption does not."""
    sizes = [outlier_rounds(rounds) for rounds in pairs]
    lumpy_pairs = max(
        sum(sum(max(side * size, 0) for size in pair) > SAME_MARGIN * threshold for pair in sizes)
        for side in (-1, 1)
    )
    if lumpy_pairs <= _LUMPY_SHARE_OF_PAIRS * len(pairs):
        return "none"
    if len(pairs) < _PAIRS_TO_CONFIRM:
        return "suspected"
    low, high = combine([total_log_ratio(one) - typical_log_ratio(one) for one in pairs]).interval()
    if 1 / (1 + threshold) < low and high < 1 + threshold:
        return "none"
    if low <= 1 <= high:
        return "suspected" if len(pairs) < _PAIRS_TO_CLEAR else "none"
    # The interval alone is fooled by interruptions, which all have about the same size.
    one_sided = one_sidedness([size for pair in sizes for size in pair]) > _DEVIATIONS_TO_CONFIRM
    return "confirmed" if one_sided else "suspected"


def matched_processes(
    base: Measurement, head: Measurement
) -> list[tuple[ProcessSamples, ProcessSamples]]:
    """Base's and head's of each pair."""
    on_base = {one.pair: one for one in base.processes if one.pair is not None}
    return [(on_base[one.pair], one) for one in head.processes if one.pair in on_base]


def other_work(base: Measurement, head: Measurement) -> str | None:
    """Why they differ in a size or a count, so that their ratio says nothing of the code."""
    if base.other_values:
        return "its id stands for other values on base, so give parametrize ids"
    if base.own_version and base.case.numbers_hash != head.case.numbers_hash:
        return "base ran its own benchmark, whose numbers are not head's"
    return None


FEWEST_PAIRS = 5
MOST_PAIRS = 60
LOOKS = 8
"""There is a look after every pair, but neighbouring looks share most of their data. In
simulation, all of them together raise fewer false alarms than this many independent ones."""
STOPPING_ALLOWANCE = 1.15
"""Stopping when the interval looks good makes it too narrow; widened so, it holds 95% again."""
_MISS_RATE_TO_STOP_AS_SAME = 0.02
_PAIRS_BEFORE_GIVING_UP = 15

Need = Literal["screening", "brief", "long"]
"""The first pair screens for stalls, and long ones follow a suspicion up."""


@dataclass(frozen=True)
class SequentialTest:
    base: Measurement
    head: Measurement
    threshold: float
    alpha: float

    @property
    def pairs(self) -> int:
        return len(self.head.processes)

    def need(self) -> Need | None:
        """None once the case is settled, or more pairs would not settle it."""
        if self.pairs == 0:
            return "screening"
        if self.pairs >= MOST_PAIRS:
            return None
        if self._stall == "suspected":
            return "long"
        if self.pairs < FEWEST_PAIRS:
            return "brief"
        if self._stall == "confirmed" and self._is_open(None):
            return "long"
        measures = [None, *self.head.metrics]
        if any(self._verdict(metric) == "slower" for metric in measures):
            return None  # Its other measures cannot change the outcome.
        return "brief" if any(map(self._is_open, measures)) else None

    def finding(self, metric: MetricSpec | None) -> MeasureVerdict:
        """`metric` is None for the time."""
        name = metric.name if metric else None
        if metric and metric not in self.base.metrics:
            return MeasureVerdict(verdict="new")
        finding = self._judge(metric)
        if finding is None:
            finding = MeasureVerdict(verdict="unclear", reason=self._why_no_ratio(name))
        verdict, reason = finding.verdict, finding.reason
        if self.head.did_no_work and metric is None:
            verdict, reason = "unclear", "it took no longer than an empty call"
        elif difference := other_work(self.base, self.head):
            verdict, reason = "unclear", difference
        elif self.pairs < FEWEST_PAIRS and verdict == "same":
            verdict, reason = "unclear", "too few pairs to rule a slowdown out"
        elif metric is None and self._stall == "suspected" and verdict != "unclear":
            verdict, reason = "unclear", "a few calls took far longer than the rest"
        elif metric is None and self._stall == "confirmed" and verdict != "unclear":
            reason = "judged on total time, since a few calls take far longer than the rest"
        if verdict == "unclear" and self.need():
            count = f"{self.pairs} pair{'' if self.pairs == 1 else 's'}"
            reason = f"the budget ended after {count}; {reason}"
        changes = {"verdict": verdict, "reason": reason}
        return finding.model_copy(
            update=changes | {"base_value": self._base_value(metric, finding)}
        )

    def _base_value(self, metric: MetricSpec | None, finding: MeasureVerdict) -> float | None:
        """At the machine's speed during head's median; base's own may be from a quieter moment."""
        name = metric.name if metric else None
        value = self.head.median(name)
        if value and finding.ratio and (metric or self._stall != "confirmed"):
            return value / finding.ratio
        return self.base.median(name)

    def _is_open(self, metric: MetricSpec | None) -> bool:
        estimate = self._estimate(metric)
        if estimate is None or (self.head.did_no_work and metric is None):
            return False
        verdict = self._decide(estimate, metric).verdict
        if verdict in ("slower", "faster"):
            return False
        if verdict == "same":
            cost = estimate.inverted() if metric and metric.higher_is_better else estimate
            # Stopping at the first look that passes would let too many small slowdowns through.
            narrow_pass = (
                cost.interval(_MISS_RATE_TO_STOP_AS_SAME)[1] >= 1 + SAME_MARGIN * self.threshold
            )
            likely_faster = cost.ratio < 1 / (1 + self.threshold) and cost.interval()[1] < 1
            return narrow_pass or likely_faster
        if self.pairs < _PAIRS_BEFORE_GIVING_UP:
            return True
        # Give up where no likely value could be settled with all the pairs that are left.
        error = estimate.standard_error
        at_the_end = error * math.sqrt(self.pairs / MOST_PAIRS)
        return any(
            self._decide(Estimate(centre, at_the_end, MOST_PAIRS / 2), metric).verdict != "unclear"
            for centre in (estimate.log_ratio - 2 * error, estimate.log_ratio + 2 * error)
        )

    def _verdict(self, metric: MetricSpec | None) -> Verdict | None:
        finding = self._judge(metric)
        return finding.verdict if finding else None

    def _judge(self, metric: MetricSpec | None) -> MeasureVerdict | None:
        """An estimate leaves out the rounds with a 0, which may be nearly all of them."""
        if metric and (finding := self._at_zero(metric)):
            return finding
        estimate = self._estimate(metric)
        return self._decide(estimate, metric) if estimate else None

    def _decide(self, estimate: Estimate, metric: MetricSpec | None) -> MeasureVerdict:
        upward = bool(metric and metric.higher_is_better)
        return decide(estimate, self.threshold, self.alpha / LOOKS, higher_is_better=upward)

    def _estimate(self, metric: MetricSpec | None) -> Estimate | None:
        if metric is None and self._stall == "confirmed":
            ratios = [total_log_ratio(rounds) for rounds in self._long_pairs]
        else:
            ratios = [
                typical_log_ratio(one) for one in self._rounds(metric.name if metric else None)
            ]
        if len(ratios) < 2:
            return None
        estimate = combine(ratios)
        return replace(estimate, standard_error=estimate.standard_error * STOPPING_ALLOWANCE)

    @functools.cached_property
    def _stall(self) -> Stall:
        return find_stall(self._long_pairs, self.threshold)

    @functools.cached_property
    def _long_pairs(self) -> list[Rounds]:
        """Short visits never reach a stall, and the steps between their levels look like one."""
        return long_pairs(self._rounds(None, unbroken=True))

    def _rounds(self, metric: str | None, *, unbroken: bool = False) -> list[Rounds]:
        pairs = (
            usable_rounds(old.values(metric), new.values(metric))
            for old, new in matched_processes(self.base, self.head)
            if new.set_ups == 1 or not unbroken
        )
        return [rounds for rounds in pairs if rounds]

    def _at_zero(self, metric: MetricSpec) -> MeasureVerdict | None:
        before, after = (side.process_medians(metric.name) for side in (self.base, self.head))
        if min(len(before), len(after)) < FEWEST_PAIRS:
            return None
        finding = judge_zero(metric, before, after)
        if finding and finding.verdict == "same":
            # A median of 0 can hide a few rounds that are not.
            return (
                None
                if any(any(one.values(metric.name)) for one in self.head.processes)
                else finding
            )
        return finding

    def _why_no_ratio(self, metric: str | None) -> str:
        for name, side in (("base", self.base), ("head", self.head)):
            value = side.median(metric)
            if value is None or value <= 0:
                return f"{name}'s value is {'not finite' if value is None else value}: no ratio"
        return "too few pairs for a ratio"
