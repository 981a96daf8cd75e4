"""The sequential test: what the pairs so far say of one case, and whether it needs more."""

import functools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ci_bench.judge.clocks import is_advisory
from ci_bench.judge.glance import PAIRS_TO_OUTVOTE, Glance, glance, gravest
from ci_bench.judge.rule import (
    SAME_MARGIN,
    Estimate,
    Rounds,
    combine,
    decide,
    one_sidedness,
    outlier_rounds,
    total_log_ratio,
    trimmed,
    typical_log_ratio,
    usable_rounds,
)
from ci_bench.judge.seeds import FEWEST_SEEDS, BySeed
from ci_bench.judge.zero import differences, finite_if_any, level, without_ratio
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.model.measures import DEVICE_TIME, WALL_TIME, Measure, SampleRule
from ci_bench.model.run import Measurement, ProcessSamples

Stall = Literal["none", "suspected", "confirmed"]

_FEWEST_ROUNDS = 10
_SHARE_OF_PAIRS_TO_SUSPECT = 0.7
_PAIRS_TO_CONFIRM = 5
_PAIRS_TO_CLEAR = 8
_DEVIATIONS_TO_CONFIRM = 3.3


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


def cut_short(head: Measurement, reason: str | None) -> str:
    """Add to a reason that the measuring ended while the case still needed pairs."""
    pairs = len(head.processes)
    ending = INTERRUPTED if head.cut_by_signal else BUDGET_ENDED
    return f"{ending} after {pairs} pair{'' if pairs == 1 else 's'}; {reason}"


BUDGET_ENDED, INTERRUPTED = "the budget ended", "the run was interrupted"
NO_WORK = "it took no longer than an empty call"
UNTOUCHED = "not touched by this change"
FEWEST_PAIRS = 5
MOST_PAIRS = 60
_LIKELY_PAIRS = (5, 6, 8, 10, 13, 17, 22, 28, 36, 46)
"""These are tried for a forecast, which need not be exact."""
LOOKS = 8
"""The false alarm rate is divided as if the data were tested this many times.

They are tested after every pair, but neighbouring tests share most of their data. In simulation,
all of them together raise fewer false alarms than this many independent ones.
"""
STOPPING_ALLOWANCE = 1.15
"""Stopping when the interval looks good makes it too narrow; widened so, it holds 95% again."""
_MISS_RATE_TO_STOP_AS_SAME = 0.02
_PAIRS_BEFORE_GIVING_UP = 15
_PAIRS_FOR_A_CHANGE_WITHOUT_RATIO = 8
"""A metric that jumps between two values, such as 1 and NaN, can agree in five pairs by chance."""
_CHANCE_TO_PREPARE_SEEDS = 0.004
"""A change that is this unlikely by chance gets its seeds, before the test needs them."""
_PAIRS_FOR_EACH_FURTHER_SEED = 15
_MOST_SEEDS = 16
"""No case asks for more, since each can cost the import of a framework."""
_CHANGES = ("slower", "faster")

Need = Literal["opening", "brief", "long"]
"""The kinds of pair. An opening one is long enough to meet a stall, if that is quickly done, and
long ones follow the suspicion of a stall up."""


@dataclass(frozen=True)
class SequentialTest:
    """Judges the sampled measures of one case from the pairs so far."""

    base: Measurement
    head: Measurement
    threshold: float
    alpha: float
    advisory: Measure | None = None
    """A measure that can fail nothing, so no pairs are spent on settling it."""
    spared: bool = False
    """Whether the brief rule comes first, since the change does not reach the case."""

    @property
    def pairs(self) -> int:
        return len(self.head.processes)

    def need(self) -> Need | None:
        """Return the next pair's kind, or None if the case is settled or never would be."""
        if self.pairs == 0 or self._glance == "doubtful":
            return "opening"
        if self.pairs >= MOST_PAIRS or self._glance == "quiet":
            return None
        tests = self._deciding_tests()
        if any(test.stall == "suspected" for test in tests):
            return "long"
        # A pair can lack a measure, as when the trace that gives its device time has failed.
        if self.pairs < FEWEST_PAIRS or any(0 < test.pairs < FEWEST_PAIRS for test in tests):
            return "brief"
        if any(test.stall == "confirmed" and test.is_open for test in tests):
            return "long"
        return "brief" if any(test.is_open for test in tests) else None

    def pairs_left(self) -> int:
        """Guess how many more pairs would settle the case, if its estimates stay as they are."""
        if not self.need():
            return 0
        if self._glance == "doubtful":
            return PAIRS_TO_OUTVOTE - self.pairs
        needed = (test.pairs_needed for test in self._deciding_tests())
        return max(max([FEWEST_PAIRS, *needed]) - self.pairs, 1)

    def only_refines(self) -> bool:
        """Tell whether every measure has enough pairs, and any device time is settled."""
        measures, absent = self.head.sampled_measures, self.head.no_device_time
        if absent and absent.is_fault:
            return False
        if any(self._test_of(measure).pairs < FEWEST_PAIRS for measure in measures):
            return False
        decides = DEVICE_TIME in measures and not is_advisory(DEVICE_TIME, self.advisory)
        return not (decides and self._test_of(DEVICE_TIME).is_open)

    def needs_fresh_seed(self) -> bool:
        """Tell whether the next pair should have a hash seed that no earlier one had."""
        return self._glance == "changed" and any(one.needs_seed for one in self._deciding_tests())

    def verdict(self, measure: Measure = WALL_TIME) -> MeasureVerdict:
        """Judge one sampled measure, as if no more pairs were to come."""
        value = self.head.median(measure)
        if not self.base.has(measure):
            return MeasureVerdict(verdict="new", value=value)
        test = self._test_of(measure)
        result = test.result or MeasureVerdict(verdict="unclear", reason="too few pairs to judge")
        verdict, reason = result.verdict, result.reason
        is_a_matter_of_pairs = not (test.lacks_work or other_work(self.base, self.head))
        if test.lacks_work:
            verdict, reason = "unclear", NO_WORK
        elif difference := other_work(self.base, self.head):
            verdict, reason = "unclear", difference
        elif self._glance == "quiet" == test.glance and verdict not in _CHANGES:
            result, verdict, reason = test.first_estimate, "same", UNTOUCHED
        elif test.pairs < FEWEST_PAIRS and verdict == "same":
            verdict, reason = "unclear", "too few pairs to rule a slowdown out"
        elif test.stall == "suspected" and verdict != "unclear" and not test.holds_in_total:
            verdict, reason = "unclear", "a few calls took far longer than the rest"
        elif test.is_on_totals and verdict != "unclear":
            reason = "judged on total time, since a few calls take far longer than the rest"
        if verdict == "unclear" and self.need() and is_a_matter_of_pairs:
            reason = cut_short(self.head, reason)
        # Base's own median may be from a quieter moment than head's, so it follows from the ratio.
        if value and result.ratio and not test.is_on_totals:
            base_value: float | None = value / result.ratio
        else:
            base_value = self.base.median(measure)
        changes = {"verdict": verdict, "reason": reason, "value": value, "base_value": base_value}
        return result.model_copy(update=changes)

    @functools.cached_property
    def _glance(self) -> Glance:
        if not self.spared:
            return "changed"
        glances = [test.glance for test in self._deciding_tests()]
        if (absent := self.head.no_device_time) and absent.is_fault:
            glances.append("doubtful")
        found = gravest(glances)
        # A measure that some pairs lack could stay in doubt for ever.
        return "changed" if found == "doubtful" and self.pairs >= PAIRS_TO_OUTVOTE else found

    def _deciding_tests(self) -> list["_MeasureTest"]:
        measures = self.head.sampled_measures
        return [self._test_of(one) for one in measures if not is_advisory(one, self.advisory)]

    def _test_of(self, measure: Measure) -> "_MeasureTest":
        if (test := self._tests.get(measure)) is None:
            test = _MeasureTest(self.base, self.head, measure, self.threshold, self.alpha)
            self._tests[measure] = test
        return test

    @functools.cached_property
    def _tests(self) -> dict[Measure, "_MeasureTest"]:
        return {}


class _Evidence:
    """What one log ratio from each of two or more pairs says, given the seeds that they share."""

    def __init__(
        self,
        pairs: Sequence[tuple[int | None, float]],
        threshold: float,
        alpha: float,
        upward: bool,
    ) -> None:
        self._threshold, self._alpha, self._upward = threshold, alpha, upward
        self._pairs, self._seeds = len(pairs), BySeed(pairs)
        self._depends_on_seed = self._seeds.differ(by=threshold)
        units = self._seeds.levels if self._depends_on_seed else [one for _, one in pairs]
        estimate, self._units = combine(units), len(units)
        self.estimate = replace(
            estimate, standard_error=estimate.standard_error * STOPPING_ALLOWANCE
        )
        decision = self._decide(self.estimate, alpha / LOOKS)
        # A few seeds can be alike by luck, and then nothing shows that the seed matters.
        self._may_be_luck = (
            decision.verdict in _CHANGES
            and self._seeds.are_shared
            and not self._seeds.agree(alpha, above=estimate.log_ratio > 0)
        )
        if self._may_be_luck and decision.verdict == "faster":
            decision = decision.model_copy(update={"verdict": "same"})
        elif self._may_be_luck:
            reason = f"{len(self._seeds.levels)} hash seeds are too few to tell it from their luck"
            decision = decision.model_copy(update={"verdict": "unclear", "reason": reason})
        elif self._depends_on_seed and decision.verdict == "unclear":
            reason = f"it depends on the hash seed or the address layout; {decision.reason}"
            decision = decision.model_copy(update={"reason": reason})
        self.decision = decision

    @property
    def needs_seed(self) -> bool:
        seeds = len(self._seeds.levels)
        if self._depends_on_seed:
            return self.is_open and seeds < _MOST_SEEDS
        if seeds < FEWEST_SEEDS:
            return self._decide(self.estimate, _CHANCE_TO_PREPARE_SEEDS).verdict in _CHANGES
        wanted = FEWEST_SEEDS + self._pairs // _PAIRS_FOR_EACH_FURTHER_SEED
        return self._may_be_luck and seeds < wanted

    @functools.cached_property
    def is_open(self) -> bool:
        """More pairs may yet change the verdict."""
        estimate, verdict = self.estimate, self.decision.verdict
        if self._may_be_luck:
            return True
        if verdict in _CHANGES:
            return False
        if verdict == "same":
            cost = estimate.inverted() if self._upward else estimate
            # Stopping at the first look that passes would let too many small slowdowns through.
            narrow_pass = (
                cost.interval(_MISS_RATE_TO_STOP_AS_SAME)[1] >= 1 + SAME_MARGIN * self._threshold
            )
            likely_faster = cost.ratio < 1 / (1 + self._threshold) and cost.interval()[1] < 1
            return narrow_pass or likely_faster
        if self._units < _PAIRS_BEFORE_GIVING_UP:
            return True
        # Give up where no likely value could be settled with all the pairs that are left.
        error = estimate.standard_error
        at_the_end = error * math.sqrt(self._units / MOST_PAIRS)
        return any(
            self._decide(Estimate(centre, at_the_end, MOST_PAIRS / 2), self._alpha / LOOKS).verdict
            != "unclear"
            for centre in (estimate.log_ratio - 2 * error, estimate.log_ratio + 2 * error)
        )

    @property
    def pairs_needed(self) -> int:
        estimate = self.estimate
        for pairs in _LIKELY_PAIRS:
            if pairs >= self._pairs:
                error = estimate.standard_error * math.sqrt(self._pairs / pairs)
                later = Estimate(estimate.log_ratio, error, len(trimmed(range(pairs))) - 1)
                if self._decide(later, self._alpha / LOOKS).verdict != "unclear":
                    return pairs
        return MOST_PAIRS

    def _decide(self, estimate: Estimate, alpha: float) -> MeasureVerdict:
        return decide(estimate, self._threshold, alpha, higher_is_better=self._upward)


class _MeasureTest:
    """The statistics of one measure, each computed at most once."""

    def __init__(
        self, base: Measurement, head: Measurement, measure: Measure, threshold: float, alpha: float
    ) -> None:
        assert isinstance(measure.rule, SampleRule), "a footprint has no samples to test"
        self._measure, self._rule = measure, measure.rule
        self._threshold, self._alpha = measure.threshold_within(threshold, base.median), alpha
        self._pairs = [
            (old, new)
            for old, new in matched_processes(base, head)
            if old.values(measure) and new.values(measure)
        ]
        self.pairs = len(self._pairs)
        self.lacks_work = head.did_no_work and measure.rule.needs_work

    @functools.cached_property
    def stall(self) -> Stall:
        if not self._rule.can_stall:
            return "none"
        return find_stall([rounds for _, rounds in self._long_pairs], self._threshold)

    @functools.cached_property
    def result(self) -> MeasureVerdict | None:
        """None where there are too few pairs for one."""
        evidence = self._totals if self.is_on_totals else self._typical
        if evidence is None or self._levels is None:
            return evidence.decision if evidence else None
        if len(self._pairs) < FEWEST_PAIRS:
            return None
        return without_ratio(evidence.decision, self._measure, *self._levels)

    @functools.cached_property
    def glance(self) -> Glance:
        if self._levels:
            return "changed" if any(differences(*self._levels)) else "quiet"
        return glance([rounds for _, rounds in self._rounds], can_stall=self._rule.can_stall)

    @property
    def first_estimate(self) -> MeasureVerdict:
        """What a brief timing shows. A few pairs give no interval that is worth reading."""
        if self._levels or (self.result and self.pairs >= FEWEST_PAIRS):
            return self.result or MeasureVerdict(verdict="same")
        middle = statistics.median(typical_log_ratio(rounds) for _, rounds in self._rounds)
        return MeasureVerdict(verdict="same", ratio=math.exp(middle))

    @functools.cached_property
    def holds_in_total(self) -> bool:
        """The typical call has clearly changed, and the slow calls do not make up for that."""
        if not (self._typical and self._typical.decision.verdict in _CHANGES and self._long_pairs):
            return False
        total = statistics.median(total_log_ratio(rounds) for _, rounds in self._long_pairs)
        return math.copysign(1, self._typical.estimate.log_ratio) * total > self._threshold

    @functools.cached_property
    def is_on_totals(self) -> bool:
        """It has a stall. Totals are noisy, so where they are unclear a clear verdict stands."""
        if self.stall != "confirmed" or self._totals is None:
            return False
        return self._totals.decision.verdict != "unclear" or not self.holds_in_total

    @property
    def is_open(self) -> bool:
        evidence = self._awaited
        if evidence is None or self.lacks_work:
            return False
        is_early = self._levels is not None and len(self._pairs) < _PAIRS_FOR_A_CHANGE_WITHOUT_RATIO
        return evidence.is_open or (is_early and evidence.decision.verdict in _CHANGES)

    @property
    def pairs_needed(self) -> int:
        return self._awaited.pairs_needed if self._awaited and self.is_open else 0

    @property
    def needs_seed(self) -> bool:
        watched = (self._awaited, self._typical)
        return not self.lacks_work and any(one and one.needs_seed for one in watched)

    @property
    def _awaited(self) -> _Evidence | None:
        return self._totals if self.stall == "confirmed" else self._typical

    @functools.cached_property
    def _typical(self) -> _Evidence | None:
        if self._levels:
            seeds = (new.hash_seed for _, new in self._pairs)
            return self._weigh(list(zip(seeds, differences(*self._levels), strict=True)))
        return self._weigh([(new.hash_seed, typical_log_ratio(one)) for new, one in self._rounds])

    @functools.cached_property
    def _totals(self) -> _Evidence | None:
        return self._weigh([(seed, total_log_ratio(rounds)) for seed, rounds in self._long_pairs])

    def _weigh(self, pairs: Sequence[tuple[int | None, float]]) -> _Evidence | None:
        upward = self._measure.higher_is_better
        return _Evidence(pairs, self._threshold, self._alpha, upward) if len(pairs) > 1 else None

    @functools.cached_property
    def _levels(self) -> tuple[list[float], list[float]] | None:
        """The values of base's workers and of head's, but only where some pair has no ratio."""
        if not self._rule.can_be_zero:
            return None
        sides = [[pair[side].values(self._measure) for pair in self._pairs] for side in (0, 1)]
        if any(0 < sum(map(math.isfinite, values)) < len(values) for values in sides[0]):
            # Base has such gaps itself, and they must not hide a change in the other samples.
            sides = [[finite_if_any(values) for values in side] for side in sides]
        before, after = ([level(self._measure, values) for values in side] for side in sides)
        has_ratios = all(0 < one < math.inf for one in before + after) and all(
            statistics.median(values) > 0 for side in sides for values in side
        )
        return None if has_ratios else (before, after)

    @functools.cached_property
    def _long_pairs(self) -> list[tuple[int | None, Rounds]]:
        # A short set-up never reaches a stall, and the step between two set-ups looks like one.
        whole = [(new.hash_seed, rounds) for new, rounds in self._rounds if new.set_ups == 1]
        # To meet a stall, a pair must be as long as the first.
        shortest = max(len(whole[0][1]) if whole else 0, _FEWEST_ROUNDS)
        return [(seed, rounds) for seed, rounds in whole if len(rounds) >= shortest]

    @functools.cached_property
    def _rounds(self) -> list[tuple[ProcessSamples, Rounds]]:
        """Head's process in each pair, with the pair's usable rounds."""
        measure = self._measure
        return [
            (new, rounds)
            for old, new in self._pairs
            if (rounds := usable_rounds(old.values(measure), new.values(measure)))
        ]
