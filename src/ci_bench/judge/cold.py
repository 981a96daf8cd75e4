"""The test of a cold case. Each of its samples can cost a compile, so it gets few pairs."""

from dataclasses import dataclass

from ci_bench.judge.footprint import agreed_start
from ci_bench.judge.sequential import (
    FEWEST_PAIRS,
    Need,
    SequentialTest,
    matched_processes,
    other_work,
)
from ci_bench.model.comparison import MeasureVerdict, Verdict
from ci_bench.model.measures import WALL_TIME, Measure

MOST_COLD_PAIRS = 7
"""With the test op that proves the backend on each side, a check then has at most 16 compiles."""


@dataclass(frozen=True)
class ColdTest(SequentialTest):
    """Adds a second way to find a change in a time: nearly every pair shows a large one.

    With so few pairs, one odd process widens the interval past any change, and so does a share of
    the false alarm rate that is divided among many cases. Counting the pairs suffers from neither.
    """

    def need(self) -> Need | None:
        if self.pairs >= MOST_COLD_PAIRS or not super().need():
            return None
        is_open = self.pairs < FEWEST_PAIRS or any(
            self._test_of(measure).is_open and not self._agreed_change(measure)
            for measure in self.head.sampled_measures
        )
        return "brief" if is_open else None

    def pairs_left(self) -> int:
        return min(super().pairs_left(), max(MOST_COLD_PAIRS - self.pairs, 0))

    def needs_fresh_seed(self) -> bool:
        return False  # A cold worker is never a fork, so each pair has its own seed anyway.

    def verdict(self, measure: Measure = WALL_TIME) -> MeasureVerdict:
        result = super().verdict(measure)
        if result.verdict in ("same", "unclear") and (change := self._agreed_change(measure)):
            return result.model_copy(update={"verdict": change, "reason": None})
        return result

    def _agreed_change(self, measure: Measure) -> Verdict | None:
        if measure.clock != WALL_TIME or other_work(self.base, self.head):
            return None
        matched = matched_processes(self.base, self.head)
        found = ((old.median(measure), new.median(measure)) for old, new in matched)
        pairs = [(old, new) for old, new in found if old and new]
        threshold = measure.threshold_within(self.threshold, self.base.median)
        verdict = agreed_start(pairs, threshold)
        return verdict if verdict in ("slower", "faster") else None
