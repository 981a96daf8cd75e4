"""Progress on stderr: one changing line on a terminal, and a line now and then in a log.

It is drawn only between samples. A thread of its own would disturb the timing. It also adds up
where the time goes, for the report.
"""

import contextlib
import math
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TextIO

from rich.cells import cell_len, set_cell_size

from ci_bench.model.run import Duration

_LOG_EVERY_SECONDS = 15
_FORECAST_EVERY_SECONDS = 1
"""A forecast looks at every case, and a number that flickers cannot be read."""


class Progress:
    def __init__(self, file: TextIO | None = None) -> None:
        self._file = file or sys.stderr
        self._on_terminal = self._file.isatty()
        self._started = self._last_line = time.monotonic()
        self._activity = self._settled = self._left = ""
        self._last_forecast = -math.inf
        self._phases: dict[str, float] = defaultdict(float)
        self._in_phases = 0.0

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Count the time inside towards `name`, less that of any phase within it."""
        started, before = time.monotonic(), self._in_phases
        try:
            yield
        finally:
            own = max(time.monotonic() - started - (self._in_phases - before), 0.0)
            self._phases[name] += own
            self._in_phases += own

    def duration(self) -> Duration:
        return Duration(seconds=time.monotonic() - self._started, phases=dict(self._phases))

    def announce(self, activity: str) -> None:
        self._activity = activity
        self._show(always=True)

    def show(self, activity: str) -> None:
        """Name one of many short activities. A log gets only some of them."""
        self._activity = activity
        self._show()

    def start_pass(self, open_cases: int, cases: int) -> None:
        is_first = not self._settled
        self._activity = self._settled = f"{cases - open_cases} of {cases} cases settled"
        self._show(always=is_first)

    def start_case(self, label: str, seconds_left: Callable[[], float | None]) -> None:
        if time.monotonic() - self._last_forecast >= _FORECAST_EVERY_SECONDS:
            self._last_forecast, seconds = time.monotonic(), seconds_left()
            self._left = "" if seconds is None else f", about {_rounded_up(seconds)} left"
        self.show(f"{self._settled}{self._left}; measuring {label}")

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


def _rounded_up(seconds: float) -> str:
    if seconds > 90:
        return f"{math.ceil(seconds / 60)} min"
    return f"{max(math.ceil(seconds / 5), 1) * 5} s"
