"""What the pairs so far say of one case, and whether more would help."""

from dataclasses import dataclass

from ci_bench.compare.rule import decide
from ci_bench.results.comparison import Finding
from ci_bench.results.run import Measurement, MetricSpec
from ci_bench.stats.pairs import Pair, combine, typical_log_ratio

FEWEST_PAIRS = 4
MOST_PAIRS = 40
LOOKS = 8


@dataclass(frozen=True)
class Evidence:
    base: Measurement
    head: Measurement
    threshold: float
    miss_rate: float

    @property
    def pairs(self) -> int:
        return len(self._pairs(None))

    def finding(self, metric: MetricSpec | None) -> Finding:
        name = metric.name if metric else None
        ratios = [r for pair in self._pairs(name) if (r := typical_log_ratio(pair)) is not None]
        estimate = combine(ratios)
        if estimate is None:
            return Finding(verdict="unclear", reason="too few pairs")
        return decide(
            estimate,
            self.threshold,
            self.miss_rate / LOOKS,
            higher_is_better=bool(metric and metric.higher_is_better),
        )

    def is_settled(self) -> bool:
        if self.pairs < FEWEST_PAIRS:
            return False
        return self.pairs >= MOST_PAIRS or all(
            self.finding(m).verdict != "unclear" for m in [None, *self.head.metrics]
        )

    def needs_long_visit(self) -> bool:
        return False

    def _pairs(self, metric: str | None) -> list[Pair]:
        on_base = {one.pair: one for one in self.base.processes if one.pair is not None}
        return [
            (on_base[one.pair].values(metric), one.values(metric))
            for one in self.head.processes
            if one.pair in on_base
        ]
