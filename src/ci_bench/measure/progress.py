"""Progress on stderr: one changing line on a terminal, and a line now and then in a log.

It is drawn only between samples. A thread of its own would disturb the timing.
"""

import shutil
import sys
import time
from typing import TextIO

from rich.cells import cell_len, set_cell_size

_LOG_EVERY_SECONDS = 15


class Progress:
    def __init__(self, file: TextIO | None = None) -> None:
        self._file = file or sys.stderr
        self._on_terminal = self._file.isatty()
        self._started = self._last_line = time.monotonic()
        self._activity = self._pass = ""
        self._done = self._open = 0

    def announce(self, activity: str) -> None:
        self._activity = activity
        self._show(always=True)

    def show(self, activity: str) -> None:
        """Name one of many short activities. A log gets only some of them."""
        self._activity = activity
        self._show()

    def start_pass(self, number: int, open_cases: int, cases: int) -> None:
        self._pass, self._done, self._open = f"pass {number}", 0, open_cases
        self._activity = f"{self._pass}: {open_cases} of {cases} cases to measure"
        self._show(always=number == 1)

    def start_case(self, title: str, backend: str) -> None:
        self._done += 1
        self._activity = f"{self._pass}, case {self._done} of {self._open}: {title} on {backend}"
        self._show()

    def still_waiting(self) -> None:
        self._show()

    def clear(self) -> None:
        if self._on_terminal:
            print("\r\x1b[K", end="", file=self._file, flush=True)

    def _show(self, *, always: bool = False) -> None:
        now = time.monotonic()
        minutes, seconds = divmod(int(now - self._started), 60)
        activity = "".join(char if char.isprintable() else " " for char in self._activity)
        line = f"ci-bench [{minutes}:{seconds:02}] {activity}"
        if self._on_terminal:
            width = min(cell_len(line), shutil.get_terminal_size().columns - 1)
            print(f"\r\x1b[K{set_cell_size(line, width)}", end="", file=self._file, flush=True)
        elif always or now - self._last_line >= _LOG_EVERY_SECONDS:
            self._last_line = now
            print(line, file=self._file, flush=True)
