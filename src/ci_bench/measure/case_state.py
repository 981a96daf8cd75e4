"""One case on one backend, while it is being measured."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from ci_bench.measure.checkout import Version
from ci_bench.measure.commands.program import Program
from ci_bench.measure.devices.traits import DeviceTraits
from ci_bench.measure.listing import Listing
from ci_bench.measure.pool import WorkerGroup
from ci_bench.measure.worker import Stop, Worker, WorkerFailure
from ci_bench.model.run import Failure, Measurement
from ci_bench.worker.protocol import Request


@dataclass
class Attempts:
    """How one side of a case has fared in this run."""

    passed: bool = False
    failures: list[WorkerFailure] = field(default_factory=list)
    failed_alone: bool = False
    """Whether it has failed with no worker of the other side alive."""


@dataclass(eq=False)
class CaseState:
    head: Measurement
    listing: Listing | None
    """None for the row of a broken backend, which has no file and never runs."""
    base: Measurement | None = None
    """None where there is no base, or nothing of this case runs on it."""
    base_has_case: bool = False
    version: Version = "head"
    device: DeviceTraits = field(default_factory=DeviceTraits)
    head_attempts: Attempts = field(default_factory=Attempts)
    base_attempts: Attempts = field(default_factory=Attempts)
    unconfirmed: Stop | None = None
    """A stop that is still being looked into. Until that is done, the case is not measured."""

    needs_own_workers: bool = False
    """Whether it shares no workers: it has failed, changes its process, or may fill a cache."""
    one_at_a_time: bool = False
    """Whether whole processes take turns, because two do not fit, collide or are not admitted."""
    collision: WorkerFailure | None = None
    """How it fails beside the other side's worker, and only there."""
    single_use: bool = False
    """Whether it was written to be called once, and does its work only then."""
    has_busy_thread: bool = False
    """Whether a thread goes on working between its calls, on either side."""
    most_items: int | None = None
    """How many items both sides take of an iterator, once one side's has seemed endless."""
    reuses_iterator: bool = False
    """Whether its calls return one and the same iterator, which is therefore not drained."""
    once_in_a_process: bool = False
    """Whether a second set-up in one worker stopped, as one does that registers an operator."""
    second_set_up: Failure | None = None
    """How that second set-up failed on head, where base's did not."""
    kept_laps: list[str] | None = None
    """The only laps to time, once it is known that a side has some which the other lacks."""

    calls: int | None = None
    """The calls in each sample, once they are calibrated."""
    call_seconds: float = 0.0
    """The slower side's time for one call and its reset, when the calls were calibrated."""
    repeat_seconds: float = 0.0
    """How long its last further set-up took, with its samples."""
    unchecked: str | None = None
    """Why the check of head's result was skipped."""
    unreadable: dict[Literal["memory", "output"], str] = field(default_factory=dict)
    """What is no longer inspected, and how inspecting it failed."""
    throttled: bool = False
    """Whether it has kept a pair in which the GPU's clock fell."""

    def __post_init__(self) -> None:
        if self.device.clock_fault:
            self.update_head(clock_fault=self.device.clock_fault)
        self.one_at_a_time |= self.device.is_exclusive
        self.once_in_a_process |= bool(self.program)  # A further run is a further pair.
        # A compiler's processes go on working after the call, and would disturb the other side's.
        self.one_at_a_time |= self.needs_fresh_process

    @property
    def needs_fresh_process(self) -> bool:
        """Whether each of its calls needs a new worker that does nothing else.

        That worker is no fork, starts with empty compile caches, and is never used again.
        """
        return self.head.case.cold

    @property
    def runs(self) -> bool:
        return _runs(self.head)

    @property
    def paired(self) -> bool:
        return self.base is not None and _runs(self.base)

    @property
    def can_be_set_up_again(self) -> bool:
        only_once = self.single_use or self.once_in_a_process or self.needs_fresh_process
        return self.runs and self.paired and not only_once

    @property
    def program(self) -> Program | None:
        return self.listing.program if self.listing else None

    @property
    def label(self) -> str:
        return f"{self.head.case.title} on {self.head.backend}"

    @property
    def sharing_key(self) -> object:
        """Cases with equal keys can share workers."""
        if self.program:  # One run serves all of its cases, and no case can harm a worker.
            return self.program, self.paired, self.version, self.one_at_a_time
        needs_room = self.one_at_a_time and not self.device.is_exclusive
        if self.needs_own_workers or self.needs_fresh_process or needs_room or not self.listing:
            return self
        own_file = self.listing.file if self.listing.isolated else None
        kind = self.listing.suite.kind
        return self.head.runs_on, kind, self.paired, self.version, own_file, self.has_busy_thread

    def workers_from(self, group: WorkerGroup, first: Request[None] | None = None) -> list[Worker]:
        """Get a group's workers ready to set this case up."""
        listing = self.listing
        assert listing, "a case that runs has a file"
        return group.ready(
            listing.suite,
            listing.file,
            self.head.runs_on,
            version=self.version,
            sets_variables=listing.sets_variables,
            cold=self.needs_fresh_process,
            first=first,
        )

    def update_head(self, **changes: Any) -> None:
        self.head = self.head.model_copy(update=changes)

    def update_base(self, **changes: Any) -> None:
        assert self.base
        self.base = self.base.model_copy(update=changes)

    def stop_head(self, stop: Stop) -> None:
        self.update_head(error=stop.failure, skipped=stop.skipped, processes=[])

    def stop_base(self, stop: Stop) -> None:
        """Stop measuring base. A failure counts against it only if it has the case itself."""
        if self.base_has_case:
            self.update_base(error=stop.failure, skipped=stop.skipped, processes=[])
        else:
            self.base = None

    def take_turns_after(self, collision: WorkerFailure) -> None:
        """Let whole processes take turns, and forget the failures that were only collisions."""
        self.one_at_a_time, self.collision = True, collision
        for attempts in (self.head_attempts, self.base_attempts):
            if not attempts.failed_alone:
                attempts.failures.clear()

    def use_own_version(self) -> None:
        """Start again with base's own benchmark, since head's does not run there."""
        self.version, self.calls, self.base_attempts = "own", None, Attempts()
        self.update_head(processes=[])
        self.update_base(processes=[], own_version=True)


def sharing_workers(states: Iterable[CaseState]) -> list[list[CaseState]]:
    """Group the cases that can share workers, keeping their order."""
    groups: dict[object, list[CaseState]] = {}
    for state in states:
        groups.setdefault(state.sharing_key, []).append(state)
    return list(groups.values())


def _runs(measurement: Measurement) -> bool:
    return measurement.error is None and measurement.skipped is None
