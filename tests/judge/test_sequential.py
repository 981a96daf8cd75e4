"""The sequential test, on made-up samples."""

import math

import pytest

from ci_bench.judge.outcome import Outcome
from ci_bench.judge.paired import judge_pairs
from ci_bench.judge.rule import Policy
from ci_bench.judge.sequential import SequentialTest
from ci_bench.model.run import MetricSpec, ProcessSamples, Run
from tests.judge.simulated_pairs import CASE, measurement


def test_two_agreeing_pairs_do_not_make_a_case_same():
    both = measurement([[1.0]] * 2)
    finding = SequentialTest(both, both, 0.5, 0.001).verdict()
    assert (finding.verdict, "budget ended after 2 pairs" in finding.reason) == ("unclear", True)


def judged(base, head):
    runs = (Run(runner="box", measurements=side) for side in (base, head))
    return judge_pairs(*runs, Policy())[0]


def test_a_slower_and_a_faster_case_are_both_listed():
    other = CASE.model_copy(update={"id": "bench_a.py::b"})
    base = [measurement([[990e-9]] * 5), measurement([[1.0]] * 5, case=other)]
    head = [measurement([[1.1e-6]] * 5), measurement([[0.7]] * 5, case=other)]
    rows = judged(base, head)
    assert [(row.verdict, round(row.ratio, 2)) for row in rows] == [
        ("slower", 1.11),
        ("faster", 0.7),
    ]
    assert Outcome.of_rows(rows).status == 1


@pytest.mark.parametrize(
    ("before", "after", "verdict", "words"),
    [
        (100, 50, "slower", None),
        (50, 100, "faster", None),
        (100, 0, "slower", None),
        (0, 100, "faster", None),
        (5, -5, "slower", None),
        (-1, -10, "slower", None),
        (-10, -1, "faster", None),
        (-100, -101, "same", None),
        (math.nan, 100, "faster", "not finite on base"),
        (0.9, math.nan, "slower", "not finite on head"),
        (0.9, -math.inf, "slower", "not finite on head"),
        (0.9, math.inf, "faster", "not finite on head"),
        (math.nan, math.nan, "same", "not finite on both sides"),
    ],
)
def test_a_metric_has_its_own_direction(before, after, verdict, words):
    def side(rate):
        processes = [
            ProcessSamples(calls=1, seconds=[1.0], metrics={"rate": [rate]}, pair=pair)
            for pair in range(5)
        ]
        spec = MetricSpec(name="rate", unit="/s", higher_is_better=True)
        return [measurement([], metrics=[spec]).model_copy(update={"processes": processes})]

    [row] = judged(side(before), side(after))
    assert (row.verdict, row.metrics[0].verdict) == ("same", verdict)
    assert words is None or words in row.metrics[0].reason
    assert (row.metrics[0].ratio is not None) == (before > 0 and 0 <= after < math.inf)


def test_cases_shards_and_runners_share_the_false_alarm_rate():
    assert Policy(runners=2).alpha([measurement([])] * 5, (1, 4)) == pytest.approx(0.02 / 40)


def test_steps_between_the_set_ups_of_a_pair_are_no_stall():
    def side(later, set_ups):
        first = ProcessSamples(calls=1, seconds=[1.0] * 20, pair=0)
        rest = [
            ProcessSamples(calls=1, seconds=later, pair=n, set_ups=set_ups) for n in range(1, 12)
        ]
        return measurement([]).model_copy(update={"processes": [first, *rest]})

    def verdict(set_ups):
        base, head = side([1.0] * 24, set_ups), side([1.0] * 16 + [1.3] * 8, set_ups)
        return SequentialTest(base, head, 0.02, 0.001).verdict().verdict

    assert (verdict(set_ups=1), verdict(set_ups=3)) == ("slower", "same")


@pytest.mark.parametrize(("base_stall", "verdict"), [(1.0, "slower"), (100.0, "unclear")])
def test_a_suspected_stall_leaves_a_verdict_that_the_totals_bear_out(base_stall, verdict):
    base = measurement([[1.0] * 19 + [base_stall]] * 3)
    head = measurement([[9.0] + [3.0] * 19] * 3)
    test = SequentialTest(base, head, 0.02, 0.001)
    assert (test.need(), test.verdict().verdict) == ("long", verdict)


def test_one_slower_measure_does_not_stop_the_others():
    spec = MetricSpec(name="rate", unit="/s", higher_is_better=True)

    def side(seconds, rates):
        processes = [
            ProcessSamples(calls=1, seconds=[seconds], metrics={"rate": [rate]}, pair=pair)
            for pair, rate in enumerate(rates)
        ]
        return measurement([], metrics=[spec]).model_copy(update={"processes": processes})

    test = SequentialTest(side(1, [9] * 5), side(3, [7, 9, 8, 10, 9]), 0.02, 0.001)
    assert (test.verdict().verdict, test.need()) == ("slower", "brief")


@pytest.mark.parametrize(("seeds", "verdict"), [(1, "unclear"), (4, "unclear"), (5, "slower")])
def test_a_change_must_show_under_five_hash_seeds(seeds, verdict):
    def side(seconds):
        processes = [
            ProcessSamples(calls=1, seconds=[seconds], pair=n, hash_seed=n % seeds)
            for n in range(10)
        ]
        return measurement([]).model_copy(update={"processes": processes})

    test = SequentialTest(side(1), side(2), 0.02, 0.001)
    assert (test.verdict().verdict, test.needs_fresh_seed()) == (verdict, seeds < 5)
