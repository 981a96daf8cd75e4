import pytest

from ci_bench.errors import InfrastructureError
from ci_bench.github.action.default_branch import update_tracking_issue
from ci_bench.github.api import connect
from tests.github.api_repository import REPOSITORY, account
from tests.github.api_server import Fault


def tell(*regressions, key="default"):
    return update_tracking_issue(connect(REPOSITORY), key, regressions, f"listing {regressions}")


@pytest.mark.parametrize("token", ["actions-token", "app-token", "personal-token"])
def test_one_issue_is_opened_and_then_updated(api, monkeypatch, token):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    wrote = [tell(), tell("a"), tell("a"), tell("a", "b"), tell()]
    assert list(map(bool, wrote)) == [False, True, False, True, True]
    [issue] = api.issues
    assert issue["body"].endswith("listing ()")


def test_a_closed_issue_opens_again_only_for_news(api):
    tell("a", "b")
    api.issues[0]["state"] = "closed"
    assert tell("b") is None
    tell("b", "c")
    assert [issue["state"] for issue in api.issues] == ["open"]


def test_a_copy_by_someone_else_and_another_key_are_left_alone(api):
    tell("a")
    api.issues[0]["user"] = account("reader")
    tell("a")
    tell("a", key="nightly")
    assert len(api.issues) == 3


def test_a_post_that_only_seemed_to_fail_is_not_doubled(api):
    api.faults = [Fault("POST", 502, applied=True, path="/issues")]
    tell("a")
    assert (api.faults, len(api.issues)) == ([], 1)


def test_a_missing_permission_is_named_once(api):
    api.withheld = {"issues"}
    with pytest.raises(InfrastructureError) as raised:
        tell("a")
    assert str(raised.value).count("add `issues: write`") == 1
