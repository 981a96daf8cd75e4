"""What `bisect` found. It is printed and never read back, so it has no file format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ci_bench.errors import ExitStatus
from ci_bench.model.comparison import Finding
from ci_bench.model.run import Case, MetricSpec

Outcome = Literal["commit", "range", "spread", "diverged", "unconfirmed"]


@dataclass(frozen=True)
class Measure:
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
    finding: Finding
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
    finding: Finding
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
    slowdowns: Sequence[tuple[Measure, Answer]]
    others: Sequence[tuple[Measure, Finding]]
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


def _counts(metric: MetricSpec | None, finding: Finding) -> bool:
    """A metric that is always 0 has no ratio, and must not leave every answer open."""
    if metric is None or finding.ratio:
        return True
    return finding.base_value == 0 and (finding.value or 0) > 0 and not metric.higher_is_better
