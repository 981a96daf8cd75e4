from datetime import datetime, timezone

import pytest

from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.github.api import connect
from ci_bench.github.comment import Marker, Thread
from tests.github.api_repository import ACTIONS_BOT, PULL_REQUEST, REPOSITORY
from tests.github.api_server import Fault

OLD, NEW, NEWEST = "a" * 40, "b" * 40, "c" * 40
MARKED = Marker(key="default").heading


def post(text, key="default", number=PULL_REQUEST, head=None, **fields):
    marker, thread = Marker(key=key, **fields), Thread(connect(REPOSITORY), number)
    return thread.post(marker, lambda previous: marker.heading + text, head).outcome


def texts(api):
    return [comment.body.rpartition("-->\n\n")[2] for comment in api.comments]


def at(hour):
    return datetime(2026, 1, 1, hour, tzinfo=timezone.utc)


@pytest.fixture(params=["actions-token", "app-token", "personal-token"])
def any_token(request, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", request.param)


def test_the_comment_is_posted_once_and_then_updated(api, any_token):
    assert [post("slower"), post("clean"), post("clean")] == ["posted", "updated", "unchanged"]
    assert texts(api) == ["clean"]


@pytest.mark.parametrize(("position", "requests"), [(150, 4), (300, 5)])
def test_the_comment_is_found_on_a_later_page_in_few_requests(api, position, requests):
    for number in range(1, 301):
        api.add_comment(*((ACTIONS_BOT, MARKED) if number == position else ("reader", "chat")))
    assert post("clean") == "updated"
    assert len(api.comments) == 300
    assert texts(api)[position - 1] == "clean"
    assert len(api.requests) == requests


@pytest.mark.parametrize("author", ["reader", "another-app[bot]", "example-app", None])
def test_a_copy_by_someone_else_is_left_alone(api, any_token, author):
    api.add_comment(author, MARKED + "pasted")
    post("first")
    post("second")
    assert texts(api) == ["pasted", "second"]


def test_a_quotation_by_the_tokens_own_user_is_left_alone(api, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "personal-token")
    api.add_comment("maintainer", f"> {MARKED}quoted")
    post("ours")
    assert texts(api) == ["quoted", "ours"]


def test_a_damaged_marker_is_not_ours(api):
    api.add_comment(ACTIONS_BOT, '<!-- ci-bench {"key": 1} -->\n\nother')
    post("ours")
    assert texts(api) == ["other", "ours"]


def test_each_key_has_its_own_comment(api):
    post("one", key="gpu-nightly")
    post("two", key="gpu")
    post("three", key="gpu")
    assert texts(api) == ["one", "three"]


@pytest.mark.parametrize(
    ("head", "older", "newer"),
    [
        pytest.param(
            NEW,
            {"commit": OLD, "measured_at": at(2)},
            {"commit": NEW, "measured_at": at(1)},
            id="an old commit that was measured last",
        ),
        pytest.param(
            NEWEST,
            {"commit": OLD, "run_id": 9, "measured_at": at(2)},
            {"commit": NEW, "run_id": 10, "measured_at": at(1)},
            id="head has moved past both",
        ),
        pytest.param(
            NEW, {"commit": NEW, "run_id": 9}, {"commit": NEW, "run_id": 10}, id="one commit"
        ),
        pytest.param(
            NEW,
            {"commit": NEW, "measured_at": at(1)},
            {"commit": NEW, "measured_at": at(2)},
            id="one commit, outside Actions",
        ),
    ],
)
def test_the_newer_run_wins_in_either_order(api, head, older, newer):
    older, newer = older | {"head": head}, newer | {"head": head}
    post("older", **older)
    assert post("newer", **newer) == "updated"
    assert post("older", **older) == "superseded"
    assert texts(api) == ["newer"]


def test_a_rerun_replaces_its_comment_whatever_the_runners_clock_said(api):
    post("first attempt", commit=NEW, run_id=9, measured_at=at(2))
    post("second attempt", commit=NEW, run_id=9, measured_at=at(1))
    assert texts(api) == ["second attempt"]


@pytest.mark.parametrize("status", [None, 500, 502])
@pytest.mark.parametrize("applied", [False, True])
def test_a_failed_post_is_neither_lost_nor_doubled(api, any_token, status, applied):
    api.faults = [Fault("POST", status, applied=applied)]
    post("verdict")
    assert not api.faults
    assert texts(api) == ["verdict"]


@pytest.mark.parametrize(
    "fault",
    [
        Fault("GET", 503),
        Fault("GET", None),
        Fault("GET", 200, headers={"Content-Length": "5"}),
        Fault("GET", 403, "API rate limit exceeded", path="/user"),
        Fault("PATCH", 502),
        Fault("PATCH", None, applied=True),
    ],
    ids=repr,
)
def test_an_update_survives_a_failure(api, any_token, fault):
    post("slower")
    api.faults = [fault]
    post("clean")
    assert not api.faults
    assert texts(api) == ["clean"]


def test_a_comment_deleted_just_before_the_update_is_posted_again(api):
    post("slower")
    api.faults = [Fault("PATCH", 404, "Not Found")]
    assert post("clean") == "posted"


@pytest.mark.parametrize(
    ("fault", "wait"),
    [
        (Fault("POST", 403, headers={"Retry-After": "17"}), 17),
        (Fault("POST", 429, headers={"x-ratelimit-remaining": "0", "x-ratelimit-reset": "90"}), 41),
        (Fault("POST", 403, "You have exceeded a secondary rate limit."), 60),
        (Fault("POST", 429), 60),
    ],
)
def test_a_rate_limit_is_waited_out(api, waits, monkeypatch, fault, wait):
    monkeypatch.setattr("ci_bench.github.api.time", lambda: 50)
    api.faults = [fault]
    assert post("verdict") == "posted"
    assert waits == [wait]


def test_a_long_rate_limit_is_reported_rather_than_waited_out(api, waits):
    api.faults = [Fault("GET", 403, "API rate limit exceeded", {"Retry-After": "3000"})]
    with pytest.raises(InfrastructureError, match=r"rate limit exceeded.*try again in 50 min"):
        post("verdict")
    assert waits == []


def test_retries_are_bounded(api, waits):
    api.faults = [Fault("GET", 502) for _ in range(20)]
    with pytest.raises(InfrastructureError, match=r"502.*gave up after 5 attempts"):
        post("verdict")
    assert waits == [2, 4, 8, 16]
    assert len(api.requests) == 5


@pytest.mark.parametrize(
    ("token", "number", "advice"),
    [
        ("read-only-token", PULL_REQUEST, "add `pull-requests: write`"),
        ("expired-token", PULL_REQUEST, "GITHUB_TOKEN is wrong"),
        ("actions-token", 8, r"example/project#8.*check the repository and the number"),
    ],
)
def test_a_refusal_says_what_to_do_and_is_not_retried(monkeypatch, waits, token, number, advice):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    with pytest.raises(InfrastructureError, match=advice):
        post("verdict", number=number)
    assert waits == []


def test_a_redirected_post_is_not_taken_for_success(api):
    api.faults = [Fault("POST", 307, "Moved Permanently")]
    with pytest.raises(InfrastructureError, match="renamed"):
        post("verdict")


def test_a_url_that_is_not_the_api_is_named(api):
    api.faults = [Fault("GET", 200, "Welcome")]
    with pytest.raises(InfrastructureError, match="GITHUB_API_URL"):
        post("verdict")


@pytest.mark.parametrize(
    ("name", "value"),
    [("GITHUB_TOKEN", ""), ("GITHUB_TOKEN", "top\nsecret"), ("GITHUB_API_URL", "127.0.0.1")],
)
def test_a_bad_variable_is_named_but_not_printed(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=name) as raised:
        connect(REPOSITORY)
    assert "secret" not in str(raised.value)
