"""Following the project's lines, to tell which of them ran at any moment."""

import bisect
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from types import FrameType
from typing import Any

from ci_bench.worker.profiling.frames import Frames, Sample, Stack, function_name, is_comprehension

_MOST_STEPS = 50_000


class LineLog:
    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        self._place: tuple[float, str | None, Stack] = perf_counter(), None, ()
        self.samples: list[Sample] = []
        """One for each stay on a line, or in a library function that a line called."""
        self.steps = 0
        """How often tracing interrupted the code."""
        self.calls: Counter[str] = Counter()
        """Of the project's functions."""

    @property
    def is_complete(self) -> bool:
        return self.steps < _MOST_STEPS

    @contextmanager
    def following(self) -> Iterator[list[Sample]]:
        previous = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield self.samples
        finally:
            sys.settrace(previous)

    def stack_at(self, time: float) -> Stack:
        at = bisect.bisect(self.samples, time, key=lambda one: one.end)
        return self.samples[at].stack if at < len(self.samples) else ()

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        self.steps += 1
        code, caller = frame.f_code, frame.f_back
        if self._frames.file_of(code.co_filename):
            self.calls[function_name(code)] += not is_comprehension(code)
            return self._on_step
        is_called = caller and self._frames.file_of(caller.f_code.co_filename)
        if not (is_called or self._frames.is_compiler(frame)) or not self.is_complete:
            return None
        frame.f_trace_lines = False
        return self._on_step(frame, event, argument)

    def _on_step(self, frame: FrameType, event: str, argument: object) -> Any:
        now, (since, function, stack) = perf_counter(), self._place
        self.steps += 1
        if not self.is_complete:
            sys.settrace(None)
            return None
        self.samples.append(Sample(since, now, function, stack))
        running = frame.f_back if event == "return" else frame
        function, stack = self._frames.function_at_work(running), self._frames.stack(running)
        self._place = perf_counter(), function, stack
        return self._on_step
