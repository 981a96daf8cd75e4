"""Scoring another commit of ci-bench beside the working tree."""

from dataclasses import replace

import pytest

from benchmarks.accuracy.journal import Journal
from benchmarks.accuracy.scenarios import SCENARIOS
from benchmarks.accuracy.summary import summarise
from benchmarks.accuracy.tools.contenders import contenders
from benchmarks.accuracy.tools.other_commit import OtherCommit
from benchmarks.accuracy.tools.tool import Judgement, ToolFailed
from benchmarks.accuracy.trials import Plan, run_plan


class ToolThatTakes:
    def __init__(self, seconds):
        self.seconds = seconds

    def command(self, pull_request):
        return "wait"

    def benchmark_files(self, pull_request):
        return {}

    def prepare(self, workspace):
        pass

    def judge(self, pull_request, scratch):
        findings = {each.name: {"verdict": "same"} for each in pull_request.cases}
        return Judgement(findings, self.seconds)


def run(folder, tools, trials=1):
    journal, scenario = Journal(folder / "run.jsonl"), SCENARIOS["unchanged"]
    run_plan(Plan([replace(scenario, trials=trials)], tools, ops="tuning", seed=0), journal)
    return journal.entries


def test_the_commits_take_turns_and_each_form_is_set_against_its_own_time(tmp_path):
    times = {"ci-bench": 10, "ci-bench-pytest": 30, "ci-bench@abc": 20, "ci-bench-pytest@abc": 40}
    entries = run(tmp_path, {name: ToolThatTakes(time) for name, time in times.items()}, trials=2)

    order = " ".join(entry["tool"] for entry in entries if entry["kind"] == "trial").split()
    pairs = list(zip(order[::2], order[1::2], strict=True))
    assert set(pairs[:2]) == {(name, f"{name}@abc") for name in ("ci-bench", "ci-bench-pytest")}
    assert set(pairs[2:]) == {pair[::-1] for pair in pairs[:2]}
    summary = summarise(entries)
    assert "| ci-bench | ci-bench@abc | ci-bench-pytest | ci-bench-pytest@abc |" in summary
    assert "| median time | 10.0 s | 20.0 s | 30.0 s | 40.0 s |" in summary
    assert "| time over that of ci-bench@abc, median | 0.50 (n=2) | - | - | - |" in summary
    assert "| time over that of ci-bench-pytest@abc, median | - | - | 0.75 (n=2) | - |" in summary


def only_that_commit(project):
    commit = OtherCommit.resolve("main", project.root)
    name = f"ci-bench@{commit.id}"
    return {name: contenders(["ci-bench"], commit)[name]}


def test_the_commits_own_code_runs(project):
    project.write("src/ci_bench/__init__.py", "raise SystemExit('the committed code ran')")
    project.commit()
    project.write("src/ci_bench/__init__.py", "raise SystemExit('the edited code ran')")
    assert (
        "the committed code ran" in run(project.outside, only_that_commit(project))[-1]["failure"]
    )


def test_a_commit_without_ci_bench_is_refused(project):
    project.commit()
    with pytest.raises(ToolFailed, match="holds no ci_bench"):
        run(project.outside, only_that_commit(project))
    with pytest.raises(ValueError, match="'absent' is not a commit"):
        OtherCommit.resolve("absent", project.root)
