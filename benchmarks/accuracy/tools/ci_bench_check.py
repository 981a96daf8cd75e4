"""`ci-bench check` at its default settings."""

import compileall
import json
import os
import shlex
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.accuracy.pull_request import PullRequest
from benchmarks.accuracy.tools.other_commit import REPOSITORY, OtherCommit
from benchmarks.accuracy.tools.pytest_suite import suite_files
from benchmarks.accuracy.tools.tool import Judgement, ToolFailed, failure, run_command

# `python -m ci_bench`, but it notes its own peak memory. The parent's count would add the workers.
WITH_PEAK_MEMORY = """
import atexit, pathlib, resource, runpy, sys
note = pathlib.Path(sys.argv.pop(1))
atexit.register(lambda: note.write_text(str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)))
runpy.run_module("ci_bench", run_name="__main__")
"""
RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024

HEADER = """import workloads
from ci_bench import benchmark, shared
"""
BENCHMARK = """
@benchmark(framework="{framework}")
def {name}(device):
    function, inputs = workloads.{name}, {inputs}
    return lambda: function(*inputs)
"""


class CiBenchCheck:
    def __init__(self, *, on_pytest_suite: bool = False, commit: OtherCommit | None = None) -> None:
        """Without `commit`, this is the working tree's ci-bench."""
        self._on_pytest_suite = on_pytest_suite
        self._commit = commit
        self._source = REPOSITORY / "src"

    def at(self, commit: OtherCommit) -> "CiBenchCheck":
        return type(self)(on_pytest_suite=self._on_pytest_suite, commit=commit)

    def command(self, pull_request: PullRequest) -> str:
        return shlex.join(["ci-bench", *self._arguments(pull_request)])

    def benchmark_files(self, pull_request: PullRequest) -> dict[str, str]:
        scenario, settings = pull_request.scenario, settings_files(pull_request)
        if self._on_pytest_suite:
            return suite_files(pull_request) | settings
        text, inputs = HEADER, "workloads.{}_inputs()"
        if scenario.model_load_seconds:
            text, inputs = HEADER + "model = shared(workloads.load_model)\n", 'model()["{}"]'
        for case in pull_request.cases:
            text += BENCHMARK.format(
                framework=scenario.framework, name=case.name, inputs=inputs.format(case.name)
            )
        return {"benchmarks/bench_workloads.py": text, **settings}

    def prepare(self, workspace: Path) -> None:
        if self._commit:
            self._source = self._commit.export(workspace)
        if not (self._source / "ci_bench").is_dir():
            # The installed ci-bench would run in its place, and be scored under the wrong name.
            raise ToolFailed(f"{self._source} holds no ci_bench")
        # Otherwise only one of two commits might have bytecode, and so start sooner.
        compileall.compile_dir(self._source, quiet=2)

    def judge(self, pull_request: PullRequest, scratch: Path) -> Judgement:
        comparison, peak = scratch / "comparison.json", scratch / "peak-memory"
        folder, environment = pull_request.path, pull_request.scenario.environment
        import_path = [str(self._source), environment.get("PYTHONPATH")]
        environment |= {"PYTHONPATH": os.pathsep.join(filter(None, import_path))}
        check = [sys.executable, "-c", WITH_PEAK_MEMORY, str(peak), *self._arguments(pull_request)]
        start = time.perf_counter()
        finished = run_command(
            [*check, "--output", str(comparison)], folder, environment, (0, 1, 4)
        )
        seconds = time.perf_counter() - start
        if not comparison.exists():
            raise failure("no comparison was saved", finished)
        report = [sys.executable, "-m", "ci_bench", "report", str(comparison), "--format", "json"]
        rows = json.loads(run_command(report, folder, environment, (0,)).stdout)["rows"]
        findings = {case_name(row["benchmark"]): read_row(row) for row in rows}
        return Judgement(
            findings, seconds, int(peak.read_text()) * RSS_UNIT_BYTES / 1e6, comparison
        )

    def _arguments(self, pull_request: PullRequest) -> list[str]:
        paths = ["tests"] if self._on_pytest_suite else []
        return ["check", *paths, "--base", "main", "--backend", pull_request.scenario.backend]


def settings_files(pull_request: PullRequest) -> dict[str, str]:
    return {} if pull_request.scenario.fork_server else {"ci-bench.toml": "fork-server = false\n"}


def case_name(benchmark: str) -> str:
    """Drop what pytest and asv need in front of a name."""
    return benchmark.removeprefix("test_").rpartition(".time_")[2]


def read_row(row: dict[str, Any]) -> dict[str, Any]:
    finding = {key: row[key] for key in ("verdict", "ratio", "interval", "seconds", "reason")}
    # Any measure that is called worse fails the check, so it is an alarm like one about time.
    if any(metric["verdict"] == "slower" for metric in row["metrics"]):
        finding["verdict"] = "slower"
    if row["error"]:
        finding["reason"] = row["error"]["message"]
    return finding
