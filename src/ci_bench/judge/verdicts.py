"""The one place that hands a measure to the code for its kind of rule."""

from collections.abc import Sequence

from ci_bench.judge.footprint import paired_footprint, stored_footprint
from ci_bench.judge.rule import Policy
from ci_bench.judge.sequential import SequentialTest
from ci_bench.judge.stored_measure import Standard, stored_samples
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.model.measures import FootprintRule, Measure
from ci_bench.model.run import Case, Measurement
from ci_bench.model.summary import Observation


def paired_verdict(measure: Measure, test: SequentialTest, policy: Policy) -> MeasureVerdict:
    if isinstance(measure.rule, FootprintRule):
        return paired_footprint(test.base, test.head, measure, measure.rule, policy)
    return test.verdict(measure)


def stored_verdict(
    measure: Measure,
    history: Sequence[Observation],
    head: Measurement,
    standard: Standard,
    policy: Policy,
) -> MeasureVerdict:
    if isinstance(measure.rule, FootprintRule):
        return stored_footprint(history, head, measure, measure.rule, policy)
    return stored_samples(history, head, measure, measure.rule, standard)


def history_threshold(measure: Measure, case: Case, policy: Policy) -> float:
    """Return the share by which a timeline must move for `history` to report it."""
    if isinstance(measure.rule, FootprintRule):
        return policy.footprint.of(measure.rule)
    return policy.threshold_for(case, None)
