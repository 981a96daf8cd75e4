"""From pairs of processes to one ratio.

The pair is the unit of evidence, not the sample: a process keeps its own bias for life.
"""

import math
import statistics
from collections.abc import Sequence

from ci_bench.stats.estimate import Estimate

Pair = tuple[Sequence[float], Sequence[float]]
"""Base's samples and head's, round by round."""

SMALLEST_SPREAD = 0.002
"""A few pairs can agree by luck, or because a clock or a metric is coarse."""


def typical_log_ratio(pair: Pair) -> float | None:
    """The median round, which ignores whatever interrupted a few of them."""
    rounds = _usable_rounds(pair)
    return statistics.median(math.log(head / base) for base, head in rounds) if rounds else None


def total_log_ratio(pair: Pair) -> float | None:
    """All rounds together, which shows a stall on a few of them."""
    rounds = _usable_rounds(pair)
    if not rounds:
        return None
    return math.log(sum(head for _, head in rounds) / sum(base for base, _ in rounds))


def combine(log_ratios: Sequence[float]) -> Estimate | None:
    """A trimmed mean with Yuen's standard error, so that one odd process decides nothing."""
    count = len(log_ratios)
    if count < 2:
        return None
    cut = count // 7
    kept = sorted(log_ratios)[cut : count - cut]
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    spread = max(statistics.stdev(winsorised), SMALLEST_SPREAD)
    error = spread * math.sqrt((count - 1) / (len(kept) * (len(kept) - 1)))
    return Estimate(statistics.fmean(kept), error, len(kept) - 1)


def _usable_rounds(pair: Pair) -> list[tuple[float, float]]:
    rounds = zip(*pair, strict=False)
    return [(base, head) for base, head in rounds if 0 < base < math.inf and 0 < head < math.inf]
