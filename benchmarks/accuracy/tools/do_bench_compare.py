"""`triton.testing.do_bench`: time base and then head, and compare the medians.

It gives no verdict of its own, so a case is called changed once its ratio passes a threshold.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.accuracy.pull_request import PullRequest
from benchmarks.accuracy.tools.tool import Judgement, run_command

SCRIPT = """import json
from triton.testing import do_bench
import workloads

milliseconds = {{}}
for name in {names}:
    function, inputs = getattr(workloads, name), getattr(workloads, name + "_inputs")()
    milliseconds[name] = do_bench(lambda: function(*inputs), return_mode="median")
print(json.dumps(milliseconds))
"""


class DoBenchCompare:
    def __init__(self, threshold: float) -> None:
        self._threshold = threshold

    def command(self, pull_request: PullRequest) -> str:
        return "python do_bench.py; git switch change; python do_bench.py"

    def benchmark_files(self, pull_request: PullRequest) -> dict[str, str]:
        return {"do_bench.py": SCRIPT.format(names=[case.name for case in pull_request.cases])}

    def prepare(self, workspace: Path) -> None:
        pass

    def judge(self, pull_request: PullRequest, scratch: Path) -> Judgement:
        start = time.perf_counter()
        pull_request.git("switch", "--quiet", "main")
        try:
            base = _milliseconds(pull_request)
        finally:
            pull_request.git("switch", "--quiet", "change")
        head = _milliseconds(pull_request)
        seconds = time.perf_counter() - start
        return Judgement({name: self._finding(head[name] / base[name]) for name in head}, seconds)

    def _finding(self, ratio: float) -> dict[str, Any]:
        limit = 1 + self._threshold
        verdict = "slower" if ratio > limit else "faster" if ratio < 1 / limit else "same"
        return {"verdict": verdict, "ratio": ratio}


def _milliseconds(pull_request: PullRequest) -> dict[str, float]:
    command = [sys.executable, "do_bench.py"]
    finished = run_command(command, pull_request.path, pull_request.scenario.environment, (0,))
    return dict(json.loads(finished.stdout.splitlines()[-1]))
