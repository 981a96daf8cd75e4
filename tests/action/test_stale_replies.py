"""A verdict survives replies that lag or come out of order, and runs that measure nothing."""

import itertools

import pytest

from tests.github import events
from tests.github.api_server import Fault, Lag
from tests.report.results import row

LABEL = "accept-slowdown"
SLOWER = row("attention", "slower", 1.3)
ALWAYS = 1000


@pytest.fixture(params=["own", "fork"])
def any_source(request, fleet):
    if request.param == "fork":
        fleet.from_a_fork()


def states(api):
    return [one["state"] for one in api.statuses]


def lag(api, path, past, reads=ALWAYS):
    api.lags.append(Lag(path, past, [True] * reads))


def while_measuring(api, fleet):
    fleet.job("box", "in_progress")
    fleet.job("mac", "queued")
    return api.snapshot()


@pytest.mark.parametrize("path", ["/jobs", "/artifacts"])
def test_a_list_that_lags_is_read_again(api, fleet, waits, any_source, path):
    lag(api, path, while_measuring(api, fleet), reads=5)
    fleet.measure()
    assert (states(api), sum(waits)) == (["success"], 60)


def test_a_list_from_before_the_jobs_were_made_is_read_again(api, fleet):
    lag(api, "/jobs", api.snapshot(), reads=2)
    fleet.measure()
    assert states(api) == ["success"]


def test_a_list_that_stays_stale_ends_in_an_error_and_is_never_left_pending(
    api, fleet, waits, any_source
):
    lag(api, "/jobs", while_measuring(api, fleet))
    fleet.measure()
    assert (states(api), sum(waits)) == (["error"], 180)
    assert "still listed it as running" in fleet.comment


@pytest.mark.parametrize("path", ["/jobs", "/artifacts"])
@pytest.mark.parametrize(("reads", "state"), [(0, "failure"), (3, "failure"), (ALWAYS, "error")])
def test_a_re_run_is_never_judged_by_the_attempt_before(api, fleet, any_source, path, reads, state):
    fleet.measure()
    lag(api, path, api.snapshot(), reads)
    api.run_again(fleet.run, "measure box")
    fleet.finish("box", SLOWER)
    fleet.stage("publish")
    assert states(api) == ["success", state]


def test_the_label_finds_the_results_that_the_list_of_runs_lacks(api, fleet, any_source):
    before = api.snapshot()
    before.runs.clear()
    lag(api, "/runs", before)
    fleet.measure(SLOWER)
    api.add_label(LABEL)
    fleet.relabel(LABEL)
    assert states(api) == ["failure", "success"]


def test_the_label_finds_the_results_behind_any_number_of_other_runs(api, fleet):
    fleet.measure(SLOWER)
    for _ in range(40):
        fleet.new_run()
    fleet.run.status = "completed"
    api.add_label(LABEL)
    fleet.relabel(LABEL)
    assert states(api) == ["failure", "success"]


@pytest.mark.parametrize("path", ["/pulls/7", "/events"])
def test_a_label_that_the_api_does_not_show_yet_still_accepts(api, fleet, path):
    fleet.measure(SLOWER)
    lag(api, path, api.snapshot(), reads=3)
    api.add_label(LABEL)
    fleet.relabel(LABEL)
    assert states(api) == ["failure", "success"]


def test_a_push_that_the_api_does_not_show_yet_still_gets_its_status(api, fleet):
    before = api.snapshot()
    lag(api, "/pulls/7", before, reads=3)
    fleet.push()
    fleet.finish("box")
    fleet.finish("mac")
    event = fleet.event
    event.payload["before"] = before.head
    fleet.stage("publish", event)
    assert api.status() == "success"


def test_a_label_that_cannot_see_the_run_under_way_changes_nothing(api, fleet):
    while_measuring(api, fleet)
    api.runs.clear()
    assert (fleet.relabel().status, api.statuses, api.comments) == (0, [], [])


@pytest.mark.parametrize("path", ["/runs", "/jobs", "/artifacts", "/zip"])
def test_a_label_during_an_outage_leaves_the_verdict(api, fleet, any_source, path):
    fleet.measure()
    api.faults = [Fault("GET", 502, path=path) for _ in range(20)]
    fleet.relabel()
    assert (states(api), "No regressions" in fleet.headline) == (["success"], True)


def test_a_label_leaves_the_verdict_of_a_run_that_was_deleted(api, fleet, any_source):
    fleet.measure()
    api.runs.clear()
    fleet.relabel()
    assert (states(api), "No regressions" in fleet.headline) == (["success"], True)


def test_no_order_of_stale_and_fresh_replies_lets_a_label_lower_the_verdict(api, fleet):
    past = while_measuring(api, fleet)
    fleet.measure()
    for runs, *jobs in itertools.product([True, False], repeat=4):
        fleet.new_run().conclusion = "skipped"  # So that the list of runs stays short.
        api.lags = [Lag("/runs", past, [runs]), Lag("/100/jobs", past, jobs)]
        api.lags.append(Lag("/100", past, [True]))
        fleet.relabel()
        fleet.run.conclusion = "skipped"
    assert states(api) == ["success"] * 17


def test_a_watcher_with_an_old_reply_does_not_replace_the_whole_report(api, fleet, any_source):
    fleet.configure("deadline = 0")
    past = while_measuring(api, fleet)
    fleet.measure()
    lag(api, "/jobs", past)
    fleet.stage("watch")
    assert (states(api), "No regressions" in fleet.headline) == (["success"], True)


def test_a_watcher_of_a_re_run_does_replace_it(api, fleet):
    fleet.configure("deadline = 0")
    fleet.measure()
    api.run_again(fleet.run, "measure mac")
    fleet.stage("watch")
    assert states(api) == ["success", "pending"]


@pytest.mark.parametrize(
    ("ending", "new_base", "state"),
    [
        ("cancelled", False, "success"),
        ("skipped", False, "success"),
        ("failure", False, "error"),
        ("cancelled", True, "error"),
        ("skipped", True, "error"),
    ],
)
def test_a_second_run_without_results_counts_only_if_it_failed_or_has_another_base(
    api, fleet, ending, new_base, state
):
    fleet.measure()
    fleet.new_run()
    for name in "box", "mac":
        fleet.job(name, ending)
    fleet.stage("publish", events.edited(fleet.event, "base") if new_base else None)
    assert api.status() == state
    fleet.relabel()
    assert api.status() == state
