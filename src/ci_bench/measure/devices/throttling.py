"""Telling from a GPU's clock that a pair was throttled, and whether to measure it again."""

import statistics
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable

from ci_bench.measure.case_state import CaseState
from ci_bench.model.run import Target

MOST_REPEATS = 3
"""For each case. A GPU that is always throttled must not be left with no samples."""
_LARGEST_DROP = 0.07
"""A boosting GPU wanders by a few percent with its load and its temperature."""
_PAIRS_TO_REMEMBER = 20
"""A lower clock that lasts becomes the usual one. It is the same for both sides."""


class Throttling:
    def __init__(self, can_repeat: Callable[[], bool]) -> None:
        """`can_repeat` tells whether the budget still has room for pairs that are thrown away."""
        self._can_repeat = can_repeat
        self._repeats: Counter[CaseState] = Counter()
        self._recent: dict[Target, deque[float]] = defaultdict(
            lambda: deque(maxlen=_PAIRS_TO_REMEMBER)
        )

    def rejects(self, state: CaseState, clocks: Iterable[float | None]) -> bool:
        """Tell whether to throw away a pair whose sides ran at these clocks."""
        if not (known := [clock for clock in clocks if clock]):
            return False
        recent = self._recent[state.head.runs_on]
        usual = max(statistics.median(recent) if recent else 0, *known)
        recent.append(max(known))
        if min(known) >= (1 - _LARGEST_DROP) * usual:
            return False
        if self._repeats[state] < MOST_REPEATS and self._can_repeat():
            self._repeats[state] += 1
            return True
        state.throttled = True
        return False
