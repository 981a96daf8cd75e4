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
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.model.measures import WALL_TIME, Measure, SampleRule
from ci_bench.model.run import Measurement, ProcessSamples

Stall = Literal["none", "suspected", "confirmed"]

_FEWEST_ROUNDS = 10
_SHARE_OF_PAIRS_TO_SUSPECT = 0.7
_PAIRS_TO_CONFIRM = 5
_PAIRS_TO_CLEAR = 8
_DEVIATIONS_TO_CONFIRM = 3.3


def long_pairs(pairs: Sequence[Rounds]) -> list[Rounds]:
    """Keep the pairs that are long enough to meet a stall: those as long as the first."""
    shortest = max(len(pairs[0]) if pairs else 0, _FEWEST_ROUNDS)
    return [rounds for rounds in pairs if len(rounds) >= shortest]


def find_stall(pairs: Sequence[Rounds], threshold: float) -> Stall:
    """Say whether a few slow calls, which a median hides, belong to the code.

    A stall in the code comes back in pair after pair. An interruption by the machine does not.
    """
    sizes = [outlier_rounds(rounds) for rounds in pairs]
    pairs_with_outliers = max(
        sum(sum(max(side * size, 0) for size in pair) > SAME_MARGIN * threshold for pair in sizes)
        for side in (-1, 1)
    )
    if pairs_with_outliers <= _SHARE_OF_PAIRS_TO_SUSPECT * len(pairs):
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
    """Return base's and head's process of each pair."""
    on_base = {one.pair: one for one in base.processes if one.pair is not None}
    return [(on_base[one.pair], one) for one in head.processes if one.pair in on_base]


def other_work(base: Measurement, head: Measurement) -> str | None:
    """Say why the sides may do different work, which makes their ratio meaningless."""
    if base.other_values:
        return "its id stands for other values on base, so give parametrize ids"
    if base.own_version and base.case.numbers_hash != head.case.numbers_hash:
        return "base ran its own benchmark, whose numbers are not head's"
    return None


NO_WORK = "it took no longer than an empty call"
FEWEST_PAIRS = 5
MOST_PAIRS = 60
LOOKS = 8
"""The false alarm rate is divided as if the data were tested this many times.

They are tested after every pair, but neighbouring tests share most of their data. In simulation,
all of them together raise fewer false alarms than this many independent ones.
"""
STOPPING_ALLOWANCE = 1.15
"""Stopping when the interval looks good makes it too narrow; widened so, it holds 95% again."""
_MISS_RATE_TO_STOP_AS_SAME = 0.02
_PAIRS_BEFORE_GIVING_UP = 15

Need = Literal["screening", "brief", "long"]
"""The kinds of pair. The first pair screens for stalls, and long ones follow a suspicion up."""


@dataclass(frozen=True)
class SequentialTest:
    """Judges the sampled measures of one case from the pairs so far."""

    base: Measurement
    head: Measurement
    threshold: float
    alpha: float

    @property
    def pairs(self) -> int:
        return len(self.head.processes)

    def need(self) -> Need | None:
        """Return the next pair's kind, or None if the case is settled or never would be."""
        if self.pairs == 0:
            return "screening"
        if self.pairs >= MOST_PAIRS:
            return None
        tests = [self._test_of(measure) for measure in self.head.sampled_measures]
        if any(test.stall == "suspected" for test in tests):
            return "long"
        if self.pairs < FEWEST_PAIRS:
            return "brief"
        if any(test.stall == "confirmed" and test.is_open for test in tests):
            return "long"
        if any(test.result and test.result.verdict == "slower" for test in tests):
            return None  # Its other measures cannot change the outcome.
        return "brief" if any(test.is_open for test in tests) else None

    def verdict(self, measure: Measure = WALL_TIME) -> MeasureVerdict:
        """Judge one sampled measure, as if no more pairs were to come."""
        value = self.head.median(measure)
        if not self.base.has(measure):
            return MeasureVerdict(verdict="new", value=value)
        test = self._test_of(measure)
        result = test.result or MeasureVerdict(verdict="unclear", reason=test.why_no_ratio())
        verdict, reason = result.verdict, result.reason
        if test.lacks_work:
            verdict, reason = "unclear", NO_WORK
        elif difference := other_work(self.base, self.head):
            verdict, reason = "unclear", difference
        elif self.pairs < FEWEST_PAIRS and verdict == "same":
            verdict, reason = "unclear", "too few pairs to rule a slowdown out"
        elif test.stall == "suspected" and verdict != "unclear":
            verdict, reason = "unclear", "a few calls took far longer than the rest"
        elif test.stall == "confirmed" and verdict != "unclear":
            reason = "judged on total time, since a few calls take far longer than the rest"
        if verdict == "unclear" and self.need():
            count = f"{self.pairs} pair{'' if self.pairs == 1 else 's'}"
            reason = f"the budget ended after {count}; {reason}"
        # Base's own median may be from a quieter moment than head's, so it follows from the ratio.
        if value and result.ratio and test.stall != "confirmed":
            base_value: float | None = value / result.ratio
        else:
            base_value = self.base.median(measure)
        changes = {"verdict": verdict, "reason": reason, "value": value, "base_value": base_value}
        return result.model_copy(update=changes)

    def _test_of(self, measure: Measure) -> "_MeasureTest":
        if (test := self._tests.get(measure)) is None:
            test = _MeasureTest(self.base, self.head, measure, self.threshold, self.alpha)
            self._tests[measure] = test
        return test

    @functools.cached_property
    def _tests(self) -> dict[Measure, "_MeasureTest"]:
        return {}


class _MeasureTest:
    """The statistics of one measure, each computed at most once."""

    def __init__(
        self, base: Measurement, head: Measurement, measure: Measure, threshold: float, alpha: float
    ) -> None:
        assert isinstance(measure.rule, SampleRule), "a footprint has no samples to test"
        self._base, self._head, self._measure, self._rule = base, head, measure, measure.rule
        self._threshold, self._alpha = threshold, alpha
        self.lacks_work = head.did_no_work and measure.rule.needs_work

    @functools.cached_property
    def stall(self) -> Stall:
        return find_stall(self._long_pairs, self._threshold) if self._rule.can_stall else "none"

    @functools.cached_property
    def result(self) -> MeasureVerdict | None:
        """None where there is no ratio."""
        # The estimate leaves out the rounds with a 0, which may be nearly all of them.
        return (self._at_zero() if self._rule.can_be_zero else None) or self._decision

    @functools.cached_property
    def is_open(self) -> bool:
        """More pairs may yet change the verdict."""
        estimate, decision, pairs = self._estimate, self._decision, len(self._head.processes)
        if estimate is None or decision is None or self.lacks_work:
            return False
        if decision.verdict in ("slower", "faster"):
            return False
        if decision.verdict == "same":
            cost = estimate.inverted() if self._measure.higher_is_better else estimate
            # Stopping at the first look that passes would let too many small slowdowns through.
            narrow_pass = (
                cost.interval(_MISS_RATE_TO_STOP_AS_SAME)[1] >= 1 + SAME_MARGIN * self._threshold
            )
            likely_faster = cost.ratio < 1 / (1 + self._threshold) and cost.interval()[1] < 1
            return narrow_pass or likely_faster
        if pairs < _PAIRS_BEFORE_GIVING_UP:
            return True
        # Give up where no likely value could be settled with all the pairs that are left.
        error = estimate.standard_error
        at_the_end = error * math.sqrt(pairs / MOST_PAIRS)
        return any(
            self._decide(Estimate(centre, at_the_end, MOST_PAIRS / 2)).verdict != "unclear"
            for centre in (estimate.log_ratio - 2 * error, estimate.log_ratio + 2 * error)
        )

    def why_no_ratio(self) -> str:
        for name, side in (("base", self._base), ("head", self._head)):
            value = side.median(self._measure)
            if value is None or value <= 0:
                return f"{name}'s value is {'not finite' if value is None else value}: no ratio"
        return "too few pairs for a ratio"

    @functools.cached_property
    def _decision(self) -> MeasureVerdict | None:
        return self._decide(self._estimate) if self._estimate else None

    def _decide(self, estimate: Estimate) -> MeasureVerdict:
        upward = self._measure.higher_is_better
        return decide(estimate, self._threshold, self._alpha / LOOKS, higher_is_better=upward)

    @functools.cached_property
    def _estimate(self) -> Estimate | None:
        if self.stall == "confirmed":
            ratios = [total_log_ratio(rounds) for rounds in self._long_pairs]
        else:
            ratios = [typical_log_ratio(rounds) for rounds, _ in self._rounds]
        if len(ratios) < 2:
            return None
        estimate = combine(ratios)
        return replace(estimate, standard_error=estimate.standard_error * STOPPING_ALLOWANCE)

    @functools.cached_property
    def _long_pairs(self) -> list[Rounds]:
        # A short set-up never reaches a stall, and the step between two set-ups looks like one.
        return long_pairs([rounds for rounds, set_ups in self._rounds if set_ups == 1])

    @functools.cached_property
    def _rounds(self) -> list[tuple[Rounds, int]]:
        """The usable rounds of each pair, with the number of set-ups that they come from."""
        measure = self._measure
        return [
            (rounds, new.set_ups)
            for old, new in matched_processes(self._base, self._head)
            if (rounds := usable_rounds(old.values(measure), new.values(measure)))
        ]

    def _at_zero(self) -> MeasureVerdict | None:
        measure = self._measure
        before, after = self._base.process_medians(measure), self._head.process_medians(measure)
        if min(len(before), len(after)) < FEWEST_PAIRS:
            return None
        result = judge_zero(measure, before, after)
        if result and result.verdict == "same":
            # A median of 0 can hide a few rounds that are not 0.
            has_other_values = any(any(one.values(measure)) for one in self._head.processes)
            return None if has_other_values else result
        return result
