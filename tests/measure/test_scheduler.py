"""The paired method on seeded simulations, through the real scheduler and stopping rule."""

import random

import pytest

from ci_bench.judge.sequential import MOST_PAIRS
from tests.measure.simulation import Side, check, exact, heavy_tailed, normal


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


def test_the_budget_ends_a_check_within_one_set_up():
    noisy = Side(process_error=normal(0.1))
    rows, seconds = check(noisy, noisy, budget=3)
    assert 3 <= seconds < 3.1
    assert all("the budget ended" in row.reason for row in rows if row.verdict == "unclear")
    assert share(rows, "unclear") > 0.5


def test_one_seed_gives_one_schedule():
    noisy = Side(process_error=normal(0.02))
    first, again, other = (check(noisy, noisy, rng=random.Random(n), cases=3) for n in (1, 1, 2))
    assert first == again != other
