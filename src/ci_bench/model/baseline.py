"""A baseline: what earlier runs say about the cases of head."""

from dataclasses import dataclass, field

from ci_bench.model.run import Caveat, Fingerprint, Series, SeriesKey
from ci_bench.model.summary import SeriesSummary


@dataclass(frozen=True)
class Observation:
    """One series in one earlier run."""

    series: SeriesSummary
    commit: str | None
    distance: int = 0
    """First-parent commits before base."""
    fingerprint_change: str | None = None
    """From that run to head."""

    @property
    def speaks_for_base(self) -> bool:
        """An error may have come or gone with a later commit, or with another driver."""
        return self.distance == 0 and self.fingerprint_change is None


@dataclass(frozen=True)
class Baseline:
    commit: str | None = None
    """The nearest recorded one."""
    distance: int = 0
    """First-parent commits from base back to `commit`."""
    absence: str | None = None
    """Why there is no run at all."""
    series: list[Series] = field(default_factory=list)
    """What `commit` had, whatever its fingerprint.

    A run may be partial, so a case of head that `commit` lacks comes from an earlier commit.
    """
    latest: dict[SeriesKey, list[Observation]] = field(default_factory=dict)
    """By head's key: the runs of the nearest commit with the case, or with its file's stand-in."""
    history: dict[SeriesKey, list[Observation]] = field(default_factory=dict)
    """By head's key: the runs with head's fingerprint and source, nearest and newest first."""
    caveats: list[Caveat] = field(default_factory=list)


def fingerprint_change(before: Fingerprint, after: Fingerprint) -> str | None:
    changes = [
        f"{name} from {before.get(name, 'none')} to {after.get(name, 'none')}"
        for name in sorted(before | after)
        if before.get(name) != after.get(name)
    ]
    return ", ".join(changes) or None


def describe_commit(commit: str | None, distance: int) -> str:
    if distance == 0 or commit is None:
        return "base"
    return f"{commit[:7]} ({distance} commit{'s' if distance > 1 else ''} before base)"
