"""Telling the project's frames from those of its libraries and of the harness."""

import functools
from pathlib import Path
from types import CodeType, FrameType
from typing import NamedTuple

from ci_bench.worker.imports import source_within
from ci_bench.worker.profiling.recorder import COMPILING

Stack = tuple[tuple[str, int], ...]
"""Files of the project and lines in them, innermost first."""


class Sample(NamedTuple):
    """Where Python was between two moments."""

    start: float
    end: float
    function: str | None
    stack: Stack


_COMPILER = ("torch._dynamo.convert_frame", "torch._inductor.compile_fx")
_DEEPEST = 12


class Frames:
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
        """The innermost of the project's, or the library function that it called."""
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
        return frame.f_globals.get("__name__") in _COMPILER

    def _file_of(self, path: str) -> str | None:
        relative = source_within(path, self._root) if path.startswith("/") else None
        return relative.as_posix() if relative else None


def _line_before(frame: FrameType) -> int:
    """The jump back at the end of a loop belongs to no line."""
    earlier = [n for start, _, n in frame.f_code.co_lines() if n and start <= frame.f_lasti]
    return earlier[-1] if earlier else frame.f_code.co_firstlineno


def function_name(code: CodeType) -> str:
    return str(getattr(code, "co_qualname", code.co_name)).replace(".<locals>", "")


def is_comprehension(code: CodeType) -> bool:
    return code.co_name in ("<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>")
