"""Estimating how long the measuring will still take, and what budget would be enough."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping

from ci_bench.measure.case_state import CaseState
from ci_bench.measure.plan import BRIEF, SamplingPlan
from ci_bench.measure.sampling import Clock

_CASES_TO_GUESS_FROM = 3
"""The first case also pays for starting the workers, so alone it says little of the others."""


class Forecast:
    """Multiplies the pairs that each case is expected to need by what its pairs have cost."""

    def __init__(self, clock: Clock, deadline: float) -> None:
        self._clock, self._deadline = clock, deadline
        self._pairs_left: dict[CaseState, float] = {}
        self._costs: dict[CaseState, list[float]] = defaultdict(list)
        self._current: CaseState | None = None
        self._since = clock()

    def start_pass(self, plans: Mapping[CaseState, SamplingPlan]) -> None:
        self._end_case()
        self._pairs_left = {state: plan.pairs_left for state, plan in plans.items()}

    def start_case(self, state: CaseState) -> None:
        self._end_case()
        self._current = state

    def seconds_left(self) -> float | None:
        """Return None while too few cases have been timed to tell."""
        if len(self._costs) < min(_CASES_TO_GUESS_FROM, max(len(self._pairs_left), 1)):
            return None
        costs = self._next_costs(self._pairs_left)
        needed = sum(costs[state] * left for state, left in self._pairs_left.items())
        return max(min(needed, self._deadline - self._clock()), 0.0)

    def seconds_to_settle(self, plans: Mapping[CaseState, SamplingPlan]) -> dict[CaseState, float]:
        """Tell how much longer each case would take. Meanwhile the others get their pairs too."""
        self._end_case()
        if not self._costs:
            return {}
        costs = self._next_costs(plans)
        by_pairs: dict[int, float] = defaultdict(float)
        for state, plan in plans.items():
            by_pairs[plan.pairs_left] += costs[state]
        return {
            state: sum(cost * min(pairs, plan.pairs_left) for pairs, cost in by_pairs.items())
            for state, plan in plans.items()
        }

    def _next_costs(self, states: Iterable[CaseState]) -> dict[CaseState, float]:
        """Guess what each one's next pair costs. One that has had none gets the usual cost."""
        # Later pairs have more set-ups, so only the latest tell what the next will cost.
        known = {state: statistics.fmean(past[-2:]) for state, past in self._costs.items()}
        usual = statistics.median(known.values())
        return {state: known.get(state, usual) for state in states}

    def _end_case(self) -> None:
        now = self._clock()
        if state := self._current:
            self._costs[state].append(now - self._since - _spent_on_screening(state))
            self._pairs_left[state] = max(self._pairs_left[state] - 1, 0)
        self._current, self._since = None, now


def _spent_on_screening(state: CaseState) -> float:
    """Return what the first pair's samples took beyond those of a brief one."""
    if not (state.paired and len(state.head.processes) == 1):
        return 0.0
    [first] = state.head.processes
    sampled = first.calls * sum(first.seconds)
    return 2 * max(sampled - max(BRIEF.seconds, BRIEF.calls * state.call_seconds), 0.0)
