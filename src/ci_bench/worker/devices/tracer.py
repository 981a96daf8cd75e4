"""Tracing a device: the record of when it worked, from which a call's device time is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol


class Work(NamedTuple):
    """A kernel, a copy or a fill, on any stream."""

    request: int
    """The number of the host's request that led to it. Later requests have higher numbers."""
    start: int
    end: int
    """Both are in nanoseconds, on the device's clock."""
    device: int


@dataclass(frozen=True)
class Trace:
    marks: Sequence[Work]
    """One for each call of `Tracer.mark`, unless its record was lost."""
    work: Sequence[Work]
    """All the rest."""
    launches: Sequence[int]
    """The requests that must each have led to some work."""
    waits: Sequence[tuple[int, float]]
    """Each request in which the host waited for the device, with the seconds that it waited."""


class Tracer(Protocol):
    """A recording, which has begun. It may leave its process slower for good."""

    def flush_cache(self) -> None:
        """Queue work that pushes everything out of the device's last cache."""

    def mark(self) -> None:
        """Queue a tiny piece of work that can be told from all other work in the trace."""

    def stop(self) -> Trace: ...
