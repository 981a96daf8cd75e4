"""Probes: what a measure is called, and how a worker takes it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ci_bench.worker.timer import Timer


@dataclass(frozen=True, kw_only=True)
class Probe:
    """Stored runs know a probe by its name, unit and direction: to change one starts a new history.

    A case that has a metric of the same name keeps its own. An error in a probe fails the case.
    """

    name: str
    unit: str
    higher_is_better: bool = False
    applies: Callable[["Timer"], bool] = lambda timer: True
    """Says whether a case has this measure, for example by `timer.backend`."""


@dataclass(frozen=True, kw_only=True)
class SampleProbe(Probe):
    """A measure that is taken with every sample, and judged by the sequential test."""

    start: Callable[["Timer", int], Callable[[], float]]
    """Runs before a batch of that many calls, and returns the function that runs after it.

    That function gives the total for the batch. Both run off the clock, with the device idle.
    """


@dataclass(frozen=True, kw_only=True)
class FootprintProbe(Probe):
    """A measure that is taken once in each worker, and judged like peak memory."""

    read: Callable[["Timer"], float]
    """Runs after the samples. `timer.result()` makes one more call."""
    threshold: float
    """The share by which it must change, such as 0.1 for 10%."""
    floor: float
    """The amount by which it must change too, in its unit."""
