"""What `bisect` calculates with, and what it finds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ci_bench.errors import ExitStatus
from ci_bench.judge.sequential import FEWEST_PAIRS, SequentialTest
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.model.run import Case, MetricSpec

_FEWEST_PAIRS_FOR_A_LEVEL = 3
_MOST_PAIRS_FOR_A_LEVEL = 24
_MOST_PAIRS_TO_SHARPEN = 20
_SHARP = 0.2
"""A change is known well enough to take shares of, when its margin is this part of it."""
_SMALLEST_RATIO = 1e-9
"""Stands in for a metric that fell to zero, and its inverse for one that left zero."""


@dataclass(frozen=True)
class MeasuredChange:
    result: MeasureVerdict
    change: float
    """The logarithm of the ratio, turned so that more is worse."""
    margin: float
    """Half the width of its 95% interval."""

    @classmethod
    def of(
        cls, finding: MeasureVerdict, metric: MetricSpec | None = None
    ) -> "MeasuredChange | None":
        """None where there is no ratio, unless the metric stayed at zero."""
        if finding.ratio is None or finding.interval is None:
            return cls(finding, 0, 0) if finding.verdict == "same" else None
        ratios = (min(one, 1 / _SMALLEST_RATIO) for one in (finding.ratio, *finding.interval))
        change, low, high = (math.log(max(ratio, _SMALLEST_RATIO)) for ratio in ratios)
        sign = -1 if metric and metric.higher_is_better else 1
        return cls(finding, sign * change, (high - low) / 2)


def finding_with_value(evidence: SequentialTest, metric: MetricSpec | None) -> MeasureVerdict:
    value = evidence.head.median(metric.name if metric else None)
    return evidence.finding(metric).model_copy(update={"value": value})


def gives_a_level(evidence: SequentialTest, metric: MetricSpec | None, margin: float) -> bool:
    """A level only steers the search, so it needs no verdict."""
    if evidence.pairs < _FEWEST_PAIRS_FOR_A_LEVEL:
        return False
    if evidence.pairs >= _MOST_PAIRS_FOR_A_LEVEL:
        return True
    if metric is None and evidence.need() == "long":
        return False  # The slowdown may be a stall, which the level does not show yet.
    reading = MeasuredChange.of(evidence.finding(metric), metric)
    return reading.margin <= margin if reading else evidence.pairs >= FEWEST_PAIRS


def gives_verdicts(evidence: SequentialTest, metrics: Sequence[MetricSpec | None]) -> bool:
    """Each measure has a verdict, as in a check, and a size besides. None is the time."""
    if evidence.pairs < FEWEST_PAIRS or (None in metrics and evidence.need()):
        return False
    readings = [
        one for metric in metrics if (one := MeasuredChange.of(evidence.finding(metric), metric))
    ]
    if any(one.result.verdict == "unclear" for one in readings):
        return evidence.pairs >= _MOST_PAIRS_TO_SHARPEN and not evidence.need()
    return evidence.pairs >= _MOST_PAIRS_TO_SHARPEN or all(
        one.result.verdict == "same" or one.margin <= _SHARP * abs(one.change) for one in readings
    )


Outcome = Literal["commit", "range", "spread", "diverged", "unconfirmed"]


@dataclass(frozen=True)
class CaseMeasure:
    """The time, or one metric, of a case on a backend."""

    case: Case
    backend: str
    metric: MetricSpec | None = None

    @property
    def title(self) -> str:
        return f"{self.metric.name} of {self.case.title}" if self.metric else self.case.title


@dataclass(frozen=True)
class Step:
    """A slowdown from one commit to the next that runs, confirmed by pairs of those two."""

    before: str
    commits: Sequence[str]
    """Oldest first. All but the last were skipped, or lie among many that were."""
    result: MeasureVerdict
    share: float
    """Of the slowdown from good to bad, in logarithms, so that shares add up."""
    diverged: bool = False
    """It leads back from good to where the two histories part, so it is no commit's doing."""
    merge: str | None = None
    """The merge on bad's first-parent line that brought it in."""
    notes: Sequence[str] = ()

    @property
    def commit(self) -> str | None:
        return self.commits[0] if len(self.commits) == 1 and not self.diverged else None


@dataclass(frozen=True)
class Answer:
    result: MeasureVerdict
    """Bad against good."""
    steps: Sequence[Step]
    """Largest first."""
    spread: bool
    """No one step accounts for it."""
    suspects: Sequence[str] = ()
    """Where there is no step: the commits in which most of it arose, oldest first."""

    @property
    def outcome(self) -> Outcome:
        if self.spread:
            return "spread"
        if not self.steps:
            return "unconfirmed"
        if self.steps[0].diverged:
            return "diverged"
        return "commit" if self.steps[0].commit else "range"


@dataclass(frozen=True)
class Bisection:
    good: str
    bad: str
    commits: int
    """On bad's first-parent line, and not in good."""
    runner: str | None
    slowdowns: Sequence[tuple[CaseMeasure, Answer]]
    others: Sequence[tuple[CaseMeasure, MeasureVerdict]]
    """Bad against good, for what was not searched."""
    skipped: Mapping[str, str]
    """Why, by commit."""
    subjects: Mapping[str, str]
    caveats: Sequence[str]

    @property
    def status(self) -> ExitStatus:
        if self.slowdowns:
            return ExitStatus.REGRESSION
        verdicts = {
            finding.verdict
            for measure, finding in self.others
            if finding.verdict != "skipped" and _counts(measure.metric, finding)
        }
        concluded = verdicts and verdicts <= {"same", "faster"}
        return ExitStatus.FINE if concluded else ExitStatus.INCONCLUSIVE


def _counts(metric: MetricSpec | None, finding: MeasureVerdict) -> bool:
    """A metric that is always 0 has no ratio, and must not leave every answer open."""
    if metric is None or finding.ratio:
        return True
    return finding.base_value == 0 and (finding.value or 0) > 0 and not metric.higher_is_better
