"""Fitting profiles to the times that were measured with no profiler.

A profiler adds microseconds to every operator, which is more than a small one takes. So a profile
can hold several times as much as the call that it describes.
"""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from ci_bench.explain.profile import Entry, Profile, typical

_MOST_OVERHEAD_OF_AN_OPERATOR = 10e-6
_SHARE_WITHIN_OPERATORS = 0.5
"""The rest of the overhead falls between them, where it counts as Python's time."""


@dataclass(frozen=True)
class Calibrated:
    """Two profiles, neither of which holds more time than its side's call takes."""

    base: Profile
    head: Profile
    base_seconds: float
    head_seconds: float
    """How long a call takes, at the speed that the machine had while it was profiled."""
    overhead: float
    """The most by which the host's time in a profile exceeded the call's."""
    scale: float
    """What the host's times were multiplied by, after the overhead of operators was taken out."""

    @property
    def added(self) -> float:
        return self.head_seconds - self.base_seconds


def calibrate(base: Profile, head: Profile, ratio: float) -> Calibrated:
    """Take the overhead out. Both sides get the same correction, so it makes no difference up."""
    base_seconds = statistics.median(base.seconds)
    head_seconds = base_seconds * ratio
    # Each process has its own luck, and a slow one's profile is not all overhead.
    excesses = [
        max(_total(_lane(side, on_device=False)) - seconds, 0)
        for side, seconds in (
            (base, base_seconds),
            (head, max(head_seconds, statistics.median(head.seconds))),
        )
    ]
    operators = _operator_calls(base) + _operator_calls(head)
    each = min(sum(excesses) / operators, _MOST_OVERHEAD_OF_AN_OPERATOR) if operators else 0.0
    sides = [(_less_overhead(base, each), base_seconds), (_less_overhead(head, each), head_seconds)]
    # A GPU works while the host does, so each of them may fill the whole call.
    scales = {
        on_device: 1 / max(1, *(_total(_lane(side, on_device)) / call for side, call in sides))
        for on_device in (False, True)
    }
    base, head = (
        _with(side, (_adjusted(one, scales[one.kind == "kernel"]) for one in side.entries))
        for side, _ in sides
    )
    return Calibrated(base, head, base_seconds, head_seconds, max(excesses), scales[False])


def _less_overhead(profile: Profile, each: float) -> Profile:
    between = each * (1 - _SHARE_WITHIN_OPERATORS) * _operator_calls(profile)
    python = _total(one for one in profile.entries if one.kind == "python")

    def corrected(entry: Entry) -> Entry:
        if entry.kind == "operator":
            return _adjusted(entry, less=each * _SHARE_WITHIN_OPERATORS * (entry.calls or 0))
        if entry.kind == "python" and python:
            return _adjusted(entry, max(1 - between / python, 0))
        return entry

    return _with(profile, map(corrected, profile.entries))


def _adjusted(entry: Entry, scale: float = 1, less: float = 0) -> Entry:
    seconds = [max(one * scale - less, 0) for one in entry.seconds]
    return entry.model_copy(update={"seconds": seconds})


def _with(profile: Profile, entries: Iterable[Entry]) -> Profile:
    return profile.model_copy(update={"entries": list(entries)})


def _lane(profile: Profile, on_device: bool) -> list[Entry]:
    return [one for one in profile.entries if (one.kind == "kernel") == on_device]


def _total(entries: Iterable[Entry]) -> float:
    return sum(map(typical, entries))


def _operator_calls(profile: Profile) -> float:
    return sum(one.calls or 0 for one in profile.entries if one.kind == "operator")
