"""Findings as `bisect` calculates with them, and how many pairs it wants behind one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ci_bench.judge.sequential import FEWEST_PAIRS, Evidence
from ci_bench.model.comparison import Finding
from ci_bench.model.run import MetricSpec

_FEWEST_PAIRS_FOR_A_LEVEL = 3
_MOST_PAIRS_FOR_A_LEVEL = 24
_MOST_PAIRS_TO_SHARPEN = 20
_SHARP = 0.2
"""A change is known well enough to take shares of, when its margin is this part of it."""
_SMALLEST_RATIO = 1e-9
"""Stands in for a metric that fell to zero, and its inverse for one that left zero."""


@dataclass(frozen=True)
class Reading:
    finding: Finding
    change: float
    """The logarithm of the ratio, turned so that more is worse."""
    margin: float
    """Half the width of its 95% interval."""

    @classmethod
    def of(cls, finding: Finding, metric: MetricSpec | None = None) -> "Reading | None":
        """None where there is no ratio, unless the metric stayed at zero."""
        if finding.ratio is None or finding.interval is None:
            return cls(finding, 0, 0) if finding.verdict == "same" else None
        ratios = (min(one, 1 / _SMALLEST_RATIO) for one in (finding.ratio, *finding.interval))
        change, low, high = (math.log(max(ratio, _SMALLEST_RATIO)) for ratio in ratios)
        sign = -1 if metric and metric.higher_is_better else 1
        return cls(finding, sign * change, (high - low) / 2)


def finding_with_value(evidence: Evidence, metric: MetricSpec | None) -> Finding:
    value = evidence.head.median(metric.name if metric else None)
    return evidence.finding(metric).model_copy(update={"value": value})


def gives_a_level(evidence: Evidence, metric: MetricSpec | None, margin: float) -> bool:
    """A level only steers the search, so it needs no verdict."""
    if evidence.pairs < _FEWEST_PAIRS_FOR_A_LEVEL:
        return False
    if evidence.pairs >= _MOST_PAIRS_FOR_A_LEVEL:
        return True
    if metric is None and evidence.need() == "long":
        return False  # The slowdown may be a stall, which the level does not show yet.
    reading = Reading.of(evidence.finding(metric), metric)
    return reading.margin <= margin if reading else evidence.pairs >= FEWEST_PAIRS


def gives_verdicts(evidence: Evidence, metrics: Sequence[MetricSpec | None]) -> bool:
    """Each measure has a verdict, as in a check, and a size besides. None is the time."""
    if evidence.pairs < FEWEST_PAIRS or (None in metrics and evidence.need()):
        return False
    readings = [one for metric in metrics if (one := Reading.of(evidence.finding(metric), metric))]
    if any(one.finding.verdict == "unclear" for one in readings):
        return evidence.pairs >= _MOST_PAIRS_TO_SHARPEN and not evidence.need()
    return evidence.pairs >= _MOST_PAIRS_TO_SHARPEN or all(
        one.finding.verdict == "same" or one.margin <= _SHARP * abs(one.change) for one in readings
    )
