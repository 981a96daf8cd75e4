"""The stages that measure, and publishing from a folder of results."""

import dataclasses
import gzip
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from ci_bench.github.action.inputs_outputs import Inputs
from ci_bench.github.action.measure import command_line, find_base
from ci_bench.github.action.publish import publish_own_result
from ci_bench.github.job import Job
from ci_bench.model.files import read_result, serialise
from ci_bench.store.store import open_store
from tests.action import small_project
from tests.action.shipped import ACTION, load
from tests.github import events
from tests.github.upstream import git
from tests.report.results import BASE, HEAD, bare, comparison, failed, measurement, row, run

PULL_REQUEST = events.pull_request(merge=HEAD, head="b" * 40, base=BASE)
SAME, SLOWER = row("same"), row("slower", "slower", 2)
BROKEN, UNAVAILABLE = failed("broken"), failed("gone", kind="unavailable", backend="mps")
NEW = bare("new", "new", value=1.0)
REMOVED = bare("gone", "removed")


@pytest.fixture
def publish(use_action, tmp_path):
    """Stage publish, on these artifacts."""

    def publish(*results, event=PULL_REQUEST, **inputs):
        folder = tmp_path / "artifacts"
        for index, result in enumerate(results):
            (folder / str(index)).mkdir(parents=True, exist_ok=True)
            (folder / str(index) / "result.json").write_bytes(serialise(result))
        return use_action(event, stage="publish", results=folder, **inputs)

    return publish


def arguments_now():
    inputs = Inputs.from_environment()
    return command_line(inputs, find_base(inputs, Job.from_environment()), "out", "traces")


def has_baselines(upstream):
    return bool(git(upstream.folder, "branch", "--list", "ci-bench-data"))


@pytest.mark.parametrize(
    ("rows", "fail_on", "verdict", "status"),
    [
        ([SAME], None, "fine", 0),
        ([SLOWER], None, "regression", 1),
        ([SAME, BROKEN], None, "error", 1),
        ([NEW], None, "inconclusive", 0),
        ([NEW], "inconclusive", "inconclusive", 4),
        ([SAME, REMOVED], None, "fine", 0),
        ([SAME, REMOVED], "regression, unjudged", "unjudged", 4),
        ([SAME, NEW], "unjudged", "fine", 0),
        ([SLOWER], "error", "regression", 0),
        ([SLOWER, BROKEN], "error", "regression", 1),
        ([SLOWER, BROKEN], "never", "regression", 0),
        ([SAME, UNAVAILABLE], "never", "incomplete", 3),
        ([SLOWER, UNAVAILABLE], "never", "regression", 3),
    ],
)
def test_fail_on_decides_the_job_and_never_the_comment(
    api, publish, rows, fail_on, verdict, status
):
    step = publish(comparison(*rows, method="stored"), **({"fail_on": fail_on} if fail_on else {}))
    assert (step.outputs["verdict"], step.status) == (verdict, status)
    assert len(api.comments) == 1


@pytest.mark.parametrize("runners", [1, 5])
def test_the_status_counts_what_was_not_judged_beside_other_problems(api, publish, runners):
    results = [comparison(SLOWER, BROKEN, REMOVED)]
    results += [comparison(UNAVAILABLE, runner=f"{'long-' * 10}{n}") for n in range(1, runners)]
    publish(*results)
    text = api.statuses[-1]["description"]
    assert text.startswith("1 regression, 1 new error") and text.endswith("; 1 not judged"), text
    assert ("…; 1" in text) == (runners > 1)


def test_artifacts_are_merged_and_every_declared_output_is_set(publish, tmp_path):
    step = publish(comparison(SLOWER, BROKEN), comparison(SLOWER, runner="mac"))
    assert step.outputs == {
        "verdict": "regression",
        "regressions": "2",
        "new-errors": "1",
        "results": str(tmp_path / "artifacts"),
    }
    assert {*step.outputs, "artifact", "matrix", "reports"} == load(ACTION)["outputs"].keys()


@pytest.mark.parametrize("damaged", [False, True])
def test_no_results_replace_a_clean_comment_and_fail(api, publish, tmp_path, damaged):
    publish(comparison(SAME))
    file = tmp_path / "artifacts/0/result.json"
    file.write_text("{") if damaged else file.unlink()
    step = publish(fail_on="never")
    assert (step.status, step.outputs["verdict"]) == (3, "incomplete")
    [comment] = api.comments
    assert "missing** · bbbbbbb" in comment.body
    assert "No results" in step.summary


def test_a_forks_regression_reaches_the_summary_and_fails_the_job(publish, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "read-only-token")
    fork = events.pull_request(merge=HEAD, head="b" * 40, base=BASE, fork=True)
    step = publish(comparison(SLOWER), event=fork)
    assert step.status == 1
    assert "1 regression" in step.summary


@pytest.mark.parametrize(
    ("change", "recorded"),
    [
        ({}, True),
        ({"name": "schedule", "payload": {}}, True),
        ({"ref": "refs/heads/other"}, False),
        ({"name": "pull_request", "payload": PULL_REQUEST.payload}, False),
        ({"ref": "refs/tags/main"}, False),
        ({"name": "workflow_dispatch"}, False),
        ({"name": "pull_request_target", "payload": PULL_REQUEST.payload}, False),
    ],
)
def test_only_the_default_branch_is_recorded(upstream, check_out, publish, change, recorded):
    commit = upstream.tip("main")
    check_out(commit)
    event = dataclasses.replace(events.push(commit), **change)
    assert publish(run(measurement("case", 1.0), commit=commit), event=event).status == 0
    assert has_baselines(upstream) == recorded


def test_a_run_of_another_commit_is_no_baseline(upstream, check_out, publish):
    check_out(upstream.tip("main"))
    step = publish(run(measurement("case", 1.0)), event=events.push(upstream.tip("main")))
    assert step.status == 2
    assert "cannot be a baseline" in step.log
    assert not has_baselines(upstream)


def test_a_refused_push_fails_and_names_the_permission(upstream, check_out, publish):
    commit = upstream.tip("main")
    check_out(commit)
    git(upstream.folder, "config", "receive.hideRefs", "refs/heads/ci-bench-data")
    step = publish(run(measurement("case", 1.0), commit=commit), event=events.push(commit))
    assert step.status == 3
    assert "hidden ref" in step.log
    assert "`contents: write`" in step.log


def test_a_push_that_a_ruleset_refuses_quotes_the_rule_and_blames_no_permission(
    upstream, check_out, publish
):
    check_out(commit := upstream.tip("main"))
    hook = upstream.folder / ".git/hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho 'error: GH013: Rules\n\n- It must be signed.'; exit 1")
    hook.chmod(0o755)
    step = publish(run(measurement("case", 1.0), commit=commit), event=events.push(commit))
    assert (step.status, "contents: write" in step.log) == (3, False)
    assert re.search("It must be signed.*Exclude by pattern and enter ci-bench-data", step.log)


def test_one_job_comments_on_a_regression_and_then_fails(api, upstream, check_out, use_action):
    head = upstream.commit("change", small_project.library(passes=3))
    event = upstream.pull_request("change")
    check_out(head)
    step = use_action(event, backends="cpu", runner="my box")
    assert step.status == 1, step.log
    assert "1 regression" in api.comments[0].body
    [file] = Path(step.outputs["results"]).rglob("*.json")
    result = read_result(file)
    traces = [file.parent / "traces" / f"{name}.gz" for name in result.rows[0].explanation.traces]
    assert [b"traceEvents" in gzip.decompress(one.read_bytes()) for one in traces] == [True, True]
    assert (result.head.runner, result.base_commit) == ("my box", upstream.tip("main"))
    assert not has_baselines(upstream)


def test_one_job_takes_the_accept_label_from_base(api, upstream, check_out, set_inputs, start_job):
    head = upstream.commit("change", {"ci-bench.toml": '[github]\naccept-label = "bug"'})
    event = upstream.pull_request("change")
    check_out(head)
    git(Path.cwd(), "fetch", "-q", "origin", "main")
    start_job(event)
    set_inputs()
    result = comparison(SLOWER).model_copy(update={"base_commit": upstream.tip("main")})
    publish_own_result(result, Inputs.from_environment(), Job.from_environment())
    assert "Add the label `accept-slowdown`" in api.comments[0].body


def test_measuring_writes_nothing_and_stops_the_benchmarks_commands(
    api, upstream, check_out, use_action
):
    failing = small_project.BENCHMARK.replace("return total", "raise ValueError('::error::fake')")
    commit = upstream.commit("main", {"benchmarks/bench_total.py": failing})
    check_out(commit)
    step = use_action(events.push(commit), stage="measure", backends="cpu")
    assert (step.status, step.outputs["verdict"]) == (0, "error")
    stopped = r"::stop-commands::(\w{32})\n(?s:.*)::error::fake(?s:.*)\n::\1::\n"
    marked = r"::error title=ci-bench,file=benchmarks/bench_total.py,line=4::summing on cpu.*\n"
    assert re.fullmatch(stopped + marked, step.log)
    assert (api.requests, has_baselines(upstream)) == ([], False)


def test_one_job_that_measures_nothing_says_so(api, upstream, check_out, use_action):
    upstream.commit("change", {"notes": ""})
    event = upstream.pull_request("change")
    check_out(event.commit)
    step = use_action(event, args="-k matches-nothing", fail_on="never")
    assert step.status == 2
    assert "no results" in api.comments[0].body


def test_a_cancelled_job_leaves_no_worker(upstream, check_out, set_inputs, start_job, tmp_path):
    started = tmp_path / "worker"
    hang = (
        f"import os, time; open('{started}.new', 'w').write(str(os.getpid())); "
        f"os.rename('{started}.new', '{started}'); time.sleep(600)"
    )
    files = {"benchmarks/bench_total.py": small_project.BENCHMARK.replace("return total", hang)}
    commit = upstream.commit("main", files)
    check_out(commit)
    set_inputs(stage="measure", backends="cpu")
    start_job(events.push(commit))
    with subprocess.Popen(
        [sys.executable, "-I", "-m", "ci_bench", "action"],
    ) as step:
        while not started.exists():
            assert step.poll() is None
            time.sleep(0.05)
        worker = psutil.Process(int(started.read_text()))
        step.send_signal(signal.SIGINT)
    assert step.returncode != 0
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE


def test_inputs_become_arguments_with_no_shell(upstream, check_out, set_inputs, start_job):
    upstream.commit("change", {"notes": ""})
    event = upstream.pull_request("change")
    check_out(event.commit)
    set_inputs(backends="cpu, cuda", args="-k '$(a b)'\n*.py", check_args="--mode paired")

    def arguments(event):
        start_job(event)
        return arguments_now()

    common, own = ["--output=out", "--backend=cpu,cuda"], ["-k", "$(a b)", "*.py"]
    base = [f"--base={upstream.tip('main')}", "--store=branch:ci-bench-data", "--traces=traces"]
    assert arguments(event) == ["check", *common, *base, "--mode", "paired", *own]
    assert arguments(events.push(event.commit)) == ["run", *common, *own]


def test_a_sweeps_inputs_become_flags_and_its_base_is_fetched(
    upstream, check_out, set_inputs, start_job
):
    head = upstream.commit("change", {"notes": ""})
    check_out(head)
    start_job(events.dispatch(head))
    choices = {"suite": "ops", "size": "small", "device_id": 1, "filter": "-it's"}
    set_inputs(base="main", params="dtype=a,b 'text=x y'", **choices)
    assert arguments_now() == [
        *("check", "--output=out", "--device-id=1", "--suite=ops", "--size=small"),
        *("--param=dtype=a,b", "--param=text=x y", "-k", "-it's"),
        *(f"--base={upstream.tip('main')}", "--store=branch:ci-bench-data", "--traces=traces"),
    ]


@pytest.mark.parametrize("base", ["nowhere", "--upload-pack=x", "main:refs/heads/new"])
def test_a_base_that_is_no_ref_is_named(upstream, check_out, use_action, base):
    check_out(upstream.tip("main"))
    step = use_action(events.dispatch(upstream.tip("main")), stage="measure", base=base)
    assert (step.status, "input base" in step.log) == (2, True)


def test_a_lasting_regression_reaches_the_summary_and_one_issue_and_the_dashboard(
    api, upstream, check_out, publish, use_action
):
    settings = {"ci-bench.toml": "github.tracking-issue = true"}
    commits = [upstream.commit("main", settings | {"n": str(number)}) for number in range(26)]
    runs = [
        run(measurement("case", (1.5 if at >= 18 else 1) + at % 3 / 500), commit=one, minute=at)
        for at, one in enumerate(commits)
    ]
    check_out(commits[-1])
    with open_store("branch:ci-bench-data", Path.cwd()) as store:
        store.add(runs[:-1])
    for _ in range(2):
        step = publish(runs[-1], event=events.push(commits[-1]))
    [issue] = api.issues
    assert all(f"/commit/{commits[18]}" in text for text in (step.summary, issue["body"]))
    site = use_action(events.dispatch(commits[-1]), stage="dashboard").outputs["reports"]
    assert Path(site, "index.html").is_file()


@pytest.mark.parametrize(
    ("name", "cause"),
    [("pull_request", "checked out base"), ("pull_request_target", "write token")],
)
def test_base_is_never_measured_against_itself(upstream, check_out, use_action, name, cause):
    upstream.commit("change", small_project.library(passes=3))
    event = dataclasses.replace(upstream.pull_request("change"), name=name)
    check_out(upstream.tip("main"))
    step = use_action(event, stage="measure")
    assert step.status == 2
    assert cause in step.log


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"stage": "mesure"}, "input stage must be one of"),
        ({"stage": "bisect"}, "needs the inputs base"),
        ({"pull_request": "seven"}, "input pull-request must be a number"),
        ({"results": "folder"}, "input results is for stage publish"),
        ({"fail_on": "regressions"}, "input fail-on"),
        ({"fail_on": "never, error"}, "input fail-on"),
        ({"fail_on": ""}, "input fail-on"),
        ({"args": "-k 'open"}, "input args cannot be split"),
        ({"check_args": "--output=x"}, "input check-args cannot hold --output"),
        ({"key": "two\nlines"}, "a key is"),
        ({"store": ""}, "input store is empty"),
        ({"machine": "mac"}, "input machine is for stage measure, not both"),
        ({"stage": "publish", "install": "make"}, "input install is for stage measure or"),
        ({"sweep": "base=main"}, "input sweep must be a JSON object"),
        ({"sweep": "[1]"}, "input sweep must be a JSON object"),
        ({"stage": "measure", "machine": "max"}, "github.fleet has only cuda-box, mac"),
        ({"working_directory": "absent"}, "input working-directory, absent: No such"),
    ],
)
def test_a_bad_input_is_one_error_line(use_action, inputs, cause):
    step = use_action(PULL_REQUEST, **inputs)
    [line] = step.log.splitlines()
    assert step.status == 2
    assert line.startswith("::error")
    assert cause in line
