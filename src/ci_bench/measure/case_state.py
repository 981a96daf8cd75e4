"""One case on one backend, while it is being measured."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from ci_bench.measure.listing import Listing
from ci_bench.measure.worker import Stop
from ci_bench.model.run import Failure, Measurement

Version = Literal["head", "own"]
"""Whose benchmark files base runs."""


@dataclass
class TrackRecord:
    """How one side has fared in this run."""

    passed: bool = False
    failures: list[Failure] = field(default_factory=list)
    failed_alone: bool = False
    """With no worker of the other side alive."""


@dataclass(eq=False)
class CaseState:
    head: Measurement
    listing: Listing
    base: Measurement | None = None
    """None where there is no base, or nothing of this case runs on it."""
    base_has_case: bool = False
    version: Version = "head"
    head_record: TrackRecord = field(default_factory=TrackRecord)
    base_record: TrackRecord = field(default_factory=TrackRecord)
    alone: bool = False
    """It failed, or changes its process for good, so it no longer shares workers."""
    one_at_a_time: bool = False
    """Two workers do not fit in memory, or collide."""
    collision: Failure | None = None
    """How it fails beside the other side's worker, and only there."""
    single_use: bool = False
    """It was written to be called once, and does its work only then."""
    once_in_a_process: bool = False
    """A second set-up stopped, as one does that registers an operator."""
    second_set_up: Failure | None = None
    """How it failed on head, where base's did not."""
    calls: int | None = None
    """In each sample, once calibrated."""
    call_seconds: float = 0.0
    """The slower side's, resets included, when calibrated."""
    revisit_seconds: float = 0.0
    unchecked: str | None = None
    """Why the check of head's result was skipped."""
    unreadable: dict[Literal["memory", "output"], str] = field(default_factory=dict)
    """What is no longer looked at, and how looking at it failed."""

    @property
    def runs(self) -> bool:
        return _runs(self.head)

    @property
    def paired(self) -> bool:
        return self.base is not None and _runs(self.base)

    @property
    def can_be_revisited(self) -> bool:
        return self.runs and self.paired and not (self.single_use or self.once_in_a_process)

    @property
    def company(self) -> object:
        """Trials that agree on this can share workers."""
        if self.alone or self.one_at_a_time:
            return self
        isolated = self.listing.sets_variables or self.listing.sets_settings
        return self.head.target, self.paired, self.version, isolated and self.listing.file

    def update_head(self, **changes: Any) -> None:
        self.head = self.head.model_copy(update=changes)

    def update_base(self, **changes: Any) -> None:
        assert self.base
        self.base = self.base.model_copy(update=changes)

    def stop_head(self, stop: Stop) -> None:
        self.update_head(error=stop.failure, skipped=stop.skipped, processes=[])

    def stop_base(self, stop: Stop) -> None:
        """A failure counts against base only if the case is base's own."""
        if self.base_has_case:
            self.update_base(error=stop.failure, skipped=stop.skipped, processes=[])
        else:
            self.base = None

    def take_turns_after(self, collision: Failure) -> None:
        """Its failures so far were no fault of either side's code."""
        self.one_at_a_time, self.collision = True, collision
        for record in (self.head_record, self.base_record):
            if not record.failed_alone:
                record.failures.clear()

    def use_own_version(self) -> None:
        self.version, self.calls, self.base_record = "own", None, TrackRecord()
        self.update_head(processes=[])
        self.update_base(processes=[], own_version=True)


def companies(trials: Iterable[CaseState]) -> list[list[CaseState]]:
    """Those that can share workers, in the order given."""
    found: dict[object, list[CaseState]] = {}
    for trial in trials:
        found.setdefault(trial.company, []).append(trial)
    return list(found.values())


def _runs(measurement: Measurement) -> bool:
    return measurement.error is None and measurement.skipped is None
