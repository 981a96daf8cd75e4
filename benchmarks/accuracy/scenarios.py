"""The kinds of pull request and machine on which the tools are scored."""

import os
from dataclasses import dataclass

from benchmarks.accuracy.cases import STALL, UNCHANGED

# Half of the cases are left alone. The order gives even a few cases some of each kind.
MIXED = tuple(
    change
    for slowdown in ("+5%", "+10%", "+3%", STALL, *("+5%", "+10%", "+3%") * 2)
    for change in (slowdown, UNCHANGED)
)
THREE_PERCENT = ("+3%", UNCHANGED)


@dataclass(frozen=True)
class Scenario:
    name: str
    trials: int
    changes: tuple[str, ...] = (UNCHANGED,)
    cases: int = 20
    framework: str = "torch"
    threads: bool = False
    """Leave the framework its default threads instead of one."""
    bursty_load: bool = False
    fork_server: bool = True
    model_load_seconds: float = 0
    edits_all: bool = True
    """Whether head edits the function of every case, or only of those that it slows."""
    gpu: str | None = None
    """torch's name for the GPU that the cases run on. Without one, they run on the CPU."""

    @property
    def backend(self) -> str:
        return self.gpu or ("mlx_cpu" if self.framework == "mlx" else "cpu")

    @property
    def environment(self) -> dict[str, str]:
        """The same for every tool. The caller's thread and git settings would skew or break it."""
        unwanted = ("OMP_", "MKL_", "OPENBLAS_", "GIT_", "GITHUB_", "PYTEST_")
        kept = {key: value for key, value in os.environ.items() if not key.startswith(unwanted)}
        return kept if self.threads else kept | {"OMP_NUM_THREADS": "1"}


SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        Scenario("unchanged", 50),
        Scenario("unchanged-threads", 50, threads=True),
        Scenario("unchanged-load", 50, bursty_load=True),
        Scenario("slowdowns", 35, MIXED),
        Scenario("six-slowed", 10, ("+10%", "+5%", "+3%") * 2 + (UNCHANGED,) * 14),
        Scenario("slowdowns-threads", 15, MIXED, threads=True),
        Scenario("mlx-unchanged", 10, framework="mlx"),
        Scenario("mlx-slowdowns", 10, MIXED, framework="mlx"),
        Scenario("no-fork-unchanged", 10, fork_server=False),
        Scenario("no-fork-slowdowns", 10, MIXED, fork_server=False),
        Scenario("large-unchanged", 5, cases=200),
        Scenario("large-slowdowns", 2, MIXED, cases=200),
        Scenario("few-reached", 5, ("+10%", *[UNCHANGED] * 19), 100, edits_all=False),
        Scenario("shared-model", 3, ("+10%", UNCHANGED, UNCHANGED), 10, model_load_seconds=10),
        Scenario("three-percent", 5, THREE_PERCENT),
        Scenario("cuda-three-percent", 20, THREE_PERCENT, gpu="cuda"),
        Scenario("mps-three-percent", 20, THREE_PERCENT, gpu="mps"),
    )
}
ON_THE_CPU = [scenario for scenario in SCENARIOS.values() if not scenario.gpu]
