"""What results mean as a whole. Every status that ci-bench gives is read from an `Outcome`."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from ci_bench.errors import ExitStatus
from ci_bench.judge.rule import Policy
from ci_bench.judge.zero import is_worse_without_ratio
from ci_bench.model.comparison import Row, RowVerdict

Problem = Literal["regression", "error", "incomplete", "inconclusive"]
"""The names that the Action's input `fail-on` and its output `verdict` use."""
Gap = Literal["unavailable", "missing", "pending"]
"""Why results are incomplete: a backend is unavailable, or a runner is missing or pending."""

# Gravest first.
_STATUSES: dict[Problem, ExitStatus] = {
    "regression": ExitStatus.REGRESSION,
    "error": ExitStatus.REGRESSION,
    "incomplete": ExitStatus.INFRASTRUCTURE,
    "inconclusive": ExitStatus.INCONCLUSIVE,
}
_CONCLUSIONS = {"slower", "faster", "same", "fixed", "measured"}


class Doubt(Enum):
    """Why results are inconclusive."""

    INTERRUPTED = auto()
    NUMBER_GONE = auto()
    NOTHING_RAN = auto()
    NO_BASELINE = auto()
    SEEMS_SLOWER = auto()
    MOSTLY_UNCLEAR = auto()


@dataclass(frozen=True)
class Outcome:
    problems: tuple[Problem, ...] = ()
    """All that apply, gravest first."""
    gaps: frozenset[Gap] = frozenset()
    doubts: tuple[Doubt, ...] = ()
    unjudged: int = 0
    """How many things lack a verdict. That withholds the tick, but is no problem by itself."""

    @classmethod
    def of_rows(cls, rows: Sequence[Row]) -> "Outcome":
        """Judge one runner's rows. They are inconclusive only if they have no graver problem."""
        if problems := _gravest_first(map(problem_of, rows)):
            return cls(problems, frozenset(["unavailable"] if "incomplete" in problems else []))
        doubt = _doubt_about(rows)
        return cls(("inconclusive",), doubts=(doubt,)) if doubt else cls()

    @classmethod
    def of_gap(cls, gap: Gap) -> "Outcome":
        return cls(("incomplete",), frozenset([gap]))

    @classmethod
    def combined(cls, outcomes: Collection["Outcome"]) -> "Outcome":
        return cls(
            _gravest_first(problem for outcome in outcomes for problem in outcome.problems),
            frozenset(gap for outcome in outcomes for gap in outcome.gaps),
            tuple(doubt for outcome in outcomes for doubt in outcome.doubts),
            sum(outcome.unjudged for outcome in outcomes),
        )

    @property
    def is_green(self) -> bool:
        return not self.problems and not self.unjudged

    @property
    def status(self) -> ExitStatus:
        return self.status_failing_on(self.problems)

    def status_failing_on(self, fail_on: Collection[str]) -> ExitStatus:
        """Return the status of the gravest problem that is to fail the job.

        `incomplete` always does: a dead driver, or a dead runner, must not pass.
        """
        failing = (one for one in self.problems if one in fail_on or one == "incomplete")
        lacks_verdicts = self.unjudged and "unjudged" in fail_on
        otherwise = ExitStatus.INCONCLUSIVE if lacks_verdicts else ExitStatus.FINE
        return next(map(_STATUSES.__getitem__, failing), otherwise)

    @property
    def only_waiting(self) -> bool:
        """Whether the results are incomplete only because some runners are pending."""
        return self.gaps == {"pending"}


def problem_of(row: Row) -> Problem | None:
    """Return the gravest problem of one row."""
    if row.regressed:
        return "regression"
    if row.newly_broken:
        return "error"
    return "incomplete" if row.unavailable else None


def unjudged_in(row: Row) -> list[RowVerdict]:
    """Return what lacks a verdict in a row. Its wall time stands for the case as a whole."""
    if row.error and row.known:
        # What a backend does not support is like a skip. Any other error hides a slowdown.
        return [] if row.error.kind in ("unsupported", "unavailable") else [row]
    if row.verdict in ("new", "skipped", "removed"):
        # Files from before `missed` tell only of removals.
        missed = row.verdict == "removed" if row.missed is None else row.missed
        if missed or row.timed:
            return [row] if missed else []
    lacking = [result for result in row.deciding if _lacks_verdict(result)]
    if lacking and lacking[0] is row:
        return [row, *(one for one in lacking[1:] if _seems_slower(row, one) or _seems_lost(one))]
    return lacking


def _lacks_verdict(result: RowVerdict) -> bool:
    if result.verdict == "unclear" and result.measure.is_footprint:
        # Where the doubt is only whether it improved, it is known to be no worse.
        return result.cost >= 1
    return result.verdict in ("unclear", "removed", "measured")


def _seems_slower(row: Row, result: RowVerdict) -> bool:
    """Tell whether a sampled measure is unclear with its whole interval past the threshold."""
    if result.verdict != "unclear" or not result.interval or result.measure.is_footprint:
        return False
    limit = 1 + (row.threshold or Policy.threshold)
    return all(result.cost_of(end) > limit for end in result.interval)


def _seems_lost(result: RowVerdict) -> bool:
    """Tell whether a measure moved the wrong way to or from zero, where it has no interval."""
    return is_worse_without_ratio(result.measure, result.base_value, result.value)


def _gravest_first(problems: Iterable[Problem | None]) -> tuple[Problem, ...]:
    found = set(problems)
    return tuple(problem for problem in _STATUSES if problem in found)


def _doubt_about(rows: Sequence[Row]) -> Doubt | None:
    ran = [row for row in rows if row.verdict not in ("removed", "skipped", "error")]
    if any(row.interrupted for row in ran):
        return Doubt.INTERRUPTED
    if any(row.verdict == "removed" and row.missed and row.case.is_named_by_output for row in rows):
        return Doubt.NUMBER_GONE
    if not ran:
        return Doubt.NOTHING_RAN
    concluded = sum(row.deciding_verdict in _CONCLUSIONS for row in ran)
    unclear = sum(row.deciding_verdict == "unclear" for row in ran)
    has_ratio = any(result.ratio is not None for row in ran for result in row.verdicts)
    if not concluded and not has_ratio and all(row.method != "paired" for row in ran):
        return Doubt.NO_BASELINE
    if any(_seems_slower(row, result) for row in ran for result in row.deciding):
        return Doubt.SEEMS_SLOWER
    return Doubt.MOSTLY_UNCLEAR if unclear > concluded else None
