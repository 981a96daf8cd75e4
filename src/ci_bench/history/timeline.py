"""A history: how each measure moved from commit to commit, and where it changed."""

from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ci_bench.model.measures import WALL_TIME, Measure
from ci_bench.model.record import Caveat
from ci_bench.model.run import Case, Failure, MetricSpec

ChangeKind = Literal["step", "drift"]
ChangeCause = Literal["commit", "fingerprint", "benchmark", "environment"]
"""What made a change. `benchmark` means that its source was edited, and `environment` that one
commit was measured at both levels.
"""


@dataclass(frozen=True)
class Break:
    """A point that was not measured like the one before it."""

    index: int
    cause: Literal["fingerprint", "benchmark"]
    description: str
    """Such as "torch from 2.8 to 2.9". Plain text."""


@dataclass(frozen=True)
class Level:
    """The points from `start` up to, and without, `stop`. A drift is a staircase of levels."""

    start: int
    stop: int
    value: float
    low: float
    high: float
    """The noise band: about 95% of the level's values, spikes aside, lie from `low` to `high`."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """One measure of one case, backend and runner. The arrays hold its points, oldest first.

    A point is the median of one commit's runs. Runs that lie half a day apart, or that differ in
    fingerprint or source, are points of their own, so a commit can repeat. The measures of a case
    share their points. A stand-in case (see `Case`) has errors and no values.
    """

    case: Case
    """The case as the newest run has it."""
    backend: str
    runner: str
    measure: Measure
    commits: NDArray[np.object_]
    """The id of each point's commit. An imported one may be abbreviated."""
    positions: NDArray[np.int32]
    """The index of each point's commit in `History.commits`, which lines timelines up."""
    times: NDArray[np.float64]
    """When each point was first run, in POSIX seconds. They need not rise: commits get rerun."""
    values: NDArray[np.float64]
    """NaN where the case failed, or lacked this measure."""
    errors: dict[int, Failure] = field(default_factory=dict)
    """The failure of each point that has one, by its index."""
    breaks: list[Break] = field(default_factory=list)
    levels: list[Level] = field(default_factory=list)
    """In order, with no gaps. Empty where there is no value."""

    @property
    def metric(self) -> MetricSpec | None:
        """The measure as JSON describes it, where wall time is null."""
        return None if self.measure == WALL_TIME else MetricSpec.of(self.measure)

    @property
    def unit(self) -> str:
        return self.measure.unit

    @property
    def higher_is_better(self) -> bool:
        return self.measure.higher_is_better

    def time_at(self, index: int) -> datetime:
        return datetime.fromtimestamp(self.times[index], timezone.utc)


@dataclass(frozen=True)
class Change:
    """A lasting move of one timeline. The indexes are of points that have a value."""

    timeline: Timeline
    kind: ChangeKind
    index: int
    """The first point at the new level. For a drift, that is where it ends."""
    last_before: int
    """The last point that is surely at the old level."""
    first_after: int
    """The first that is surely at the new one: `index`, unless noise blurs the step."""
    before: float
    after: float
    cause: ChangeCause = "commit"
    explanation: str = ""
    """What else changed, where the cause is not the commit. Plain text."""
    undone: bool = False
    """A later level gave back more than half of it."""

    @property
    def commit(self) -> str:
        return str(self.timeline.commits[self.index])

    @property
    def commit_range(self) -> tuple[str, str]:
        """As in git's `A..B`: the change came after the first, and no later than the second."""
        commits = self.timeline.commits
        return str(commits[self.last_before]), str(commits[self.first_after])

    @property
    def time(self) -> datetime:
        return self.timeline.time_at(self.index)

    @property
    def ratio(self) -> float | None:
        """After over before. None where a metric's level is zero or negative."""
        return self.after / self.before if min(self.before, self.after) > 0 else None

    @property
    def is_regression(self) -> bool:
        return (self.after > self.before) != self.timeline.higher_is_better

    @property
    def size(self) -> float:
        """The ratio or its inverse, whichever is above 1. Infinite where there is no ratio."""
        return max(self.ratio, 1 / self.ratio) if self.ratio else float("inf")


@dataclass(frozen=True)
class ChangeGroup:
    """Steps at one commit, or drifts over the same commits, with one cause."""

    key: str
    """Letters, digits and hyphens. It names the same event after more runs, as far as it can."""
    kind: ChangeKind
    commit: str
    """That of its longest drift, or of its sharpest step, which is in every step's range."""
    time: datetime
    cause: ChangeCause
    explanation: str
    changes: list[Change]
    """Regressions first, and the largest first."""

    @property
    def shared_range(self) -> tuple[str, str] | None:
        """The range of its changes. None where they differ, as when noise blurs some of them."""
        ranges = {change.commit_range for change in self.changes}
        return ranges.pop() if len(ranges) == 1 else None

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.is_regression]


@dataclass(frozen=True)
class History:
    timelines: list[Timeline] = field(default_factory=list)
    """By case, backend and runner, with the time before the metrics."""
    groups: list[ChangeGroup] = field(default_factory=list)
    """Newest first."""
    commits: list[str] = field(default_factory=list)
    """The recorded commits, oldest first."""
    caveats: list[Caveat] = field(default_factory=list)

    @property
    def changes(self) -> list[Change]:
        return [change for group in self.groups for change in group.changes]
