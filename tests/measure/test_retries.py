"""Errors that come and go, on seeded simulations through the real scheduler."""

import random
from collections import Counter
from unittest import mock

import pytest

from ci_bench.measure.case_state import CaseState
from ci_bench.measure.caveats import measuring_caveats
from ci_bench.measure.retries import share_collision
from ci_bench.measure.worker import Stop, WorkerFailure
from tests.judge.simulated_pairs import measurement
from tests.measure.simulation import Side, check

FAILED = Stop(WorkerFailure(kind="exception", message="ValueError"))


def word(row):
    return row.verdict if row.verdict != "error" else "known" if row.known else "new"


def verdicts(base, head, checks=1):
    rng = random.Random(0)
    return Counter(
        word(row) for _ in range(checks) for row in check(base, head, rng=rng, cases=24)[0]
    )


@pytest.mark.parametrize("rate", [0.15, 0.5])
def test_a_case_as_flaky_as_on_base_is_neither_new_nor_fixed(rate):
    seen = verdicts(Side(failures=rate), Side(failures=rate), checks=5)
    assert seen["new"] + seen["fixed"] == 0
    assert seen["same"] >= 0.9 * 5 * 24


@pytest.mark.parametrize(("on_base", "on_head"), [(0, 1), (0, 0.5), (0.05, 1)])
def test_a_failure_that_head_has_far_more_often_is_new(on_base, on_head):
    assert verdicts(Side(failures=on_base), Side(failures=on_head))["new"] >= 23


def test_lasting_failures_are_known_or_fixed():
    broken = Side(failures=1)
    assert (verdicts(broken, broken), verdicts(broken, Side())) == ({"known": 24}, {"fixed": 24})


def test_a_plain_error_is_cheap_to_confirm_and_is_proved_once_for_all_that_have_it():
    one, many = (check(Side(), Side(failures=1), cases=n)[1].set_ups for n in (1, 100))
    assert one <= 10
    assert many <= 5 * 100 + 15


def test_a_hang_is_waited_for_only_twice():
    [row], pool = check(Side(), Side(failures=1, hangs=True), cases=1)
    assert (word(row), pool.now // pool.settings.timeout) == ("new", 2)


@pytest.mark.parametrize(
    ("base", "budget"),
    [(Side(), 400), (Side(failures=1, hangs=True), 700)],
    ids=["no time for head", "no time for base"],
)
def test_retries_stay_inside_the_budget_and_an_unconfirmed_error_is_told(base, budget):
    [row], pool = check(base, Side(failures=1, hangs=True), cases=1, budget=budget)
    assert (row.verdict, pool.now <= budget) == ("unclear", True)
    [caveat] = measuring_caveats(pool.states, [], mock.MagicMock(), budget, [])
    assert "c0 on cpu (bench_a.py::c0 failed)" in caveat.message


@pytest.mark.parametrize(
    ("base", "head"), [(0, 1), (1, 0), (0.4, 0.4)], ids=["head loses", "base loses", "a race"]
)
def test_workers_that_only_collide_are_measured_in_turn(base, head):
    assert verdicts(Side(collisions=base), Side(collisions=head)) == {"same": 24}


def test_a_collision_is_proven_once_for_all_that_fail_in_the_same_words():
    proven, alike, other = (CaseState(measurement([]), None, measurement([])) for _ in "123")
    alike.base_attempts.failures.append(FAILED.failure)
    other.base_attempts.failures.append(WorkerFailure(kind="exception", message="KeyError"))
    proven.take_turns_after(FAILED.failure)
    share_collision(proven, [proven, alike, other])
    assert (alike.one_at_a_time, alike.base_attempts.failures) == (True, [])
    assert not other.one_at_a_time
