"""Keeping a GPU busy before a sample, until its clock is back at the speed that it had."""

import math
from collections.abc import Callable

from ci_bench.worker.clock import perf_counter

_MOST_SECONDS = 0.05
_NEAR_ENOUGH = 0.98


class LeadIn:
    """An idle GPU lowers its clock, and each side is idle while the other has its turn."""

    def __init__(self, spin: Callable[[], float]) -> None:
        """`spin` keeps the GPU busy for a moment, and returns its clock during that moment."""
        self._spin = spin
        self._full_speed = math.inf  # So the first lead-in takes all its time, and finds it out.

    def run(self) -> float:
        """Return the clock that was reached."""
        deadline = perf_counter() + _MOST_SECONDS
        while (clock := self._spin()) < _NEAR_ENOUGH * self._full_speed:
            if perf_counter() > deadline:
                # It can go no faster for now, and later samples must not each wait in vain.
                self._full_speed = clock
                break
        self._full_speed = max(self._full_speed, clock)
        return clock
