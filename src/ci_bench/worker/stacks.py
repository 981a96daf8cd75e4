"""Finding where the project's Python code is at each moment, by tracing or by sampling."""

import bisect
import dis
import functools
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ci_bench.worker.clock import perf_counter
from ci_bench.worker.frameworks.recorder import COMPILING
from ci_bench.worker.frameworks.registry import VOCABULARY
from ci_bench.worker.imports import source_within

Stack = tuple[tuple[str, int], ...]
"""Files of the project and lines in them, innermost first."""


class Sample(NamedTuple):
    """Where Python was between two moments."""

    start: float
    end: float
    function: str | None
    stack: Stack


_DEEPEST = 12


class Frames:
    """Tells the project's frames from those of its libraries and of the harness."""

    def __init__(self, root: Path, frameworks: tuple[str, ...]) -> None:
        self._root, self._frameworks = root, frameworks
        self.file_of = functools.cache(self._file_of)

    def stack(self, frame: FrameType | None) -> Stack:
        places: list[tuple[str, int]] = []
        while frame and len(places) < _DEEPEST:
            if file := self.file_of(frame.f_code.co_filename):
                places.append((file, frame.f_lineno or _line_before(frame)))
            frame = frame.f_back
        return tuple(places)

    def function_at_work(self, frame: FrameType | None) -> str | None:
        """Name the project's innermost function, or the library function that it called."""
        called = None
        while frame:
            code, module = frame.f_code, str(frame.f_globals.get("__name__", ""))
            package = module.partition(".")[0]
            if self.is_compiler(frame):
                return COMPILING
            if package == "ci_bench" and code.co_name == "_time_batch":
                break
            if package in self._frameworks or package == "ci_bench":
                called = None
            elif not self.file_of(code.co_filename):
                called = f"{module}.{function_name(code)}"
            elif called or not is_comprehension(code):
                return called or function_name(code)
            frame = frame.f_back
        return called

    def is_compiler(self, frame: FrameType) -> bool:
        return frame.f_globals.get("__name__") in VOCABULARY.compiler_modules

    def _file_of(self, path: str) -> str | None:
        relative = source_within(path, self._root) if path.startswith("/") else None
        return relative.as_posix() if relative else None


def _line_before(frame: FrameType) -> int:
    """Return the last line before the jump back at the end of a loop, which has none."""
    earlier = [n for start, _, n in frame.f_code.co_lines() if n and start <= frame.f_lasti]
    return earlier[-1] if earlier else frame.f_code.co_firstlineno


def function_name(code: CodeType) -> str:
    return str(getattr(code, "co_qualname", code.co_name)).replace(".<locals>", "")


def is_comprehension(code: CodeType) -> bool:
    return code.co_name in ("<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>")


_MOST_STEPS = 50_000


class LineLog:
    """Traces the project's lines, to tell which of them ran at any moment."""

    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        self._place: tuple[float, str | None, Stack] = perf_counter(), None, ()
        self.samples: list[Sample] = []
        """There is one for each stay on a line, or in a library function that a line called."""
        self.steps = 0
        """How often tracing interrupted the code."""
        self.calls: Counter[str] = Counter()
        """How often each of the project's functions was called."""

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


_SHORTEST_INTERVAL = 0.00023
_SAMPLES = 2000
_RESUME = dis.opmap.get("RESUME")


@contextmanager
def sampling(frames: Frames, expected_seconds: float) -> Iterator[list[Sample]]:
    """Sample the stack, for code of so many steps that tracing would inflate Python's share.

    A signal is handled at the next call or jump, so a long operator may be charged to a later line.
    """
    samples: list[Sample] = []
    interval = max(_SHORTEST_INTERVAL, expected_seconds / _SAMPLES)
    last, running = perf_counter(), True

    def take(number: int, frame: FrameType | None) -> None:
        nonlocal last
        now = perf_counter()
        if frame and _has_only_begun(frame):
            frame = frame.f_back
        samples.append(Sample(last, now, frames.function_at_work(frame), frames.stack(frame)))
        if running:  # One at a time, so that a slow handler cannot interrupt itself.
            signal.setitimer(signal.ITIMER_REAL, interval)
        last = perf_counter()

    previous = signal.signal(signal.SIGALRM, take)
    signal.setitimer(signal.ITIMER_REAL, interval)
    try:
        yield samples
    finally:
        running = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous if callable(previous) else signal.SIG_IGN)


def _has_only_begun(frame: FrameType) -> bool:
    """Tell whether the signal came on entering the function, so that the time was its caller's."""
    is_generator = frame.f_code.co_flags & 0x20
    at = frame.f_lasti
    return not is_generator and (at < 0 or frame.f_code.co_code[at] == _RESUME)
