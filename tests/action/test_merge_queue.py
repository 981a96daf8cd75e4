"""A merge queue's commit gets the status that a branch's rules require."""

import pytest

from tests.github import events
from tests.report.results import BASE, bare, row

QUEUED = "e" * 40
SLOWER = row("attention", "slower", 1.3, threshold=0.02)


@pytest.fixture
def enqueue(fleet):
    def enqueue():
        run = fleet.new_run()
        run.event, run.head = "merge_group", QUEUED
        return lambda **inputs: fleet.stage("publish", events.merge_group(QUEUED, BASE), **inputs)

    return enqueue


@pytest.mark.parametrize(
    ("rows", "state"), [([], "success"), ([SLOWER], "failure"), (None, "error")]
)
def test_the_queues_commit_gets_a_status_and_the_comment_stays(api, fleet, enqueue, rows, state):
    fleet.measure()
    before, publish = fleet.comment, enqueue()
    fleet.job("box", "failure") if rows is None else fleet.finish("box", *rows)
    fleet.finish("mac")
    step = publish()
    assert (api.status(QUEUED), api.status(), fleet.comment) == (state, "success", before)
    assert QUEUED[:7] in step.summary


@pytest.mark.parametrize("is_queued", [False, True])
@pytest.mark.parametrize(
    ("fail_on", "verdict", "state"),
    [("regression", "fine", "success"), ("regression, unjudged", "unjudged", "failure")],
)
def test_the_status_counts_what_was_not_judged_and_fails_only_on_request(
    api, fleet, enqueue, is_queued, fail_on, verdict, state
):
    publish = enqueue() if is_queued else lambda **inputs: fleet.stage("publish", **inputs)
    fleet.finish("box", row("fine"), bare("gone", "removed"))
    fleet.finish("mac")
    step = publish(fail_on=fail_on)
    status = api.statuses[-1]
    assert (step.outputs["verdict"], step.status, status["state"]) == (verdict, 0, state)
    assert status["description"] == "1 not judged; otherwise 2 same"


@pytest.mark.parametrize(("ratio", "state"), [(1.31, "success"), (1.6, "failure")])
def test_a_slowdown_that_the_label_accepted_passes_the_queue(api, fleet, enqueue, ratio, state):
    fleet.measure(SLOWER)
    api.add_label("accept-slowdown")
    fleet.relabel("accept-slowdown")
    publish = enqueue()
    fleet.finish("box", row("attention", "slower", ratio))
    fleet.finish("mac")
    publish()
    assert api.status(QUEUED) == state


def test_a_pull_request_that_is_left_out_is_left_out_of_the_queue_too(api, fleet, enqueue):
    fleet.configure('only-paths = "src"')
    publish = enqueue()
    for name in "box", "mac":
        step = fleet.stage("measure", events.merge_group(QUEUED, BASE), machine=name)
        assert step.outputs["verdict"] == "skipped"
        fleet.skip(name)
    publish()
    assert (api.status(QUEUED), api.comments) == ("success", [])


def test_one_job_compares_with_the_commit_ahead_in_the_queue(api, upstream, check_out, use_action):
    ahead = upstream.commit("queue", {"ahead": ""})
    check_out(head := upstream.commit("queue", {"notes": ""}))
    step = use_action(events.merge_group(head, ahead), backends="cpu")
    assert (step.status, api.status(head), api.comments) == (0, "success", []), step.log
    assert ahead[:7] in step.log
