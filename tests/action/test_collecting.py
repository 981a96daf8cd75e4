"""Stage publish for a fleet: one comment and one status, in which missing is not passing."""

import functools
import json
import operator
import zipfile
from pathlib import Path

import pytest

from ci_bench.errors import UsageError
from ci_bench.github import artifacts, workflow_run
from ci_bench.github.comment import Marker
from ci_bench.judge.acceptance import Slowdowns
from ci_bench.model.comparison import Comparison, StoredBaseline
from ci_bench.model.files import parse, serialise
from ci_bench.report.view import build_report
from tests.github import events
from tests.github.api_repository import zipped
from tests.github.api_server import Fault
from tests.report.results import BASE, comparison, failed, measurement, metric, row, run

SLOWER = row("attention", "slower", 1.3)
MACS = serialise(comparison(row("fine"), runner="mac"))


@pytest.fixture(params=["own", "fork"])
def any_source(request, fleet):
    if request.param == "fork":
        fleet.from_a_fork()


def test_two_runners_make_one_comment_and_one_status(api, fleet, any_source):
    step = fleet.measure(SLOWER)
    assert "1 regression" in fleet.headline
    assert api.head[:7] in fleet.headline
    assert "cuda on mac" in fleet.comment
    [status] = api.statuses
    assert (status["commit"], status["state"]) == (api.head, "failure")
    assert status["target_url"] == f"{api.origin}/example/project/actions/runs/{fleet.run.id}"
    assert (step.status, step.outputs["verdict"]) == (0, "regression")
    assert "1 regression" in step.summary
    assert api.tokens_sent_to_storage == []

    fleet.push()
    fleet.measure()
    assert (api.status(), "No regressions: 2 same" in fleet.headline) == ("success", True)


@pytest.mark.parametrize(
    ("state", "step", "said", "status"),
    [
        ("queued", None, "is queued: it is busy or offline", "pending"),
        ("in_progress", "Run ci-bench", "is still measuring", "pending"),
        ("cancelled", None, "never started", "error"),
        ("cancelled", "Run ci-bench", "was cancelled or ran out of time in the step", "error"),
        ("timed_out", "Run ci-bench", "ran out of time in the step", "error"),
        ("failure", "Install", "failed in the step &#34;Install&#34;", "error"),
        ("success", "Run ci-bench", "left no artifact", "error"),
        (None, None, "had no job in this run", "error"),
    ],
)
def test_a_runner_without_results_is_named_and_is_not_green(
    api, fleet, any_source, state, step, said, status
):
    fleet.finish("box")
    if state:
        fleet.job("mac", state, step=step)
    fleet.configure("deadline = 0")
    outcome = fleet.stage("watch" if status == "pending" else "publish", fail_on="never")
    assert f"**mac** {said}" in fleet.comment
    assert ("#### No results yet\n" in fleet.comment) == (status == "pending")
    assert "Incomplete: mac" in fleet.headline
    assert "cuda on box" in fleet.comment
    assert (api.status(), outcome.outputs["verdict"]) == (status, "incomplete")


def test_a_run_with_no_measuring_job_at_all_replaces_a_clean_comment(api, fleet, any_source):
    fleet.measure()
    fleet.push()
    fleet.stage("publish")
    assert ("box, mac missing" in fleet.headline, api.status()) == (True, "error")


def test_a_regression_fails_at_once_while_another_runner_is_awaited(api, fleet):
    fleet.finish("box", SLOWER)
    fleet.job("mac", "queued")
    fleet.configure("deadline = 0")
    fleet.stage("watch")
    assert ("1 regression, mac pending" in fleet.headline, api.status()) == (True, "failure")


def test_shards_merge_and_a_lost_one_is_named(api, fleet):
    fleet.finish("mac")
    fleet.finish("box 1/3", row("a"))
    fleet.finish("box 3/3", row("c"))
    fleet.stage("publish")
    assert ("**box 2/3** had no job" in fleet.comment, api.status()) == (True, "error")
    fleet.finish("box 2/3", row("b"))
    fleet.stage("publish")
    assert ("4 same" in fleet.headline, api.status()) == (True, "success")


def test_a_runner_that_the_change_adds_is_expected_too(api, fleet):
    fleet.job("third", "failure")
    fleet.measure()
    assert "third missing" in fleet.headline


def test_the_default_fleet_binds_all_but_the_change_that_brings_the_workflow(api, fleet, tmp_path):
    (tmp_path / "ci-bench.toml").unlink()
    fleet.measure()
    assert api.status() == "success"
    (tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / ".github/workflows/benchmarks.yml").touch()
    for start in fleet.push, fleet.from_a_fork:
        start()
        fleet.measure()
        assert ("cuda-box missing" in fleet.headline, api.status()) == (True, "error")


def test_the_change_that_mends_bases_settings_can_be_green(api, fleet, any_source):
    fleet.configure("dedline = 1")
    assert "did you mean deadline" in fleet.measure().log
    assert api.status() == "success"


def test_the_artifact_of_an_earlier_attempt_does_not_stand_for_a_job_that_failed(api, fleet):
    fleet.measure(SLOWER)
    fleet.finish("box")
    fleet.stage("publish")
    assert api.status() == "success"
    fleet.job("box", "failure")
    fleet.stage("publish")
    assert api.status() == "error"


def test_a_reusable_workflow_and_another_key_keep_their_jobs_apart(api, fleet):
    fleet.measure()
    for name in "box", "mac":
        api.set_job(fleet.run, f"nightly / measure {name} for slow", "success")
        result = serialise(comparison(SLOWER, runner=name))
        api.add_artifact(fleet.run, f"ci-bench {name} for slow", zipped({"a.json": result}))
    fleet.stage("publish", key="slow")
    assert len(api.comments) == 2
    assert (api.status(), api.status(context="ci-bench/slow")) == ("success", "failure")


@pytest.mark.parametrize(
    ("packed", "cause"),
    [
        (b"no zip", "not a sound zip"),
        (zipped({"a.json": MACS})[:-30], "not a sound zip"),
        (zipped({"a.json": MACS}, zipfile.ZIP_BZIP2), "unknown method"),
        (zipped({"a.txt": MACS}), "exactly one result file"),
        (zipped({"a.json": MACS, "b.json": MACS}), "exactly one result file"),
        (zipped({"a.json": b" " * 2**21 + MACS}), "larger than the limit of 1 MiB"),
        (zipped({"a.json": b"[" * 100_000}), "not valid UTF-8 JSON"),
        (zipped({"a.json": MACS.replace(b'"same"', b'"superb"')}), "is damaged at rows.0.verdict"),
        (zipped({"a.json": MACS.replace(b'"mac"', b'"box"')}), "of another runner"),
        (zipped({"a.json": MACS.replace(b'"paired","head"', b'null,"head"')}), "not compared"),
        (
            zipped({"a.json": serialise(run(measurement("a", 1), runner="mac"))}),
            "is not a ci-bench",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_artifact_costs_only_its_runner(api, fleet, monkeypatch, packed, cause):
    monkeypatch.setattr(artifacts, "MAX_UNPACKED_BYTES", 2**20)
    fleet.from_a_fork()
    fleet.finish("box")
    fleet.upload("mac", packed)
    fleet.stage("publish")
    assert cause in fleet.comment
    assert ("cuda on box" in fleet.comment, api.status()) == (True, "error")


@pytest.mark.parametrize("stated", [0, 2**40])
def test_a_large_download_is_refused_whatever_size_is_stated(api, fleet, monkeypatch, stated):
    monkeypatch.setattr(workflow_run, "MAX_PACKED_BYTES", 2**20)
    fleet.finish("box")
    fleet.upload("mac", bytes(2**20 + 1))["size_in_bytes"] = stated
    fleet.stage("publish")
    assert "larger than the limit" in fleet.comment


def test_an_artifact_writes_no_file_and_offers_no_foreign_command(api, fleet, tmp_path):
    fleet.from_a_fork()
    fleet.finish("box")
    result = comparison(SLOWER, runner="mac", command=["rm", "-r", "everything"])
    document = json.loads(serialise(result)) | {"pull_request": 8}
    fleet.upload("mac", zipped({"../escaped.json": json.dumps(document)}))
    fleet.stage("publish")
    assert ("1 regression" in fleet.headline, "everything" in fleet.comment) == (True, False)
    assert not list(tmp_path.parent.glob("escaped.json"))


def test_a_forks_text_stays_text_and_fits_the_status(api, fleet):
    fleet.from_a_fork()
    fleet.finish("box", failed("a", kind="unavailable", backend="💥" * 200))
    fleet.job("mac", "failure", step="@team <img>\n::error::fake")
    step = fleet.stage("publish")
    assert not any(text in fleet.comment for text in ("@team", "<img>"))
    assert "\n::error::fake" not in step.log
    assert api.status() == "error"


def test_a_run_that_a_push_has_overtaken_publishes_nothing(api, fleet, any_source):
    old = fleet.run
    fleet.job("box", "cancelled")
    fleet.push()
    fleet.measure()
    fleet.run = old
    assert fleet.stage("publish").status == 0
    assert ("No regressions" in fleet.headline, len(api.statuses)) == (True, 1)


def test_a_commits_verdict_is_that_of_its_newest_run_whichever_publishes_last(api, fleet):
    old = fleet.run
    fleet.job("box", "cancelled")
    fleet.new_run()
    fleet.measure()
    fleet.run = old
    fleet.stage("publish")
    assert ("No regressions" in fleet.headline, api.status()) == (True, "success")


def test_a_run_that_a_newer_one_of_the_commit_cancelled_leaves_the_word_to_it(api, fleet):
    old = fleet.run
    fleet.job("box", "cancelled")
    fleet.new_run().status = "pending"
    fleet.run = old
    assert (fleet.stage("publish").status, api.comments, api.statuses) == (0, [], [])


def test_two_runs_whose_plans_failed_do_not_wait_for_each_other_nor_bar_a_re_run(api, fleet):
    first = fleet.run
    fleet.job("${{ matrix.name }}", "skipped", step=None)
    fleet.new_run()
    fleet.job("${{ matrix.name }}", "skipped", step=None)
    first.status = "in_progress"
    fleet.stage("publish")
    assert api.status() == "error"
    fleet.run = first
    fleet.measure()
    assert ("No regressions" in fleet.headline, api.status()) == (True, "success")


def test_a_label_neither_posts_beside_a_run_that_goes_on_nor_undoes_expired_results(api, fleet):
    measuring = fleet.run
    fleet.finish("box")
    fleet.job("mac", "in_progress")
    fleet.relabel()
    assert api.comments == []
    fleet.run = measuring
    fleet.measure()
    measuring.artifacts[0]["expired"] = True
    assert "expired" in fleet.relabel().log
    assert ("No regressions" in fleet.headline, api.status()) == (True, "success")


def test_a_regression_does_not_hide_an_inconclusive_runner(api, fleet):
    fleet.finish("box", SLOWER)
    fleet.finish("mac", row("noisy", "unclear"))
    fleet.stage("publish", fail_on="inconclusive")
    assert api.status() == "failure"


def test_a_forks_run_that_awaits_approval_is_pending(api, fleet):
    fleet.from_a_fork()
    fleet.run.status, fleet.run.conclusion = "completed", "action_required"
    fleet.stage("publish")
    assert (api.status(), api.comments) == ("pending", [])


def test_a_forks_own_job_has_only_its_summary_and_its_colour(api, fleet, use_action, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "read-only-token")
    fleet.from_a_fork()
    fleet.finish("box", SLOWER)
    fleet.finish("mac")
    step = use_action(fleet.event, run_id=fleet.run.id, stage="publish")
    assert (step.status, "1 regression" in step.summary) == (1, True)
    assert "cannot comment" in step.log


@pytest.mark.parametrize("results", ["", "folder"])
def test_a_job_that_checked_out_the_pull_request_refuses_to_publish(
    api, upstream, check_out, use_action, results
):
    upstream.commit("change", {"ci-bench.toml": 'template = "theirs.j2"', "theirs.j2": "fine"})
    event = upstream.pull_request("change")
    check_out(event.commit)
    step = use_action(event, stage="publish", results=results)
    assert (step.status, "has checked out the pull request" in step.log) == (2, True)
    assert api.requests == []


@pytest.mark.parametrize(
    ("withheld", "line", "state"),
    [("statuses", "statuses: write", None), ("pull-requests", "pull-requests: write", "failure")],
)
def test_a_missing_permission_names_its_line_and_costs_nothing_else(
    api, fleet, withheld, line, state
):
    api.withheld = {withheld}
    step = fleet.measure(SLOWER)
    assert (step.status, f"add `{line}`" in step.log) == (3, True)
    assert "1 regression" in step.summary
    assert (api.status(), len(api.comments)) == (state, state is None)


def test_a_job_that_cannot_read_the_run_says_so_in_the_status_and_the_summary(api, fleet):
    api.withheld = {"actions"}
    step = fleet.measure()
    assert step.status == 3
    assert "add `actions: read`" in step.log
    assert (api.status(), "actions: read" in step.summary) == ("error", True)


@pytest.mark.parametrize("path", ["/runs", "/jobs", "/artifacts", "/zip", "/7", "/comments"])
def test_each_request_survives_a_rough_api(api, fleet, path):
    api.faults = [Fault("GET", status, path=path) for status in (None, 502, 429)]
    api.faults += [Fault("POST", 502, applied=True), Fault("POST", None, path=api.head)]
    fleet.measure()
    assert (api.faults, len(api.comments), api.status()) == ([], 1, "success")


def test_a_publish_makes_at_most_16_requests_on_a_thread_of_300(api, fleet, any_source):
    for _ in range(299):
        api.add_comment("reader", "chat")
    for act in (lambda: fleet.measure(SLOWER)), fleet.relabel:
        api.requests.clear()
        act()
        assert len(api.requests) <= 16
        api.add_label("accept-slowdown")
    assert (len(api.comments), api.status()) == (300, "success")


@pytest.mark.parametrize(("key", "suffix"), [("sweep", " for sweep"), ("default", "")])
def test_a_sweep_has_files_and_its_own_comment_but_no_status(api, fleet, use_action, key, suffix):
    fleet.measure()
    sweep = fleet.new_run()
    sweep.event = "workflow_dispatch"
    api.set_job(sweep, f"measure box{suffix}", "success")
    result = serialise(run(measurement("matmul", 0.002), runner="box", commit=BASE))
    api.add_artifact(sweep, f"ci-bench box{suffix}", zipped({"a.json": result}))
    fleet.skip(f"mac{suffix}")
    step = use_action(events.dispatch(BASE), sweep.id, stage="publish", key=key, pull_request=7)
    assert (step.status, len(api.comments), len(api.statuses)) == (0, 2, 1)
    assert all("matmul" in text for text in (step.summary, api.comments[1].body))
    files = sorted(Path(step.outputs["reports"]).iterdir())
    assert [file.suffix for file in files if "matmul" in file.read_text()] == [
        ".csv",
        ".html",
        ".json",
    ]


def leaves(document, path=()):
    if isinstance(document, dict | list) and document:
        pairs = document.items() if isinstance(document, dict) else enumerate(document)
        return [found for key, value in pairs for found in leaves(value, (*path, key))]
    return [path]


def test_no_value_in_an_artifact_can_break_the_report():
    stored = StoredBaseline(commit=BASE, runs=4, seconds=1, recent=[1, 1, 1])
    rows = row("a", "slower", 2, threshold=0.02, baseline=stored, metrics=[metric("slower", 0.5)])
    sound = serialise(comparison(rows, measurements=[measurement("a", 1)], shard=(1, 2)))
    extremes = [0, -1, 1e-320, 1.7e308, 10**400, "NaN", "Infinity", "-Infinity", "", None]
    rendered = 0
    for *parents, last in leaves(json.loads(sound)):
        for value in extremes:
            document = json.loads(sound)
            functools.reduce(operator.getitem, parents, document)[last] = value
            try:
                result = parse(json.dumps(document).encode(), "it", Comparison)
            except UsageError:
                continue
            shown = Slowdowns.of([result])
            assert Marker.read(Marker(key="a", shown=shown).heading).shown == shown
            rendered += bool(
                build_report([result], dashboard_url="https://example.invalid").headline
            )
    assert rendered > 100
