"""Which visit each case gets next: where measuring asks judging how much more is needed."""

from collections.abc import Sequence
from dataclasses import dataclass

from ci_bench.compare.paired import weigh
from ci_bench.compare.rule import Policy
from ci_bench.measure.effort import ALONE, BRIEF, LONG, SCREENING, Effort
from ci_bench.measure.trial import Trial

PROCESSES_ALONE = 5
_EFFORTS = {"screening": SCREENING, "brief": BRIEF, "long": LONG, None: None}


def plan_alone(waiting: Sequence[Trial]) -> list[Effort | None]:
    """For cases with nothing beside them: enough processes to show their spread."""
    return [ALONE if len(trial.head.processes) < PROCESSES_ALONE else None for trial in waiting]


@dataclass(frozen=True)
class PairPlan:
    trials: Sequence[Trial]
    """All of them, since they share the false alarm rate."""
    policy: Policy
    shard: tuple[int, int] | None

    def __call__(self, waiting: Sequence[Trial]) -> list[Effort | None]:
        miss_rate = self.policy.miss_rate((trial.head for trial in self.trials), self.shard)
        return [
            _EFFORTS[weigh(trial.base, trial.head, self.policy, miss_rate).need()]
            if trial.base and trial.paired
            else alone
            for trial, alone in zip(waiting, plan_alone(waiting), strict=True)
        ]
