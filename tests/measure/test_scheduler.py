"""The paired method on seeded simulations, through the real scheduler and stopping rule."""

import random
import statistics
from unittest import mock

import pytest

from ci_bench.judge.sequential import MOST_PAIRS
from tests.measure import simulation
from tests.measure.simulation import Side, check, exact, heavy_tailed, normal, run


def verdicts(count, ratio, bias, stall=(0, 0), **noise):
    """Check pull requests of 20 cases, until `count` cases are judged."""
    rng = random.Random(0)
    base, head = Side(1, bias, stall=stall[0], **noise), Side(ratio, bias, stall=stall[1], **noise)
    return [row for _ in range(count // 20) for row in check(base, head, rng=rng)[0]]


def share(found, *verdicts):
    return sum(row.verdict in verdicts for row in found) / len(found)


def coverage(found, ratio):
    return sum(row.interval[0] <= ratio <= row.interval[1] for row in found) / len(found)


@pytest.mark.parametrize("bias", [normal(0.02), heavy_tailed(0.01)], ids=["normal", "heavy"])
def test_unchanged_pull_requests_seldom_raise_an_alarm(bias):
    pull_requests = 100
    found = verdicts(20 * pull_requests, 1, bias)
    assert share(found, "slower", "faster") * len(found) <= 0.02 * pull_requests
    assert share(found, "unclear") <= 0.1
    assert coverage(found, 1) >= 0.93


@pytest.mark.parametrize(("ratio", "caught"), [(1.03, 0.7), (1.05, 0.95), (1.1, 0.99)])
def test_slowdowns_are_caught_and_their_intervals_hold(ratio, caught):
    found = verdicts(400, ratio, heavy_tailed(0.01))
    assert share(found, "slower") >= caught
    assert coverage(found, ratio) >= 0.93
    if ratio >= 1.05:
        assert share(found, "same") <= 0.01


def test_further_set_ups_settle_noisy_cases_and_their_intervals_hold():
    unchanged = verdicts(100, 1, exact, set_up_error=normal(0.03))
    slowed = verdicts(
        600, 1.03, exact, set_up_error=normal(0.03)
    )  # Where coverage is at its lowest.
    assert share(unchanged, "same") >= 0.99
    assert share(slowed, "slower") >= 0.7
    assert coverage(unchanged, 1) >= 0.93
    # Over 3,000 draws this is 93.4%, right at the target of 93%. A sample of 600 has a standard
    # error of one point, so it can only show that coverage has fallen two points below that.
    assert coverage(slowed, 1.03) >= 0.93 - 0.02


def test_a_speed_up_is_not_left_as_same():
    assert share(verdicts(100, 0.9, normal(0.02)), "faster") >= 0.95


def test_a_change_under_the_threshold_is_same_however_certain():
    assert share(verdicts(20, 1.01, normal(0.0001)), "same") == 1


@pytest.mark.parametrize(
    ("stall", "verdict"), [((0, 10), "slower"), ((10, 0), "faster"), ((10, 10), "same")]
)
def test_a_stall_on_every_50th_call_shows_in_the_totals(stall, verdict):
    assert share(verdicts(40, 1, normal(0.01), stall=stall), verdict) >= 0.95


def test_interruptions_on_both_sides_are_no_stall():
    found = verdicts(200, 1, normal(0.01), interruptions=0.03)
    assert (share(found, "slower", "faster"), share(found, "same") >= 0.9) == (0, True)


def test_a_quiet_case_stops_early_and_a_hopeless_one_before_the_limit():
    assert {row.pairs for row in verdicts(20, 1, normal(0.001))} == {5}
    noisy = Side(process_error=normal(0.5))
    [hopeless], _ = check(noisy, noisy, cases=1)
    assert hopeless.pairs <= MOST_PAIRS
    assert "too noisy" in hopeless.reason


def test_the_budget_that_a_case_is_said_to_need_settles_it():
    sides = Side(1, normal(0.01)), Side(1.1, normal(0.01))
    rows, pool = check(*sides, budget=2)
    assert share(rows, "unclear") > 0.9
    needed = statistics.median(state.head.budget_needed for state in pool.states)
    rows, pool = check(*sides, budget=needed)
    assert share(rows, "slower") >= 0.9
    assert needed < 10 * check(*sides)[1].now


def test_the_budget_ends_a_check_within_one_set_up():
    noisy = Side(process_error=normal(0.1))
    rows, pool = check(noisy, noisy, budget=3)
    assert 3 <= pool.now < 3.1
    assert all("the budget ended" in row.reason for row in rows if row.verdict == "unclear")
    assert share(rows, "unclear") > 0.5


def test_one_seed_gives_one_schedule():
    noisy = Side(process_error=normal(0.02))
    first, again, other = (check(noisy, noisy, rng=random.Random(n), cases=3)[0] for n in (1, 1, 2))
    assert first == again != other


SLOW = 1000
"""A factor with which a pair holds one round, which is quick to simulate."""


def two_orders(rng):
    """A set of two strings is scanned until a hit."""
    return rng.choice([0, 0.4])


@pytest.mark.parametrize(
    "luck", [normal(0.015), normal(0.5), two_orders], ids=["slight", "large", "two orders"]
)
def test_the_luck_of_a_hash_seed_is_no_change(luck):
    side = Side(SLOW, normal(0.005), seed_error=luck)
    with mock.patch.object(simulation, "SERVER_SECONDS", 2 * SLOW):
        rows, _ = check(side, side, cases=40, budget=1e6)
    assert share(rows, "slower", "faster") == 0


@pytest.mark.parametrize("servers", [True, False], ids=["dear seeds", "cheap seeds"])
def test_a_slowdown_shows_through_the_luck_of_hash_seeds(servers):
    base, head = (Side(factor, normal(0.01), seed_error=normal(0.3)) for factor in (1, 3))
    assert share(check(base, head, servers=servers)[0], "slower") == 1


def test_only_a_change_pays_for_more_fork_servers():
    base, head = Side(1, normal(0.005)), Side(1.1, normal(0.005))
    assert [round(check(base, side)[1].server_seconds) for side in (base, head)] == [0, 4]


def test_a_case_that_depends_on_the_seed_asks_for_sixteen_at_most():
    side = Side(seed_error=normal(0.5))
    [row], pool = check(side, side, cases=1)
    assert (row.verdict, "hash seed" in row.reason) == ("unclear", True)
    assert len({one.hash_seed for one in pool.states[0].head.processes}) == 16


@pytest.mark.parametrize(("budget", "pairs"), [(0.001, 1), (1e-9, 0)])
def test_a_millisecond_measures_one_case_however_slow_the_start(budget, pairs):
    def start_slowly(pool, had, *, fresh):
        pool.now += 1

    with mock.patch.object(simulation.SimulatedPool, "change_seed", start_slowly):
        _, pool = check(Side(), Side(), cases=3, budget=budget)
    assert sum(len(state.head.processes) for state in pool.states) == pairs


def test_a_case_alone_gets_more_seeds_only_if_they_matter():
    def seeds(side):
        return len({one.hash_seed for one in run(side, rng=random.Random(0)).processes})

    assert (seeds(Side(1, normal(0.02))), seeds(Side(seed_error=normal(1)))) == (2, 5)


@pytest.mark.parametrize("budget", [9, 12, 15, 20])
def test_pauses_do_not_hide_a_threefold_slowdown_when_the_budget_ends(budget):
    base, head = (Side(factor, normal(0.002), interruptions=0.06) for factor in (1, 3))
    rows, _ = check(base, head, cases=4, budget=budget, servers=False)
    assert {row.verdict for row in rows} == {"slower"}


@pytest.mark.parametrize("noise", [0.002, 0.02])
def test_the_time_left_is_foretold_within_a_factor_of_two(noise):
    said = []

    def start_case(pool, label, seconds_left):
        said.append((pool.now, seconds_left()))

    with mock.patch.object(simulation.SimulatedPool, "start_case", start_case):
        _, pool = check(Side(1, normal(noise)), Side(1, normal(noise)))
    errors = [left / (pool.now - now) for now, left in said if 0.3 < now / pool.now < 0.7]
    assert said[0][1] is None
    assert 0.5 < statistics.median(errors) < 2
