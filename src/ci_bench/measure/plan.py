"""How long each case is timed in its next pair of workers, and when it needs no more."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ci_bench.judge.cold import MOST_COLD_PAIRS
from ci_bench.judge.footprint import may_be_worse
from ci_bench.judge.paired import alphas, weigh
from ci_bench.judge.rule import FALSE_ALARM_RATE, Policy
from ci_bench.judge.seeds import FEWEST_SEEDS
from ci_bench.measure.case_state import CaseState
from ci_bench.model.measures import PAIRS_TO_CONFIRM, Measure
from ci_bench.model.run import Measurement, with_speakers

MOST_SET_UPS = 6
PROCESSES_ALONE = 5
_PAIRS_FOR_EACH_FURTHER_SET_UP = 5
_BUDGET_SHARE_FOR_SCREENING = 0.25
_GAP_BETWEEN_SEEDS = 1.25
"""With no base, the seed is taken to matter if all of one seed's workers are this much slower."""
_MOST_PAIRS_FOR_A_FOOTPRINT = 15
"""Four pairs in five must agree, so this many can outvote three odd ones."""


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
    fresh_seed: bool = False
    """Whether the workers need a hash seed that the case has not had, even if that is dear."""
    reads_memory: bool = False
    """Whether peak memory is read even if the pairs so far have not all differed in it."""
    alpha: float = FALSE_ALARM_RATE
    """The case's share of the false alarm rate, should it fail."""
    refines: bool = False
    """Whether only the noise of the wall clock is left to settle. Further set-ups in the earlier
    workers may then do, and no device time is taken."""
    pairs_left: int = 1
    """How many more pairs the case is expected to need, this one included."""

    def rounds(self, calls_in_sample: int, call_seconds: float, rng: random.Random) -> int:
        if self.otherwise and self.calls * call_seconds > self.limit:
            return self.otherwise.rounds(calls_in_sample, call_seconds, rng)
        sample = calls_in_sample * call_seconds
        enough_calls = min(self.calls / calls_in_sample, self.limit / sample)
        return math.ceil(max(self.seconds / sample, enough_calls) * rng.uniform(1, self.stretch))


BRIEF = SamplingPlan(seconds=0.008, calls=5, limit=0.75, set_ups=1)
"""Most noise lies between set-ups, so many short ones say more than a few long ones."""

SCREENING = SamplingPlan(seconds=0.02, calls=55, limit=6, otherwise=BRIEF)
"""One pair makes enough calls to meet a stall that comes on every 50th."""

OPENING = replace(SCREENING, limit=0.25)
"""A slow case is screened only once it is known to be measured in full."""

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
    return [_next_alone(state.head) for state in waiting]


def _next_alone(head: Measurement) -> SamplingPlan | None:
    if len(head.processes) < PROCESSES_ALONE:
        return replace(ALONE, pairs_left=PROCESSES_ALONE - len(head.processes))
    by_seed: dict[int, list[float]] = {}
    for process in head.processes:
        if process.hash_seed is not None and (seconds := process.median()):
            by_seed.setdefault(process.hash_seed, []).append(seconds)
    shared = [times for times in by_seed.values() if len(times) > 1]
    seed_matters = shared and max(map(min, shared)) > _GAP_BETWEEN_SEEDS * min(map(max, shared))
    return replace(ALONE, fresh_seed=True) if seed_matters and len(by_seed) < FEWEST_SEEDS else None


def _awaits_screening(state: CaseState, screening: SamplingPlan) -> bool:
    """Tell whether a case was too slow to be screened in its opening pair, but can be."""
    is_possible = 0 < screening.calls * state.call_seconds <= screening.limit
    whole = (one for one in state.head.processes if one.set_ups == 1)
    was_done = any(one.calls * len(one.seconds) >= screening.calls for one in whole)
    return is_possible and not (was_done or state.single_use)


@dataclass(frozen=True)
class PairPlanner:
    """Plans pairs for as long as the sequential test asks for them, or a footprint is in doubt."""

    states: Sequence[CaseState]
    """All the cases, since they share the false alarm rate."""
    policy: Policy
    shard: tuple[int, int] | None
    budget: float

    def __call__(self, waiting: Sequence[CaseState]) -> list[SamplingPlan | None]:
        alpha_for = alphas([state.head for state in self.states], self.shard, self.policy)
        affordable = _BUDGET_SHARE_FOR_SCREENING * self.budget / (2 * max(len(self.states), 1))
        screening = replace(SCREENING, limit=min(SCREENING.limit, affordable))
        opening = replace(OPENING, limit=min(OPENING.limit, affordable))
        heads = with_speakers(state.head for state in self.states)
        as_judged = dict(zip(self.states, heads, strict=True))

        def next_pair(state: CaseState) -> SamplingPlan | None:
            assert state.base
            alpha = alpha_for(state.head)
            test = weigh(state.base, state.head, self.policy, alpha)
            need, in_doubt = test.need(), self._footprints_in_doubt(state, as_judged[state])
            if not (need or in_doubt):
                return None
            usual = screening if _awaits_screening(state, screening) else brief_after(test.pairs)
            plans = {"opening": opening, "brief": usual, "long": LONG}
            # One odd reading is common, and not worth a seed.
            seeds = {process.hash_seed for process in state.head.processes}
            footprint_needs_seed = bool(in_doubt) and test.pairs > 1 and len(seeds) < FEWEST_SEEDS
            plan = plans[need] if need else BRIEF
            fresh_seed = footprint_needs_seed or test.needs_fresh_seed()
            return replace(
                plan,
                fresh_seed=fresh_seed,
                refines=bool(plan.set_ups) and not (in_doubt or fresh_seed) and test.only_refines(),
                reads_memory=any(measure.kind == "memory" for measure in in_doubt),
                alpha=alpha,
                pairs_left=max(
                    test.pairs_left(), PAIRS_TO_CONFIRM - test.pairs if in_doubt else 1, 1
                ),
            )

        return [next_pair(state) if state.paired else _next_alone(state.head) for state in waiting]

    def _footprints_in_doubt(self, state: CaseState, head: Measurement) -> list[Measure]:
        """List the footprints that look worse, and that further pairs could settle."""
        most = MOST_COLD_PAIRS if state.needs_fresh_process else _MOST_PAIRS_FOR_A_FOOTPRINT
        if state.base is None or len(head.processes) >= most:
            return []
        return [
            measure
            for measure in head.measures
            if measure.is_footprint
            and measure.kind not in state.unreadable
            and may_be_worse(state.base, head, measure, self.policy)
        ]
