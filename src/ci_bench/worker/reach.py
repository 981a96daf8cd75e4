"""Recording which of the project's functions and files a worker uses. Nothing here is timed.

Functions come from cProfile, whose hook is written in C. A hook in Python would be many times
slower, and a compiler that intercepts frames would try to compile it.
"""

import contextlib
import functools
import linecache
import os
import sys
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any, TypedDict

from ci_bench.worker.frameworks.registry import FRAMEWORKS
from ci_bench.worker.imports import source_within
from ci_bench.worker.protocol import Task

if TYPE_CHECKING:
    from ci_bench.worker.server import Server

_PROCESS_EVENTS = frozenset(
    {"subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "os.forkpty", "os.exec"}
)
_SPAWN = ("multiprocessing/util.py", "spawnv_passfds")
"""multiprocessing starts processes through this function, which raises no audit event."""
_QUOTERS = ("traceback", "warnings", "_py_warnings")
"""These read source only to quote it. Seeding torch's generator is enough to make them."""
_IS_FUNCTION = 0x1
"""This flag, CO_OPTIMIZED, is set on functions but not on the bodies of modules and classes."""


class Recorded(TypedDict):
    functions: list[tuple[str, int, int]]
    """The absolute file, the first line and the number of calls of each function that ran."""
    files: dict[str, int]
    """How often each file of the checkout was opened, other than to import it."""
    outside_files: list[str]
    """The files that were opened outside the checkout, and are named like an edited one."""
    started_process: bool
    compiled: bool
    """Whether a compiler ran that reads functions without calling them."""


@dataclass
class StartRecording(Task[None]):
    edited_names: Sequence[str]
    """The names of edited files, whose installed copies are recorded like the checkout's own."""

    def carry_out(self, server: "Server") -> None:
        _recorders.append(_Recorder(server.root, self.edited_names))


@dataclass
class TakeRecording(Task[Recorded]):
    """Reply with what was used since recording started, or since this was last asked."""

    def carry_out(self, server: "Server") -> Recorded:
        return _recorders[0].take()


def is_recording() -> bool:
    """Tell whether this worker records. A suite must then leave no work to another process."""
    return bool(_recorders)


class _Recorder:
    """An audit hook cannot be removed, so a worker that has recorded is never used for timing."""

    def __init__(self, root: Path, edited_names: Sequence[str]) -> None:
        self._root, self._edited_names = root, set(edited_names)
        self._is_wanted = functools.cache(self._check_file)
        self._opened: Counter[str] = Counter()
        self._started_process = False
        self._profilers: list[Any] = []
        sys.addaudithook(self._on_event)
        self._watch_cached_source()
        if sys.version_info < (3, 12):  # From 3.12 on, one profiler sees every thread.
            threading.setprofile(lambda *event: self._profile_this_thread())
        self._profile_this_thread()

    def take(self) -> Recorded:
        calls: Counter[tuple[str, int]] = Counter()
        compiled, started_process = False, self._started_process
        compilers = [place for framework in FRAMEWORKS.values() for place in framework.compilers]
        for profiler in list(self._profilers):
            entries = profiler.getstats()
            profiler.clear()
            for entry in entries:
                code = entry.code
                if not (isinstance(code, CodeType) and code.co_flags & _IS_FUNCTION):
                    continue
                if self._is_wanted(code.co_filename):
                    # A function that has not returned yet, as on a thread, has a count of 0.
                    calls[code.co_filename, code.co_firstlineno] += max(entry.callcount, 1)
                compiled = compiled or any(_is_at(code, place) for place in compilers)
                started_process = started_process or _is_at(code, _SPAWN)
        opened, self._opened, self._started_process = self._opened, Counter(), False
        files: Counter[str] = Counter()
        outside = []
        for path, count in opened.items():
            if source := source_within(path, self._root):
                files[source.as_posix()] += count
            elif Path(path).name in self._edited_names:
                outside.append(path)
        return {
            "functions": [(file, line, count) for (file, line), count in calls.items()],
            "files": files,
            "outside_files": outside,
            "started_process": started_process,
            "compiled": compiled,
        }

    def _profile_this_thread(self) -> None:
        import cProfile  # Few workers need it.

        profiler = cProfile.Profile(subcalls=False, builtins=False)
        self._profilers.append(profiler)
        profiler.enable()

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            # An import is judged by the module's syntax tree. Any other reading is by its bytes.
            is_import = sys._getframe().f_back and sys._getframe(1).f_code.co_name == "get_data"
            if not is_import and isinstance(arguments[0], str | bytes | os.PathLike):
                self._note_reading(os.fsdecode(arguments[0]))
        elif event in _PROCESS_EVENTS:
            self._started_process = True

    def _watch_cached_source(self) -> None:
        """Once a traceback has quoted a file, a compiler gets its source without opening it."""
        read_lines = linecache.getlines

        def watched(filename: str, module_globals: Any = None) -> list[str]:
            if filename in linecache.cache:
                self._note_reading(filename)
            return read_lines(filename, module_globals)

        linecache.getlines = watched

    def _note_reading(self, path: str) -> None:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_globals.get("__name__") in (__name__, "tokenize", "linecache"):
            frame = frame.f_back
        if not (frame and frame.f_globals.get("__name__") in _QUOTERS):
            with contextlib.suppress(OSError):  # The working folder may have been removed.
                self._opened[os.path.abspath(path)] += 1  # noqa: PTH100

    def _check_file(self, file: str) -> bool:
        if not file.startswith("/"):
            return False
        return Path(file).name in self._edited_names or bool(source_within(file, self._root))


def _is_at(code: CodeType, place: tuple[str, str]) -> bool:
    return code.co_name == place[1] and code.co_filename.endswith(place[0])


_recorders: list[_Recorder] = []
