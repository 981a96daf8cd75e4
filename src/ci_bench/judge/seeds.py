"""What pairs prove when several of them share a seed of Python's string hashes.

The seed decides the order of every set of strings. Both sides of a pair have the same one, so its
luck cancels out, unless the change edits those strings. Then it looks like a real change for as
long as the seed lasts.
"""

import itertools
import statistics
from collections.abc import Iterable, Sequence

from ci_bench.judge.distributions import f_tail
from ci_bench.judge.rule import combine, trimmed

FEWEST_SEEDS = 5
_CHANCE_TO_BLAME_THE_SEED = 2e-4
_PAIRS_TO_SEE_A_SEEDS_LUCK = 30
"""With fewer, `differ` is nearly blind, so `agree` is stricter. Its form comes from simulation."""


class BySeed:
    """The log ratios of some pairs, grouped by seed. A pair without one stands for itself."""

    def __init__(self, pairs: Iterable[tuple[int | None, float]]) -> None:
        groups: dict[object, list[float]] = {}
        for seed, log_ratio in pairs:
            groups.setdefault(object() if seed is None else seed, []).append(log_ratio)
        self._groups = list(groups.values())
        self.levels = [statistics.fmean(trimmed(group, at_least=1)) for group in self._groups]
        """One log ratio for each seed. Unlike those of the pairs, these are always independent."""
        self.are_shared = any(len(group) > 1 for group in self._groups)

    def agree(self, alpha: float, *, above: bool) -> bool:
        """Tell whether a change holds with each seed counted once, however many pairs it had."""
        if len(self.levels) < FEWEST_SEEDS:
            return False
        leniency = (sum(map(len, self._groups)) / _PAIRS_TO_SEE_A_SEEDS_LUCK) ** 2
        low, high = combine(self.levels, trim=False).interval(alpha * leniency)
        return low > 1 if above else high < 1

    def differ(self, by: float) -> bool:
        """Tell whether the seed has proved to matter, by a test on ranks that no outlier sways."""
        if not self.are_shared or max(self.levels) - min(self.levels) <= by:
            return False
        rank_of = _ranks([one for group in self._groups for one in group])
        ranked = [[rank_of[one] for one in group] for group in self._groups]
        every = [rank for group in ranked for rank in group]
        within = sum(map(_sum_of_squares, ranked))
        between = _sum_of_squares(every) - within
        if not within:
            return True
        of_seeds, of_pairs = len(ranked) - 1, len(every) - len(ranked)
        chance = f_tail(of_seeds, of_pairs, (between / of_seeds) / (within / of_pairs))
        return chance < _CHANCE_TO_BLAME_THE_SEED


def _ranks(values: Sequence[float]) -> dict[float, float]:
    ranks, below = {}, 0
    for value, equal in itertools.groupby(sorted(values)):
        count = len(list(equal))
        ranks[value], below = below + count / 2, below + count
    return ranks


def _sum_of_squares(values: Sequence[float]) -> float:
    mean = statistics.fmean(values)
    return sum((value - mean) ** 2 for value in values)
