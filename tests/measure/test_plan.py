"""The planner's further pairs for a footprint that looks worse."""

import pytest

from ci_bench.judge.paired import judge_pairs
from ci_bench.judge.rule import Policy
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.inspection import Inspector
from ci_bench.measure.plan import PairPlanner
from ci_bench.model.run import Measurement, ProcessSamples
from tests.report.results import case, run

UNITS = {"first_call_seconds": 1.0, "import_seconds": 1.0, "peak_bytes": 100 * 2**20}


def state_of(field, factors):
    """Wall time is plainly the same. Head's footprint is base's times each pair's factor."""

    def side(factors):
        processes = [
            ProcessSamples(calls=1, seconds=[1.0], pair=pair, **{field: UNITS[field] * factor})
            for pair, factor in enumerate(factors)
        ]
        return Measurement(case=case("a"), backend="cpu", processes=processes)

    return CaseState(side(factors), None, side([1] * len(factors)), base_has_case=True)


def plan_for(state):
    [plan] = PairPlanner([state], Policy(), None, 1200)([state])
    return plan


@pytest.mark.parametrize("field", UNITS)
@pytest.mark.parametrize(
    ("factors", "pairs", "verdict"),
    [
        ([2] * 20, 5, "slower"),
        ([2, 1] + [2] * 18, 6, "slower"),
        ([2, 1, 2, 1] + [2] * 16, 10, "slower"),
        ([2, 2, 2] + [1] * 17, 7, "same"),
        ([2, 2, 1] * 7, 15, "unclear"),
        ([0.5, 1] + [0.5] * 18, 5, "unclear"),
    ],
)
def test_pairs_go_on_while_a_footprint_may_be_worse(field, factors, pairs, verdict):
    states = (state_of(field, factors[:count]) for count in range(1, len(factors)))
    last = next(state for state in states if plan_for(state) is None)
    [row], _ = judge_pairs(run(last.base), run(last.head), Policy())
    assert (row.pairs, row.metrics[0].verdict) == (pairs, verdict)


def test_memory_is_read_again_for_a_doubt_unless_reading_it_has_failed(tmp_path):
    state = state_of("peak_bytes", [2, 1, 2, 2, 2])
    plan = plan_for(state)
    assert Inspector(tmp_path, []).next_for(state, memory=plan.reads_memory).memory
    state.unreadable["memory"] = "it crashed"
    assert plan_for(state) is None
