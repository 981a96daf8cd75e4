"""`ci-bench check` on a script that times the cases itself, and prints a line for each."""

from benchmarks.accuracy.pull_request import PullRequest
from benchmarks.accuracy.tools.ci_bench_check import CiBenchCheck, settings_files

# This is the usual script: a warm-up, a loop, and the mean. Its calls include every stall.
SCRIPT = """import time

import workloads


def report(name, inputs):
    function = {function}
    for _ in range(5):
        function(*inputs)
    calls, start = 0, time.perf_counter()
    while calls < 50 or (time.perf_counter() - start < 0.02 or calls % 50):
        function(*inputs)
        calls += 1
    print(f"{{name}}: {{(time.perf_counter() - start) / calls * 1e6:.3f}} us")


"""
FILE = "bench/time_workloads.py"


class CiBenchCommand(CiBenchCheck):
    def benchmark_files(self, pull_request: PullRequest) -> dict[str, str]:
        scenario, function = pull_request.scenario, "getattr(workloads, name)"
        text = SCRIPT.format(
            function=f"workloads.waiting({function})" if scenario.gpu else function
        )
        inputs = "workloads.{}_inputs()"
        if scenario.model_load_seconds:
            text, inputs = text + "model = workloads.load_model()\n", 'model["{}"]'
        for case in pull_request.cases:
            text += f'report("{case.name}", {inputs.format(case.name)})\n'
        return {FILE: text, **settings_files(pull_request)}

    def _arguments(self, pull_request: PullRequest) -> list[str]:
        # All forms share one repository. In the settings, the command would join the others' cases.
        return [*super()._arguments(pull_request), "--command", f"python {FILE}"]
