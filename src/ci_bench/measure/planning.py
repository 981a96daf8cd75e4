"""Which visit each case gets next: where measuring asks judging how much more is needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ci_bench.judge.paired import weigh
from ci_bench.judge.rule import Policy
from ci_bench.judge.sequential import Evidence
from ci_bench.measure.timing.case_state import Trial
from ci_bench.measure.timing.sampling_plan import ALONE, LONG, SCREENING, Effort, brief_after

PROCESSES_ALONE = 5
_BUDGET_SHARE_FOR_SCREENING = 0.25


def plan_alone(waiting: Sequence[Trial]) -> list[Effort | None]:
    """For cases with nothing beside them: enough processes to show their spread."""
    return [ALONE if len(trial.head.processes) < PROCESSES_ALONE else None for trial in waiting]


@dataclass(frozen=True)
class PairPlan:
    trials: Sequence[Trial]
    """All of them, since they share the false alarm rate."""
    policy: Policy
    shard: tuple[int, int] | None
    budget: float

    def __call__(self, waiting: Sequence[Trial]) -> list[Effort | None]:
        miss_rate = self.policy.miss_rate((trial.head for trial in self.trials), self.shard)
        affordable = _BUDGET_SHARE_FOR_SCREENING * self.budget / (2 * max(len(self.trials), 1))
        screening = replace(SCREENING, limit=min(SCREENING.limit, affordable))

        def next_pair(evidence: Evidence) -> Effort | None:
            efforts = {"screening": screening, "brief": brief_after(evidence.pairs), "long": LONG}
            return efforts[need] if (need := evidence.need()) else None

        return [
            next_pair(weigh(trial.base, trial.head, self.policy, miss_rate))
            if trial.base and trial.paired
            else alone
            for trial, alone in zip(waiting, plan_alone(waiting), strict=True)
        ]
