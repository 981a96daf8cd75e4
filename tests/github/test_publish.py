import subprocess
import sys

import pytest

from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.github.publisher import publish_files
from ci_bench.model.comparison import StoredBaseline
from ci_bench.model.files import serialise
from tests.github import events
from tests.github.api_repository import PULL_REQUEST, REPOSITORY
from tests.github.api_server import Fault
from tests.report.rendered import Page
from tests.report.results import BASE, case, comparison, failed, row

MERGE, HEAD = "a" * 40, "b" * 40
OWN_PULL_REQUEST = events.pull_request(merge=MERGE, head=HEAD, base=BASE)
SLOW = comparison(row("attention", "slower", 1.5), commit=MERGE)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def publish(tmp_path):
    def publish(result=SLOW, **options):
        file = tmp_path / "result.json"
        file.write_bytes(serialise(result))
        defaults = {"repository": None, "pull_request": None, "key": "default", "template": None}
        publish_files([file], **defaults | options)

    return publish


def test_the_command_exits_0_on_a_regression_with_a_personal_token(api, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "personal-token")
    (tmp_path / "slow.json").write_bytes(serialise(SLOW))
    arguments = ["publish", "slow.json", "--repo", REPOSITORY, "--pr", str(PULL_REQUEST)]
    done = subprocess.run([sys.executable, "-m", "ci_bench", *arguments], capture_output=True)
    [comment] = api.comments
    assert (done.returncode, done.stdout) == (0, b"")
    assert f"#issuecomment-{comment.id}".encode() in done.stderr
    assert "1 regression" in comment.body


def test_a_job_needs_no_flags_and_names_the_authors_commit(api, start_job, publish):
    summary = start_job(OWN_PULL_REQUEST)
    publish()
    for text in api.comments[0].body, summary.read_text():
        assert "1 regression" in text
        assert HEAD[:7] in text
        assert MERGE[:7] not in Page(text).text
    assert f"/blob/{MERGE}/benchmarks/bench_model.py" in text  # Its lines were measured.


def test_results_of_another_commit_are_not_passed_off_as_heads(api, start_job, publish):
    start_job(OWN_PULL_REQUEST)
    publish(comparison(row("attention"), commit="c" * 40))
    assert "c" * 7 in api.comments[0].body
    assert HEAD[:7] not in api.comments[0].body


def test_a_fix_turns_the_comment_clean_and_the_late_old_run_leaves_it_so(api, start_job, publish):
    start_job(OWN_PULL_REQUEST, run_id=1)
    publish()
    api.head = "d" * 40
    start_job(events.pull_request(merge="c" * 40, head=api.head, base=BASE), run_id=2)
    publish(comparison(row("attention"), commit="c" * 40))
    summary = start_job(OWN_PULL_REQUEST, run_id=1)
    publish(comparison(row("attention", "slower", 1.5), commit=MERGE, minute=30))
    [comment] = api.comments
    assert "No regressions" in comment.body
    assert "1 regression" in summary.read_text()


def test_the_status_goes_to_the_authors_commit_and_is_an_extra(api, start_job, publish, capsys):
    start_job(OWN_PULL_REQUEST)
    publish()
    assert api.status(HEAD) == "failure"
    api.withheld = {"statuses"}
    publish()
    assert "add `statuses: write`" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("shard", "expected", "said"),
    [(None, ["gpu-box", "mac"], "**mac** left no results"), ((1, 2), [], "only 1 of its 2 shards")],
)
def test_a_runner_or_shard_without_a_file_is_not_green(
    api, start_job, publish, shard, expected, said
):
    start_job(OWN_PULL_REQUEST)
    publish(comparison(row("attention"), commit=MERGE, shard=shard), expected=expected)
    assert (said in api.comments[0].body, api.status(HEAD)) == (True, "error")


def test_each_failing_benchmark_is_marked_once_on_its_line(start_job, publish, capsys):
    start_job(OWN_PULL_REQUEST)
    sizes = [case(f"a[n={n}]", file="b/x,y:z.py", line=12) for n in range(3)]
    slow = [row(one, "slower", 1.1 + n / 10) for n, one in enumerate(sizes)]
    broken = [failed(case(f"b{n}", line=n + 1), "100%\n::error::no") for n in range(30)]
    publish(comparison(*slow, *broken, row(case("fine", line=50)), commit=MERGE))
    *errors, warning = capsys.readouterr().out.splitlines()
    assert len(errors) == 9
    assert errors[0] == (
        "::error title=ci-bench,file=benchmarks/bench_model.py,line=1::"
        "b0 on cuda (gpu-box): exception: 100%25 ::error::no"
    )
    assert warning == (
        "::warning title=ci-bench,file=b/x%2Cy%3Az.py,line=12::"
        "a[n=2] on cuda (gpu-box): +30%25 slower (1.00 ms → 1.30 ms); and 2 others here"
    )


def test_a_regression_shows_its_trend_and_links_to_its_chart(api, start_job, publish, tmp_path):
    (tmp_path / "ci-bench.toml").write_text('github.dashboard-url = "https://example.invalid/b/"')
    start_job(OWN_PULL_REQUEST)
    stored = StoredBaseline(commit=BASE, runs=4, seconds=1, recent=[1.2, 1, 1, 1])
    publish(comparison(row("attention", "slower", 1.5, baseline=stored), commit=MERGE))
    assert (
        "recent runs ▄▁▁▁ → █ this change · [chart](https://example.invalid/b/"
        in api.comments[0].body
    )


def test_5000_cases_fit_with_the_worst_row_and_a_link(api, start_job, publish):
    summary = start_job(OWN_PULL_REQUEST, run_id=42)
    rows = [row(f"注意力_{index}", "slower", 1.1 + index / 1000) for index in range(5000)]
    publish(comparison(*rows, commit=MERGE))
    body = api.comments[0].body
    assert "5,000 regressions" in body
    assert "4999" in body
    assert f"{api.origin}/{REPOSITORY}/actions/runs/42" in body
    assert len(body.encode()) <= 65_536 < summary.stat().st_size <= 2**20


def test_the_summary_survives_a_dead_api(api, start_job, publish):
    summary = start_job(OWN_PULL_REQUEST)
    api.faults = [Fault("GET") for _ in range(10)]
    with pytest.raises(InfrastructureError, match="connection to GitHub's API failed"):
        publish()
    assert "1 regression" in summary.read_text()


def test_a_push_gets_only_the_summary_and_needs_no_token(api, start_job, publish, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    summary = start_job(events.push(MERGE))
    publish()
    assert "1 regression" in summary.read_text()
    assert api.requests == []


def test_a_fork_falls_back_to_the_summary(start_job, publish, monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_TOKEN", "read-only-token")
    summary = start_job(events.pull_request(merge=MERGE, head=HEAD, base=BASE, fork=True))
    publish()
    assert "1 regression" in summary.read_text()
    assert capsys.readouterr().out.startswith("::notice")


def test_a_read_only_token_is_an_error_when_it_is_not_a_forks(start_job, publish, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "read-only-token")
    summary = start_job(OWN_PULL_REQUEST)
    with pytest.raises(InfrastructureError, match="pull-requests: write"):
        publish()
    assert "1 regression" in summary.read_text()


def test_the_template_flag_beats_the_setting_and_neither_can_lose_the_marker(
    api, start_job, publish, tmp_path
):
    start_job(OWN_PULL_REQUEST)
    (tmp_path / "ci-bench.toml").write_text('template = "setting.j2"')
    for name in "setting", "flag":
        (tmp_path / f"{name}.j2").write_text(f"from the {name}")
    publish()
    assert "from the setting" in api.comments[0].body
    publish(template=tmp_path / "flag.j2")
    [comment] = api.comments
    assert "from the flag" in comment.body


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "no pull request"),
        ({"repository": REPOSITORY}, "no pull request"),
        ({"pull_request": 7}, "--repo OWNER/NAME"),
        ({"pull_request": 7, "repository": "project"}, "OWNER/NAME, not 'project'"),
        ({"pull_request": 7, "repository": "example/.."}, "OWNER/NAME"),
        ({"pull_request": 7, "repository": REPOSITORY, "key": "a --> b"}, "a key is"),
    ],
)
def test_wrong_usage_is_named_before_any_request(api, publish, options, cause):
    with pytest.raises(UsageError, match=cause):
        publish(**options)
    assert api.requests == []


def test_the_jobs_pull_request_number_is_not_used_for_another_repository(start_job, publish):
    start_job(OWN_PULL_REQUEST)
    with pytest.raises(UsageError, match="--pr"):
        publish(repository="example/other")


def test_a_damaged_event_file_is_named(start_job, publish, tmp_path):
    start_job(OWN_PULL_REQUEST)
    (tmp_path / "event.json").write_text("{")
    with pytest.raises(UsageError, match="GITHUB_EVENT_PATH"):
        publish()
