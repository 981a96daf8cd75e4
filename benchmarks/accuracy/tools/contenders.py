"""Each tool at the settings with which it is scored."""

from collections.abc import Sequence

from benchmarks.accuracy.scenarios import Scenario
from benchmarks.accuracy.tools.asv_continuous import AsvContinuous
from benchmarks.accuracy.tools.ci_bench_asv import CiBenchAsv
from benchmarks.accuracy.tools.ci_bench_check import CiBenchCheck
from benchmarks.accuracy.tools.ci_bench_command import CiBenchCommand
from benchmarks.accuracy.tools.do_bench_compare import DoBenchCompare
from benchmarks.accuracy.tools.other_commit import OtherCommit
from benchmarks.accuracy.tools.pytest_benchmark_compare import PytestBenchmarkCompare
from benchmarks.accuracy.tools.tool import Tool

# A tuned peer gets ci-bench's threshold of 2%, and its own remedies for noise.
TOOLS: dict[str, Tool] = {
    "ci-bench": CiBenchCheck(),
    "ci-bench-pytest": CiBenchCheck(on_pytest_suite=True),
    "ci-bench-asv": CiBenchAsv(),
    "ci-bench-command": CiBenchCommand(),
    "asv": AsvContinuous(),
    # By default asv imports torch anew for each case and round, which is most of its time.
    "asv-forkserver": AsvContinuous(["--launch-method=forkserver"]),
    "asv-tuned": AsvContinuous(
        ["--launch-method=forkserver", "--factor=1.02", "--attribute=rounds=5"]
    ),
    # It has no threshold by default. This one is the example in its --help.
    "pytest-benchmark": PytestBenchmarkCompare("min:5%"),
    "pytest-benchmark-tuned": PytestBenchmarkCompare(
        "min:2%",
        [
            "--benchmark-warmup=on",
            "--benchmark-warmup-iterations=50",
            "--benchmark-disable-gc",
            "--benchmark-min-rounds=100",
        ],
    ),
    "do-bench": DoBenchCompare(threshold=0.02),
}
_WAITING_FOR_A_GPU = ("ci-bench", "ci-bench-pytest", "pytest-benchmark", "pytest-benchmark-tuned")


def contenders(names: Sequence[str], against: OtherCommit | None) -> dict[str, Tool]:
    """Return the named tools, and each form of ci-bench among them once more as `NAME@COMMIT`."""
    tools = {name: TOOLS[name] for name in names}
    if against:
        tools |= {
            f"{name}@{against.id}": tool.at(against)
            for name, tool in tools.items()
            if isinstance(tool, CiBenchCheck)
        }
    return tools


def can_judge(name: str, scenario: Scenario) -> bool:
    """Tell whether a contender can time work on the scenario's device."""
    if name == "do-bench":
        return scenario.gpu == "cuda"
    return not scenario.gpu or own_name(name) in _WAITING_FOR_A_GPU


def own_name(name: str) -> str:
    """Return a contender's name without its commit."""
    return name.partition("@")[0]
