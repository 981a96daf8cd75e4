import dataclasses

import pytest

from ci_bench.git.repository import Repository
from ci_bench.github.action.measure import base_commit
from ci_bench.github.job import Job
from tests.github.upstream import Upstream, git


@pytest.fixture
def upstream(tmp_path):
    """Head is itself a merge of main, and main has moved both before and since."""
    upstream = Upstream(tmp_path)
    upstream.commit("main", {"first": ""})
    upstream.commit("change", {"change": ""})
    upstream.commit("main", {"second": ""})
    git(upstream.folder, "switch", "-q", "change")
    git(upstream.folder, "merge", "-q", "--no-edit", "main")
    upstream.commit("main", {"third": ""})
    return upstream


def judged_against(folder):
    repository, job = Repository(folder), Job.from_environment()
    return repository.merge_base(base_commit(repository, job, job.event.pull_request))


@pytest.mark.parametrize("shallow", [True, False])
@pytest.mark.parametrize(("checked_out", "expected"), [("HEAD", "main"), ("change", "main~1")])
def test_base_is_the_last_commit_of_main_in_the_checkout(
    upstream, start_job, tmp_path, shallow, checked_out, expected
):
    start_job(upstream.pull_request("change", stale_base=upstream.tip("main~2")))
    folder = upstream.check_out(upstream.tip(checked_out), tmp_path / "job", shallow)
    assert judged_against(folder) == upstream.tip(expected)
    assert Repository(folder).is_shallow() <= shallow


def test_the_events_base_serves_when_the_merge_commit_is_gone(upstream, start_job, tmp_path):
    start_job(dataclasses.replace(upstream.pull_request("change"), commit="f" * 40))
    folder = upstream.check_out(upstream.tip("change"), tmp_path / "job")
    assert judged_against(folder) == upstream.tip("main~1")
