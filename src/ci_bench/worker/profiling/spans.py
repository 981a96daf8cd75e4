"""Stretches of time, and how much of another they cover."""

import bisect
from collections.abc import Sequence
from itertools import accumulate

from ci_bench.worker.profiling.recorder import Span


class Spans:
    def __init__(self, spans: Sequence[Span]) -> None:
        """In order. Those of several threads may overlap."""
        self._starts: list[float] = []
        self._ends: list[float] = []
        for start, end in spans:
            if self._ends and start <= self._ends[-1]:
                self._ends[-1] = max(self._ends[-1], end)
            else:
                self._starts.append(start)
                self._ends.append(end)
        lengths = (end - start for start, end in zip(self._starts, self._ends, strict=True))
        self._before = list(accumulate(lengths, initial=0.0))
        self.total = self._before[-1]

    def holds(self, start: float, end: float) -> bool:
        """Judged by the middle."""
        time = (start + end) / 2
        at = bisect.bisect(self._starts, time)
        return at > 0 and time <= self._ends[at - 1]

    def covered(self, start: float, end: float) -> float:
        return self._up_to(end) - self._up_to(start)

    def _up_to(self, time: float) -> float:
        at = bisect.bisect(self._starts, time)
        return self._before[at] - max(self._ends[at - 1] - time, 0) if at else 0.0
