"""Following the project's lines through one call, to tell which of them ran each operation."""

import bisect
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from types import FrameType
from typing import Any

from ci_bench.worker.profiling.frames import Frames, Stack, function_name, is_comprehension

_MOST_STEPS = 50_000


class LineLog:
    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        self._times: list[float] = []
        self._stacks: list[Stack] = []
        self.calls: Counter[str] = Counter()
        """Of the project's functions."""

    @property
    def is_complete(self) -> bool:
        return len(self._times) < _MOST_STEPS

    @contextmanager
    def following(self) -> Iterator[None]:
        previous = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(previous)

    def stack_at(self, time: float) -> Stack:
        step = bisect.bisect(self._times, time)
        return self._stacks[step - 1] if 0 < step < _MOST_STEPS else ()

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        if not self._frames.file_of(code.co_filename):
            return None
        if not is_comprehension(code):
            self.calls[function_name(code)] += 1
        return self._on_step

    def _on_step(self, frame: FrameType, event: str, argument: object) -> Any:
        if not self.is_complete:
            sys.settrace(None)
            return None
        # Timed first: the profiler's clock is a little off, and so the margin is on both sides.
        self._times.append(perf_counter())
        self._stacks.append(self._frames.stack(frame.f_back if event == "return" else frame))
        return self._on_step
