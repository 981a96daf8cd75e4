"""Reach directs the budget. These go through the real scheduler, with simulated workers."""

import random

import pytest

from ci_bench.judge.rule import FALSE_ALARM_RATE, Policy
from ci_bench.report.summary import count
from tests.measure.simulation import Side, check, heavy_tailed, normal

NOISE = heavy_tailed(0.015)


def test_only_the_reached_cases_get_pairs():
    rows, _ = check(Side(1, normal(0.01)), Side(1, normal(0.01)), reached=3)
    assert [row.pairs >= 5 for row in rows] == [row.reached for row in rows]
    assert {(row.verdict, row.pairs, row.interval) for row in rows[3:]} == {("same", 1, None)}
    assert count(rows).remainder() == ["20 same (17 not touched by this change)"]


def test_all_measures_every_case_in_full():
    rows, _ = check(Side(), Side(1.05), cases=3, reached=0, measures_all=True)
    assert {(row.verdict, row.reached) for row in rows} == {("slower", False)}


@pytest.mark.parametrize(
    ("head", "verdict"),
    [
        (Side(1.15, normal(0.01)), "slower"),
        (Side(3, NOISE), "slower"),
        (Side(1 / 1.2, normal(0.01)), "faster"),
        (Side(1, normal(0.01), stall=20), "slower"),
        (Side(1.05, normal(0.01)), "same"),
    ],
)
def test_a_mistake_in_reach_hides_only_a_small_change(head, verdict):
    rows, _ = check(Side(1, normal(0.01)), head, reached=0)
    assert {row.verdict for row in rows} == {verdict}


def test_an_odd_pair_is_outvoted_and_raises_no_alarm():
    side = Side(1, NOISE, interruptions=0.01)
    rows, _ = check(side, side, cases=200, reached=0, rng=random.Random(1))
    pairs = [row.pairs for row in rows]
    assert {row.verdict for row in rows} == {"same"}
    assert pairs.count(3) > 10
    assert sum(one > 3 for one in pairs) <= len(rows) / 20


def test_a_doubt_that_the_budget_leaves_is_no_pass():
    [row], _ = check(Side(), Side(3), cases=1, reached=0, budget=0.01)
    assert (row.verdict, row.pairs) == ("unclear", 1)


def test_a_slow_case_is_screened_for_stalls_only_if_it_is_reached():
    rows, pool = check(Side(10), Side(10, stall=20), cases=2, reached=1)
    assert [row.verdict for row in rows] == ["slower", "same"]
    assert [len(one.seconds) for one in pool.states[1].head.processes] == [5]


@pytest.mark.parametrize("reached", [0, 5, 100])
def test_the_cases_share_one_false_alarm_rate_and_the_reached_get_most(reached):
    _, pool = check(Side(), Side(), cases=100, reached=reached, budget=0.001)
    heads = [state.head for state in pool.states]
    full, spared = (Policy().alpha(heads, None, spared=one) for one in (False, True))
    assert reached * full + (100 - reached) * spared == pytest.approx(FALSE_ALARM_RATE)
    assert not reached or reached * full >= 0.9 * FALSE_ALARM_RATE - 1e-12
