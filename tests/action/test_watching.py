"""Stage watch, on a clock that moves only when it sleeps."""

from types import SimpleNamespace

import pytest

from ci_bench.github.action import watch as watch_stage
from tests.github.api_server import Fault, Lag

MINUTE = 60


@pytest.fixture
def watch(api, fleet, monkeypatch):
    """Takes what happens at which minute. Returns when it ended, and each headline's minute."""

    def watch(script):
        clock, start, headlines = SimpleNamespace(now=0), fleet.run.started.timestamp(), {}

        def note():
            if api.comments:
                headlines.setdefault(fleet.headline.split("**")[1], clock.now / MINUTE)

        def sleep(seconds):
            note()
            clock.now += seconds
            for minute in [one for one in script if one * MINUTE <= clock.now]:
                script.pop(minute)()

        monkeypatch.setattr(watch_stage, "time", lambda: start + clock.now)
        monkeypatch.setattr(watch_stage, "sleep", sleep)
        assert fleet.stage("watch").status == 0
        note()
        return clock.now / MINUTE, headlines

    return watch


def start(fleet, *names):
    for name in names:
        fleet.job(name, "queued")


def test_runners_that_end_in_time_are_left_to_stage_publish(api, fleet, watch):
    start(fleet, "box", "mac")
    ended, headlines = watch({2: lambda: fleet.finish("box"), 5: lambda: fleet.finish("mac")})
    assert 5 <= ended <= 5.5
    assert len(api.requests) < 15
    assert (headlines, [one["state"] for one in api.statuses]) == ({}, ["pending"])


@pytest.mark.parametrize("fork", [False, True])
@pytest.mark.parametrize(("setting", "minute"), [("", 10), ("deadline = 180", 3)])
def test_a_late_runner_holds_the_others_back_until_the_deadline_and_then_joins(
    api, fleet, watch, setting, minute, fork
):
    if fork:
        fleet.from_a_fork()
    fleet.configure(setting)
    start(fleet, "box", "mac")
    _, headlines = watch({2: lambda: fleet.finish("box")})
    assert headlines == {"Incomplete: mac pending": pytest.approx(minute, abs=0.01)}
    assert ("cuda on box" in fleet.comment, api.status()) == (True, "pending")
    assert not any("cancel" in path for _, path in api.requests)

    fleet.finish("mac")
    fleet.stage("publish")
    assert ("2 same" in fleet.headline, api.status()) == (True, "success")


def test_a_fleet_that_is_off_is_watched_only_until_the_deadline(api, fleet, watch):
    start(fleet, "box", "mac")
    ended, headlines = watch({})
    assert (ended, list(headlines)) == (
        pytest.approx(10, abs=0.01),
        ["Incomplete: box, mac pending"],
    )
    assert len(api.requests) < 35


def test_an_endless_deadline_costs_few_requests_and_ends_before_the_job_is_killed(
    api, fleet, watch
):
    fleet.configure("deadline = 999_999_999")
    start(fleet, "box", "mac")
    ended, _ = watch({})
    assert ended == pytest.approx(340, abs=0.01)
    assert len(api.requests) < 50 * ended / 60


def test_an_outage_does_not_end_the_watch(api, fleet, watch):
    start(fleet, "box", "mac")
    outage = [Fault("GET", 503) for _ in range(12)]
    _, headlines = watch({1: lambda: api.faults.extend(outage), 2: lambda: fleet.finish("box")})
    assert (api.faults, list(headlines)) == ([], ["Incomplete: mac pending"])


def test_a_forks_run_is_watched_from_before_it_has_jobs(api, fleet, watch):
    fleet.from_a_fork()
    _, headlines = watch({1: lambda: start(fleet, "box", "mac"), 2: lambda: fleet.finish("box")})
    assert list(headlines) == ["Incomplete: mac pending"]


def test_a_run_that_measures_nothing_leaves_the_status_alone(api, fleet, watch):
    fleet.from_a_fork()
    fleet.measure()
    fleet.new_run()
    ended, _ = watch({1: lambda: setattr(fleet.run, "status", "completed")})
    assert (ended < 2, {one["state"] for one in api.statuses}) == (True, {"success"})


@pytest.mark.parametrize("stale", [False, True])
def test_a_forks_event_that_comes_after_the_last_one_publishes_in_its_place(
    api, fleet, watch, stale
):
    fleet.from_a_fork()
    start(fleet, "box", "mac")
    api.lags = [Lag("/jobs", api.snapshot(), [stale])]
    fleet.finish("box")
    fleet.finish("mac")
    watch({})
    assert ("2 same" in fleet.headline, api.status()) == (True, "success")
