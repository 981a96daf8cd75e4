"""The label that accepts a slowdown."""

import pytest

from ci_bench.judge.acceptance import MOST_LIMITS
from tests.report.results import failed, metric, row

LABEL = "accept-slowdown"
SLOWER = row("attention", "slower", 1.30, threshold=0.02)


@pytest.fixture
def accept(api, fleet):
    def accept(*rows):
        fleet.measure(*rows)
        assert api.status() == "failure"
        api.add_label(LABEL)
        fleet.relabel()

    return accept


@pytest.mark.parametrize("fork", [False, True])
def test_the_label_turns_the_status_green_and_the_slowdown_stays_in_sight(api, fleet, fork):
    if fork:
        fleet.from_a_fork()
    fleet.measure(SLOWER)
    assert f"Add the label `{LABEL}`" in fleet.comment
    api.add_label(LABEL.upper())
    step = fleet.relabel()
    assert (api.status(), step.outputs["verdict"]) == ("success", "fine")
    assert "1 accepted slowdown" in fleet.headline
    assert "Accepted by maintainer\n\n- **+30% slower** [`attention`](" in fleet.comment

    api.labels.clear()
    fleet.relabel()
    assert api.status() == "failure"


@pytest.mark.parametrize(
    ("later", "state"),
    [
        ([row("attention", "slower", 1.32)], "success"),
        ([row("attention", "slower", 1.10)], "success"),
        ([row("attention", "slower", 1.40)], "failure"),
        ([row("attention", "slower", 1.30, backend="cpu")], "failure"),
        ([SLOWER, row("softmax", "slower", 1.05)], "failure"),
        ([row("attention", "slower", 1.30, metrics=[metric("slower", 0.9)])], "failure"),
        ([SLOWER, failed("softmax")], "failure"),
    ],
)
def test_a_later_push_is_covered_only_where_it_is_no_worse(api, fleet, accept, later, state):
    accept(SLOWER)
    fleet.push()
    fleet.measure(*later)
    assert api.status() == state


@pytest.mark.parametrize(("later", "state"), [(0.8, "success"), (0.6, "failure")])
def test_a_rate_is_worse_when_it_is_lower(api, fleet, accept, later, state):
    accept(row("generate", metrics=[metric("slower", 0.8)]))
    fleet.push()
    fleet.measure(row("generate", metrics=[metric("slower", later)]))
    assert api.status() == state


def test_small_steps_do_not_move_the_limit_but_adding_the_label_again_does(api, fleet, accept):
    accept(SLOWER)
    for ratio, state in (1.33, "success"), (1.36, "failure"):
        fleet.push()
        fleet.measure(row("attention", "slower", ratio))
        assert api.status() == state
    assert "remove the label and add it again" in fleet.comment
    api.add_label(LABEL)
    fleet.relabel()
    assert api.status() == "success"


def test_a_label_that_came_before_the_results_covers_nothing(api, fleet):
    fleet.job("box", "in_progress")
    measuring = fleet.run
    api.add_label(LABEL)
    fleet.relabel()
    assert (api.comments, api.statuses) == ([], [])
    fleet.run = measuring
    fleet.measure(SLOWER)
    fleet.relabel()
    assert api.status() == "failure"


def test_results_that_appeared_just_after_the_label_are_not_covered(api, fleet):
    fleet.measure(SLOWER)
    api.add_label(LABEL)
    api.labels.clear()  # The next publish read the pull request a moment before.
    fleet.push()
    fleet.measure(row("attention", "slower", 2))
    api.labels.append(LABEL)
    fleet.relabel()
    assert api.status() == "failure"


def test_acceptance_outlasts_a_push_with_no_results(api, fleet, accept):
    accept(SLOWER)
    fleet.push()
    fleet.stage("publish")
    assert api.status() == "error"
    fleet.push()
    fleet.measure(SLOWER)
    assert api.status() == "success"


def test_more_slowdowns_than_the_comment_can_list_are_accepted_together(api, fleet, accept):
    accept(*(row(f"case{number}", "slower", 1.2) for number in range(MOST_LIMITS * 3)))
    assert api.status() == "success"
