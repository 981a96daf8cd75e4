"""The values of `bisect`: a measured change, when it is known well enough, and the answers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ci_bench.errors import ExitStatus
from ci_bench.judge.sequential import FEWEST_PAIRS, SequentialTest
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.model.measures import WALL_TIME, Measure
from ci_bench.model.run import Case

_FEWEST_PAIRS_FOR_A_LEVEL = 3
_MOST_PAIRS_FOR_A_LEVEL = 24
_MOST_PAIRS_TO_SHARPEN = 20
_SHARP = 0.2
"""A change can be divided into shares once its margin is at most this part of it."""
_SMALLEST_RATIO = 1e-9
"""Stands in for a metric that fell to zero, and its inverse for one that left zero."""


@dataclass(frozen=True)
class MeasuredChange:
    """The verdict on two commits, in the logarithms that the search adds up."""

    result: MeasureVerdict
    change: float
    """The logarithm of the ratio, turned so that more is worse."""
    margin: float
    """Half the width of its 95% interval."""

    @classmethod
    def of(cls, result: MeasureVerdict, measure: Measure = WALL_TIME) -> "MeasuredChange | None":
        """Return None where there is neither a ratio nor a verdict."""
        if result.ratio is None or result.interval is None:
            direction = {"slower": 1, "same": 0, "faster": -1}.get(result.verdict)
            return None if direction is None else cls(result, direction * _distance(result), 0)
        ratios = (min(one, 1 / _SMALLEST_RATIO) for one in (result.ratio, *result.interval))
        change, low, high = (math.log(max(ratio, _SMALLEST_RATIO)) for ratio in ratios)
        return cls(result, -change if measure.higher_is_better else change, (high - low) / 2)


def _distance(result: MeasureVerdict) -> float:
    """Size a change that has no ratio, on a logarithmic scale that runs on through 0."""
    if result.value is None or result.base_value is None or result.value == result.base_value:
        return -math.log(_SMALLEST_RATIO)  # It has stopped or started being finite.
    before, after = (
        math.copysign(math.log(abs(value) + _SMALLEST_RATIO) - math.log(_SMALLEST_RATIO), value)
        for value in (result.base_value, result.value)
    )
    return abs(after - before)


def gives_a_level(test: SequentialTest, measure: Measure, margin: float) -> bool:
    """Say whether the pairs place a commit within `margin`. That needs no verdict."""
    if test.pairs < _FEWEST_PAIRS_FOR_A_LEVEL:
        return False
    if test.pairs >= _MOST_PAIRS_FOR_A_LEVEL:
        return True
    if measure.rule.can_stall and test.need() == "long":
        return False  # The slowdown may be a stall, which the level does not show yet.
    measured = MeasuredChange.of(test.verdict(measure), measure)
    return measured.margin <= margin if measured else not test.need()


def gives_verdicts(test: SequentialTest, measures: Sequence[Measure]) -> bool:
    """Say whether each measure has a verdict, as in a check, and each change a known size."""
    # Only the test can tell whether a stall is still to be followed up.
    can_stall = any(measure.rule.can_stall for measure in measures)
    if test.pairs < FEWEST_PAIRS or (can_stall and test.need()):
        return False
    found = [MeasuredChange.of(test.verdict(measure), measure) for measure in measures]
    changes = [one for one in found if one]
    if len(changes) < len(found) and test.need():
        return False
    if any(one.result.verdict == "unclear" for one in changes):
        return test.pairs >= _MOST_PAIRS_TO_SHARPEN and not test.need()
    return test.pairs >= _MOST_PAIRS_TO_SHARPEN or all(
        one.result.verdict == "same" or one.margin <= _SHARP * abs(one.change) for one in changes
    )


Outcome = Literal["commit", "range", "spread", "diverged", "unconfirmed"]


@dataclass(frozen=True)
class CaseMeasure:
    """One measure of a case on a backend: what one search is about."""

    case: Case
    backend: str
    measure: Measure = WALL_TIME

    @property
    def metric(self) -> Measure | None:
        """The measure, where it needs naming. Wall time goes without saying."""
        return None if self.measure == WALL_TIME else self.measure

    @property
    def title(self) -> str:
        return f"{self.metric.name} of {self.case.title}" if self.metric else self.case.title


@dataclass(frozen=True)
class Step:
    """A slowdown from one commit to the next that runs, confirmed by pairs of those two."""

    before: str
    commits: Sequence[str]
    """The commits that may be to blame, oldest first. All but the last could not be measured."""
    result: MeasureVerdict
    share: float
    """Its share of the slowdown from good to bad, in logarithms, so that shares add up."""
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
    """The verdict on bad against good."""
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
    """How many lie on bad's first-parent line, and not in good."""
    runner: str | None
    slowdowns: Sequence[tuple[CaseMeasure, Answer]]
    others: Sequence[tuple[CaseMeasure, MeasureVerdict]]
    """The verdict on bad against good, for each measure that was not searched."""
    skipped: Mapping[str, str]
    """Why each skipped commit could not be measured."""
    subjects: Mapping[str, str]
    caveats: Sequence[str]

    @property
    def status(self) -> ExitStatus:
        if self.slowdowns:
            return ExitStatus.REGRESSION
        verdicts = {
            result.verdict
            for subject, result in self.others
            if result.verdict != "skipped" and _counts(subject.measure, result)
        }
        concluded = verdicts and verdicts <= {"same", "faster"}
        return ExitStatus.FINE if concluded else ExitStatus.INCONCLUSIVE


def _counts(measure: Measure, result: MeasureVerdict) -> bool:
    """Leave out a measure that is always 0: it has no ratio, and would keep every answer open."""
    return not (measure.rule.can_be_zero and result.base_value == result.value == 0)
