"""The rule for cold cases, through the real scheduler with simulated workers."""

import random
from collections import Counter

import pytest

from ci_bench.judge.rule import Policy
from ci_bench.model.run import Case
from ci_bench.worker import protocol
from tests.measure.simulation import Side, check, heavy_tailed, normal

CALLS = (protocol.ColdCall, protocol.FirstCall, protocol.Sample)


def verdicts(ratio, noise, checks=2):
    rng, sides = random.Random(0), (Side(1, noise), Side(ratio, noise))
    rows = (row for _ in range(checks) for row in check(*sides, rng=rng, cold=True)[0])
    return Counter(row.verdict for row in rows)


@pytest.mark.parametrize(("noise", "caught"), [(normal(0.07), 39), (heavy_tailed(0.03), 39)])
def test_half_as_slow_again_is_caught_among_twenty_cases(noise, caught):
    found = verdicts(1.5, noise)
    assert (found["slower"] >= caught, found["same"]) == (True, 0), found


@pytest.mark.parametrize(("noise", "same"), [(normal(0.05), 39), (normal(0.15), 0)])
def test_an_unchanged_case_raises_no_alarm(noise, same):
    found = verdicts(1, noise)
    assert (found["slower"], found["faster"], found["same"] >= same) == (0, 0, True), found


def test_a_faster_start_is_told():
    assert verdicts(0.6, normal(0.05), checks=1) == {"faster": 20}


def test_one_odd_process_does_not_hide_the_change():
    errors = iter([1.0, *[0.0] * 6])  # Base's first process finds nothing in the page cache.
    [row], _ = check(Side(1, lambda rng: next(errors)), Side(1.5), cases=1, cold=True)
    assert (row.verdict, row.pairs) == ("slower", 6)


@pytest.mark.parametrize(("noise", "workers"), [(0.01, 10), (0.5, 14)])
def test_each_call_has_a_new_process_and_fourteen_are_the_most(noise, workers):
    [row], pool = check(Side(1, normal(noise)), Side(1.5, normal(noise)), cases=1, cold=True)
    assert (len(pool.started), pool.server_seconds) == (workers, 0)
    assert "budget" not in (row.reason or "")
    for worker, is_fork in pool.started:
        asked = [one for one in worker.requests if one in CALLS]
        assert (asked, is_fork) == ([protocol.ColdCall], False)
        steps = [worker.requests.index(one) for one in (protocol.EmptyCaches, protocol.OpenBackend)]
        assert steps == sorted(steps)


def test_other_cases_keep_their_forks_and_caches():
    _, pool = check(Side(), Side(), cases=3)
    assert {(fork, protocol.EmptyCaches in one.requests) for one, fork in pool.started} == {
        (True, False)
    }


def test_a_phase_of_a_cold_call_is_judged_by_the_same_rule():
    base, head = (Side(100, laps=[("compile", one, normal(0.05))]) for one in (0.02, 0.03))
    [row], _ = check(base, head, cases=1, cold=True)
    assert [one.verdict for one in row.verdicts] == ["same", "slower", "same"]


def test_a_change_cannot_get_the_wider_threshold_by_asking():
    warm = Case(id="a", file="a", benchmark="a")
    cold, strict = (warm.model_copy(update={"cold": True, "threshold": n}) for n in (None, 0.05))
    sides = (cold, cold), (cold, warm), (warm, cold), (cold, strict)
    assert [Policy().threshold_for(*one) for one in sides] == [0.15, 0.02, 0.02, 0.05]
