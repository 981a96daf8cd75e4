"""How long each case is timed in the next pair of workers."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ci_bench.judge.paired import weigh
from ci_bench.judge.rule import Policy
from ci_bench.judge.sequential import SequentialTest
from ci_bench.measure.case_state import CaseState

MOST_SET_UPS = 6
_PAIRS_FOR_EACH_FURTHER_SET_UP = 5


@dataclass(frozen=True)
class SamplingPlan:
    seconds: float
    calls: int
    """At least this many, unless that takes longer than `limit` seconds."""
    limit: float
    stretch: float = 1
    """Up to this many times longer, at random."""
    otherwise: "SamplingPlan | None" = None
    """For an effort that is pointless with fewer calls."""
    sample: float = 0.001
    """Long enough to hide the synchronise, short enough that both sides meet the same noise."""
    set_ups: int | None = None
    """The visits that a quick case gets in one pair. None where one must be all."""

    def rounds(self, calls_in_sample: int, call_seconds: float) -> int:
        if self.otherwise and self.calls * call_seconds > self.limit:
            return self.otherwise.rounds(calls_in_sample, call_seconds)
        sample = calls_in_sample * call_seconds
        enough_calls = min(self.calls / calls_in_sample, self.limit / sample)
        return math.ceil(max(self.seconds / sample, enough_calls) * random.uniform(1, self.stretch))


BRIEF = SamplingPlan(seconds=0.008, calls=5, limit=0.75, set_ups=1)
"""Most noise lies between set-ups, so many short visits beat a few long ones."""
SCREENING = SamplingPlan(seconds=0.02, calls=55, limit=6, otherwise=BRIEF)
"""Enough calls to meet a stall that comes on every 50th."""
LONG = SamplingPlan(seconds=0.03, calls=60, limit=7, stretch=2)
"""Its length varies, or all pairs would hold as many stalls and agree on a wrong total."""
ALONE = SamplingPlan(seconds=0.01, calls=3, limit=0.5, sample=0.004)
"""With no side to keep in step with, samples are longer, and hide the pause before each."""


def brief_after(pairs: int) -> SamplingPlan:
    """Early on, what an interval lacks is pairs. Later, a set-up says as much for far less time."""
    return replace(BRIEF, set_ups=min(1 + pairs // _PAIRS_FOR_EACH_FURTHER_SET_UP, MOST_SET_UPS))


PROCESSES_ALONE = 5
_BUDGET_SHARE_FOR_SCREENING = 0.25


def plan_alone(waiting: Sequence[CaseState]) -> list[SamplingPlan | None]:
    """For cases with nothing beside them: enough processes to show their spread."""
    return [ALONE if len(trial.head.processes) < PROCESSES_ALONE else None for trial in waiting]


@dataclass(frozen=True)
class PairPlan:
    trials: Sequence[CaseState]
    """All of them, since they share the false alarm rate."""
    policy: Policy
    shard: tuple[int, int] | None
    budget: float

    def __call__(self, waiting: Sequence[CaseState]) -> list[SamplingPlan | None]:
        alpha = self.policy.alpha((trial.head for trial in self.trials), self.shard)
        affordable = _BUDGET_SHARE_FOR_SCREENING * self.budget / (2 * max(len(self.trials), 1))
        screening = replace(SCREENING, limit=min(SCREENING.limit, affordable))

        def next_pair(evidence: SequentialTest) -> SamplingPlan | None:
            efforts = {"screening": screening, "brief": brief_after(evidence.pairs), "long": LONG}
            return efforts[need] if (need := evidence.need()) else None

        return [
            next_pair(weigh(trial.base, trial.head, self.policy, alpha))
            if trial.base and trial.paired
            else alone
            for trial, alone in zip(waiting, plan_alone(waiting), strict=True)
        ]
