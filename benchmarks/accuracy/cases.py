"""Draws the cases of one pull request, and what head does to each."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.accuracy.ops import Op

UNCHANGED, STALL = "unchanged", "stall"
SLOWDOWNS = {"+3%": 0.03, "+5%": 0.05, "+10%": 0.10, STALL: 0.20}
STALL_PERIOD = 50

# Only counts for which the slowdown is a whole number of ops; one op in 33 is 3.03%.
REPEATS = {
    UNCHANGED: (3, 10, 20, 33),
    "+3%": (33,),
    "+5%": (20,),
    "+10%": (10, 20, 30),
    STALL: (3, 10, 20, 33),
}


@dataclass(frozen=True)
class Case:
    name: str
    op: Op
    size: int
    repeats: int
    """How many times one call of base runs the op."""
    change: str

    @property
    def extra_repeats(self) -> int:
        """What head adds to every call or, for a stall, to the call that stalls."""
        calls = STALL_PERIOD if self.change == STALL else 1
        return round(self.repeats * SLOWDOWNS.get(self.change, 0) * calls)

    @property
    def true_ratio(self) -> float:
        calls = STALL_PERIOD if self.change == STALL else 1
        return 1 + self.extra_repeats / (self.repeats * calls)


def draw_case(index: int, op: Op, change: str, position: float, generator: random.Random) -> Case:
    """`position` runs from 0 to 1 over the op's sizes, on a log scale."""
    size = round(op.smallest * (op.largest / op.smallest) ** position)
    return Case(f"case_{index:03}_{op.name}", op, size, generator.choice(REPEATS[change]), change)


def draw_cases(
    pool: Sequence[Op], changes: Sequence[str], count: int, threads: bool, generator: random.Random
) -> list[Case]:
    """`changes` repeats to fill `count`. Every pull request gets sizes from the whole range."""
    ops = list(itertools.islice(itertools.cycle(generator.sample(pool, len(pool))), count))
    drawn_changes = list(itertools.islice(itertools.cycle(changes), count))
    shares = [(index + generator.random()) / count for index in range(count)]
    generator.shuffle(drawn_changes)
    generator.shuffle(shares)
    return [
        draw_case(index, op, change, size_position(share, threads), generator)
        for index, (op, change, share) in enumerate(zip(ops, drawn_changes, shares, strict=True))
    ]


def size_position(share: float, threads: bool) -> float:
    if threads:
        return 0.85 + 0.15 * share  # torch keeps small inputs on one thread
    # Overhead rules the lower sizes, which all take about as long: lean away from them.
    return float(share**0.5)
