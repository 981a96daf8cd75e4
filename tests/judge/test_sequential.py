"""The paired method on seeded simulations, through the real stopping rule."""

import math
import random

import pytest

from ci_bench.judge.outcome import Outcome
from ci_bench.judge.paired import judge_pairs
from ci_bench.judge.rule import Policy
from ci_bench.judge.sequential import MOST_PAIRS, SequentialTest
from ci_bench.model.run import MetricSpec, ProcessSamples, Run
from tests.judge.simulated_pairs import CASE, heavy_tailed, measurement, normal, settle


def findings(count, ratio, bias, **options):
    chance = random.Random(0)
    return [settle(chance, ratio, bias, **options).finding(None) for _ in range(count)]


def share(found, *verdicts):
    return sum(one.verdict in verdicts for one in found) / len(found)


def coverage(found, ratio):
    return sum(one.interval[0] <= ratio <= one.interval[1] for one in found) / len(found)


@pytest.mark.parametrize("bias", [normal(0.02), heavy_tailed(0.01)], ids=["normal", "heavy"])
def test_unchanged_pull_requests_seldom_raise_an_alarm(bias):
    pull_requests = 100
    found = findings(20 * pull_requests, 1, bias)
    assert share(found, "slower", "faster") * len(found) <= 0.02 * pull_requests
    assert share(found, "unclear") <= 0.1
    assert coverage(found, 1) >= 0.93


@pytest.mark.parametrize(("ratio", "caught"), [(1.03, 0.7), (1.05, 0.95), (1.1, 0.99)])
def test_slowdowns_are_caught_and_their_intervals_hold(ratio, caught):
    found = findings(400, ratio, heavy_tailed(0.01))
    assert share(found, "slower") >= caught
    assert coverage(found, ratio) >= 0.93
    if ratio >= 1.05:
        assert share(found, "same") <= 0.01


def test_further_set_ups_settle_noisy_cases_and_their_intervals_hold():
    unchanged = findings(100, 1, normal(0.03), set_ups=True)
    slowed = findings(600, 1.03, normal(0.03), set_ups=True)  # Where coverage is at its lowest.
    assert share(unchanged, "same") >= 0.99
    assert share(slowed, "slower") >= 0.7
    assert min(coverage(unchanged, 1), coverage(slowed, 1.03)) >= 0.93


def test_a_speed_up_is_not_left_as_same():
    assert share(findings(100, 0.9, normal(0.02)), "faster") >= 0.95


def test_a_change_under_the_threshold_is_same_however_certain():
    assert share(findings(20, 1.01, normal(0.0001)), "same") == 1


@pytest.mark.parametrize(
    ("stall", "verdict"), [((0, 10), "slower"), ((10, 0), "faster"), ((10, 10), "same")]
)
def test_a_stall_on_every_50th_call_shows_in_the_totals(stall, verdict):
    assert share(findings(40, 1, normal(0.01), stall=stall), verdict) >= 0.95


def test_interruptions_on_both_sides_are_no_stall():
    found = findings(200, 1, normal(0.01), interruptions=0.03)
    assert (share(found, "slower", "faster"), share(found, "same") >= 0.9) == (0, True)


def test_a_quiet_case_stops_early_and_a_hopeless_one_before_the_limit():
    chance = random.Random(0)
    assert settle(chance, 1, normal(0.001)).pairs == 5
    hopeless = settle(chance, 1, normal(0.5))
    assert hopeless.pairs <= MOST_PAIRS
    assert "too noisy" in hopeless.finding(None).reason


def test_two_agreeing_pairs_do_not_make_a_case_same():
    both = measurement([[1.0]] * 2)
    finding = SequentialTest(both, both, 0.5, 0.001).finding(None)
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
        (0, 100, "unclear", "base's value is 0"),
        (math.nan, 100, "unclear", "not finite"),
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
        return SequentialTest(base, head, 0.02, 0.001).finding(None).verdict

    assert (verdict(set_ups=1), verdict(set_ups=3)) == ("slower", "same")
