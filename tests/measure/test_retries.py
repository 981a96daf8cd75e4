"""Errors that come and go, with seeded stand-ins for the workers."""

import random

import pytest

from ci_bench.measure.case_state import CaseState
from ci_bench.measure.retries import Retries, share_collision
from ci_bench.measure.worker import Stop, WorkerFailure
from tests.judge.simulated_pairs import measurement

FAILED = Stop(WorkerFailure(kind="exception", message="ValueError"))


def verdict(chance, head_rate, base_rate, collides=lambda: (None, None)):
    def run_alone(version):
        return FAILED if chance.random() < (base_rate if version else head_rate) else None

    state = CaseState(measurement([]), None, measurement([]), base_has_case=True)
    pairs = 0
    while pairs < 8 and state.runs and state.paired:
        stops = run_alone(None), run_alone("head")
        if not (any(stops) or state.one_at_a_time):
            stops = collides()
        if any(stops):
            Retries(state, run_alone, has_own_version=False).settle(*stops)
        else:
            pairs += 1
            state.head_attempts.passed = state.base_attempts.passed = True
    if state.head.error:
        return "known" if state.base.error else "new"
    return "fixed" if state.base.error and state.base.error.kind != "unavailable" else "measured"


def verdicts(head_rate, base_rate):
    chance = random.Random(0)
    return [verdict(chance, head_rate, base_rate) for _ in range(500)]


def test_a_case_as_flaky_as_on_base_is_seldom_new_or_fixed():
    seen = verdicts(0.15, 0.15)
    assert seen.count("new") + seen.count("fixed") <= 10
    assert seen.count("measured") >= 475


def test_a_failure_that_only_head_has_is_new_even_if_it_comes_and_goes():
    assert set(verdicts(1, 0)) == {"new"}
    assert verdicts(0.5, 0).count("new") >= 475


def test_lasting_failures_are_known_or_fixed():
    assert (set(verdicts(1, 1)), set(verdicts(0, 1))) == ({"known"}, {"fixed"})


@pytest.mark.parametrize(
    "outcomes",
    [[(FAILED, None)], [(None, FAILED)], [(FAILED, None), (None, FAILED), (None, None)]],
    ids=["head loses", "base loses", "a race"],
)
def test_workers_that_only_collide_are_measured_in_turn(outcomes):
    chance = random.Random(0)
    seen = {verdict(chance, 0, 0, lambda: chance.choice(outcomes)) for _ in range(200)}
    assert seen == {"measured"}


def test_a_collision_is_proven_once_for_all_that_fail_in_the_same_words():
    proven, alike, other = (CaseState(measurement([]), None, measurement([])) for _ in "123")
    alike.base_attempts.failures.append(FAILED.failure)
    other.base_attempts.failures.append(WorkerFailure(kind="exception", message="KeyError"))
    proven.take_turns_after(FAILED.failure)
    share_collision(proven, [proven, alike, other])
    assert (alike.one_at_a_time, alike.base_attempts.failures) == (True, [])
    assert not other.one_at_a_time
