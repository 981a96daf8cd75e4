"""Whether a few slow calls, which a median hides, belong to the code or to the machine."""

from collections.abc import Sequence
from typing import Literal

from ci_bench.judge.estimate import (
    Rounds,
    combine,
    one_sidedness,
    outlier_rounds,
    total_log_ratio,
    typical_log_ratio,
)
from ci_bench.judge.rule import SAME_MARGIN

Stall = Literal["none", "suspected", "confirmed"]

_FEWEST_ROUNDS = 10
_LUMPY_SHARE_OF_PAIRS = 0.7
_PAIRS_TO_CONFIRM = 5
_PAIRS_TO_CLEAR = 8
_DEVIATIONS_TO_CONFIRM = 3.3


def long_pairs(pairs: Sequence[Rounds]) -> list[Rounds]:
    """The first pair, which screens for stalls, and those that are as long."""
    shortest = max(len(pairs[0]) if pairs else 0, _FEWEST_ROUNDS)
    return [rounds for rounds in pairs if len(rounds) >= shortest]


def find_stall(pairs: Sequence[Rounds], threshold: float) -> Stall:
    """A stall in the code comes back in pair after pair. An interruption does not."""
    sizes = [outlier_rounds(rounds) for rounds in pairs]
    lumpy_pairs = max(
        sum(sum(max(side * size, 0) for size in pair) > SAME_MARGIN * threshold for pair in sizes)
        for side in (-1, 1)
    )
    if lumpy_pairs <= _LUMPY_SHARE_OF_PAIRS * len(pairs):
        return "none"
    if len(pairs) < _PAIRS_TO_CONFIRM:
        return "suspected"
    low, high = combine([total_log_ratio(one) - typical_log_ratio(one) for one in pairs]).interval()
    if 1 / (1 + threshold) < low and high < 1 + threshold:
        return "none"
    if low <= 1 <= high:
        return "suspected" if len(pairs) < _PAIRS_TO_CLEAR else "none"
    # The interval alone is fooled by interruptions, which all have about the same size.
    one_sided = one_sidedness([size for pair in sizes for size in pair]) > _DEVIATIONS_TO_CONFIRM
    return "confirmed" if one_sided else "suspected"
