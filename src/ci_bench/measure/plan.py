"""How long each case is timed in its next pair of workers, and when it needs no more."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ci_bench.judge.paired import weigh
from ci_bench.judge.rule import Policy
from ci_bench.measure.case_state import CaseState

MOST_SET_UPS = 6
PROCESSES_ALONE = 5
_PAIRS_FOR_EACH_FURTHER_SET_UP = 5
_BUDGET_SHARE_FOR_SCREENING = 0.25


@dataclass(frozen=True)
class SamplingPlan:
    """How long each side is timed after one set-up."""

    seconds: float
    calls: int
    """Each side gets at least this many calls, unless they take longer than `limit` seconds."""
    limit: float
    stretch: float = 1
    """The sampling lasts up to this many times longer, at random."""
    otherwise: "SamplingPlan | None" = None
    """The plan to use if `calls` would pass the limit, where fewer would be pointless."""
    sample_seconds: float = 0.001
    """This is long enough to hide a synchronise, and short enough for both sides to meet the same
    noise."""
    set_ups: int | None = None
    """How often a quick case is set up in one pair. None forbids a second set-up."""

    def rounds(self, calls_in_sample: int, call_seconds: float, rng: random.Random) -> int:
        if self.otherwise and self.calls * call_seconds > self.limit:
            return self.otherwise.rounds(calls_in_sample, call_seconds, rng)
        sample = calls_in_sample * call_seconds
        enough_calls = min(self.calls / calls_in_sample, self.limit / sample)
        return math.ceil(max(self.seconds / sample, enough_calls) * rng.uniform(1, self.stretch))


BRIEF = SamplingPlan(seconds=0.008, calls=5, limit=0.75, set_ups=1)
"""Most noise lies between set-ups, so many short ones say more than a few long ones."""

SCREENING = SamplingPlan(seconds=0.02, calls=55, limit=6, otherwise=BRIEF)
"""The first pair makes enough calls to meet a stall that comes on every 50th."""

LONG = SamplingPlan(seconds=0.03, calls=60, limit=7, stretch=2)
"""This follows up a suspected stall. With a fixed length, every pair would hold the same number of
stalls, and all would agree on a wrong total."""

ALONE = SamplingPlan(seconds=0.01, calls=3, limit=0.5, sample_seconds=0.004)
"""With no other side to keep in step with, samples are longer, to hide the pause before each."""

Planner = Callable[[Sequence[CaseState]], Sequence[SamplingPlan | None]]
"""A planner gives each case the plan for its next workers, or None once it needs no more."""


def brief_after(pairs: int) -> SamplingPlan:
    """Add set-ups as pairs accumulate: by then one says as much as a pair, in far less time."""
    return replace(BRIEF, set_ups=min(1 + pairs // _PAIRS_FOR_EACH_FURTHER_SET_UP, MOST_SET_UPS))


def plan_alone(waiting: Sequence[CaseState]) -> list[SamplingPlan | None]:
    """Give cases with no base enough processes to show their spread."""
    return [ALONE if len(state.head.processes) < PROCESSES_ALONE else None for state in waiting]


@dataclass(frozen=True)
class PairPlanner:
    """Plans pairs for as long as the sequential test asks for them."""

    states: Sequence[CaseState]
    """All the cases, since they share the false alarm rate."""
    policy: Policy
    shard: tuple[int, int] | None
    budget: float

    def __call__(self, waiting: Sequence[CaseState]) -> list[SamplingPlan | None]:
        alpha = self.policy.alpha((state.head for state in self.states), self.shard)
        affordable = _BUDGET_SHARE_FOR_SCREENING * self.budget / (2 * max(len(self.states), 1))
        screening = replace(SCREENING, limit=min(SCREENING.limit, affordable))

        def next_pair(state: CaseState) -> SamplingPlan | None:
            assert state.base
            test = weigh(state.base, state.head, self.policy, alpha)
            plans = {"screening": screening, "brief": brief_after(test.pairs), "long": LONG}
            return plans[need] if (need := test.need()) else None

        return [
            next_pair(state) if state.paired else alone
            for state, alone in zip(waiting, plan_alone(waiting), strict=True)
        ]
