"""The test of a case whose clock has failed its quick test. No number of pairs could settle it."""

from dataclasses import dataclass

from ci_bench.judge.sequential import FEWEST_PAIRS, Need, SequentialTest
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.model.measures import WALL_TIME, Measure


@dataclass(frozen=True)
class FaultyClockTest(SequentialTest):
    """Asks only for the pairs that errors, outputs and peak memory need."""

    def need(self) -> Need | None:
        return "brief" if self.pairs < FEWEST_PAIRS else None

    def pairs_left(self) -> int:
        return max(FEWEST_PAIRS - self.pairs, 0)

    def needs_fresh_seed(self) -> bool:
        return False

    def verdict(self, measure: Measure = WALL_TIME) -> MeasureVerdict:
        return MeasureVerdict(verdict="unclear", reason=self.head.clock_fault)
