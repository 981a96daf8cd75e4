"""The brief rule, for a case that the change does not reach.

Reach can be mistaken, so the case is still timed. That only has to show a large change.
"""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import Literal

from ci_bench.judge.rule import Rounds, total_log_ratio, typical_log_ratio

Glance = Literal["quiet", "doubtful", "changed"]
"""A doubtful case needs another pair, and a changed one is measured in full."""

PAIRS_TO_OUTVOTE = 3
"""One odd pair is common, and must not cost a full measurement."""
_SUGGESTIVE = math.log(1.10)
"""A change of 15% must not be missed, and noise can make it read smaller than it is."""


def glance(pairs: Sequence[Rounds], *, can_stall: bool) -> Glance:
    """Judge one measure. Only the first pairs count, so that a later one undoes nothing."""
    estimators: list[Callable[[Rounds], float]] = [typical_log_ratio]
    if can_stall:
        estimators.append(total_log_ratio)

    def has_moved(first: Sequence[Rounds]) -> bool:
        return any(abs(statistics.median(map(one, first))) >= _SUGGESTIVE for one in estimators)

    if pairs and not has_moved(pairs[:1]):
        return "quiet"
    if len(pairs) < PAIRS_TO_OUTVOTE:
        return "doubtful"
    return "changed" if has_moved(pairs[:PAIRS_TO_OUTVOTE]) else "quiet"


def gravest(glances: Sequence[Glance]) -> Glance:
    return max(glances, key=("quiet", "doubtful", "changed").index, default="quiet")
