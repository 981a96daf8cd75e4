"""pytest-benchmark: save a run of base, then compare a run of head with it."""

import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.accuracy.pull_request import PullRequest
from benchmarks.accuracy.tools.pytest_suite import suite_files
from benchmarks.accuracy.tools.tool import Judgement, failure, run_command


class PytestBenchmarkCompare:
    def __init__(self, fail_at: str, options: Sequence[str] = ()) -> None:
        self.on_base = [*options, "--benchmark-save=base"]
        self.on_head = [*options, "--benchmark-compare", f"--benchmark-compare-fail={fail_at}"]

    def command(self, pull_request: PullRequest) -> str:
        return (
            f"pytest {' '.join(self.on_base)}; git switch change; pytest {' '.join(self.on_head)}"
        )

    def benchmark_files(self, pull_request: PullRequest) -> dict[str, str]:
        return suite_files(pull_request)

    def prepare(self, workspace: Path) -> None:
        pass

    def judge(self, pull_request: PullRequest, scratch: Path) -> Judgement:
        pytest = [sys.executable, "-m", "pytest", f"--benchmark-storage={scratch}"]
        folder, environment = pull_request.path, pull_request.scenario.environment
        start = time.perf_counter()
        pull_request.git("switch", "--quiet", "main")
        try:
            run_command([*pytest, *self.on_base], folder, environment, (0,))
        finally:
            pull_request.git("switch", "--quiet", "change")
        finished = run_command([*pytest, *self.on_head], folder, environment, (0, 1))
        seconds = time.perf_counter() - start
        if not (findings := read_output(finished.stdout + finished.stderr)):
            raise failure("no table was printed", finished)
        return Judgement(findings, seconds)


def read_output(output: str) -> dict[str, dict[str, Any]]:
    """It has no verdict for faster: a case either fails the comparison or passes."""
    compared = re.findall(r"^test_(\w+) \(NOW\)", output, re.MULTILINE)
    regressed = re.findall(r"test_(\w+) \(.*\) - Field '\w+' has failed", output)
    return {name: {"verdict": "slower" if name in regressed else "same"} for name in compared}
