"""Laps: the phases into which `ci_bench.lap` cuts a timed call.

The phases of a call add up to its wall time. All threads share one line of time, so a lap on any of
them ends the phase that is under way.
"""

import functools
import os
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from ci_bench import api
from ci_bench.worker.frameworks.registry import loaded_frameworks

REST = "rest"
"""The name of the phase after the last lap."""
MOST_LAPS = 32
"""Of different names, in one case. Each takes a share of the false alarm rate."""
LONGEST_NAME = 100

_running: "Laps | None" = None


class Laps:
    """Adds up the phases of one case's calls."""

    def __init__(
        self, synchronise: Callable[[], None], clock: Callable[[], float], taken: Collection[str]
    ) -> None:
        """`taken` holds the names of the case's other measures."""
        self._synchronise, self._clock, self._taken = synchronise, clock, taken
        self.names: list[str] = []
        """Those of all the laps that calls have reached, whether or not they are timed."""
        self.cut_calls = False
        """Whether a lap has been timed. Calls must then be timed one by one."""
        self.phase_start = 0.0
        """The timer sets this as it starts its clock."""
        self._kept: Collection[str] | None = None
        self._is_off = False
        self._totals: dict[str, float] = {}
        self._unnamed = 0.0
        """The time of the phase under way, in earlier stretches on the clock."""
        self._lock = threading.Lock()

    def keep_only(self, names: Collection[str]) -> None:
        """Let every other lap pass without a wait, so that its time counts to the next phase."""
        self._kept = names

    def turn_off(self) -> None:
        self.names, self.cut_calls, self._is_off = [], False, True

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Take the laps of one stretch on the clock. A call with a lazy result may have several."""
        global _running
        api.on_lap = _listener(tuple(one.untraced for one in loaded_frameworks() if one.can_trace))
        _running = None if self._is_off else self
        try:
            yield
        finally:
            _running = None

    def stop(self, now: float) -> None:
        """End a stretch on the clock."""
        global _running
        with self._lock:
            _running = None
            self._unnamed += max(now - self.phase_start, 0.0)

    def begin_call(self) -> None:
        """Count what is left of the call before to its last phase."""
        self._totals[REST] = self._totals.get(REST, 0.0) + self._unnamed
        self._unnamed = 0.0

    def take(self, calls: int = 1) -> dict[str, float]:
        """Return the mean seconds of each phase since this was last asked, if there are laps."""
        self.begin_call()
        totals, self._totals = self._totals, {}
        return {name: total / calls for name, total in totals.items()} if self.cut_calls else {}

    def mark(self, name: str, values: tuple[Any, ...]) -> None:
        if name not in self.names:
            self._add_name(name)
        if self._kept is not None and name not in self._kept:
            return
        for framework in loaded_frameworks() if values else ():
            if framework.is_lazy:
                framework.evaluate(*values)
        self._synchronise()
        with self._lock:
            if _running is self:  # Another thread's lap can outlast the call.
                now = self._clock()
                seconds = self._unnamed + now - self.phase_start
                self._totals[name] = self._totals.get(name, 0.0) + seconds
                self.phase_start, self._unnamed, self.cut_calls = now, 0.0, True

    def _add_name(self, name: str) -> None:
        if not name.strip() or len(name) > LONGEST_NAME or not name.isprintable():
            raise ValueError(
                f"a lap's name must be 1 to {LONGEST_NAME} printable characters, not {name!r:.120}"
            )
        if clash := next((one for one in (name, REST) if one in self._taken), None):
            raise ValueError(f"a phase and a metric are both named {clash!r}: rename the metric")
        with self._lock:
            if len(self.names) == MOST_LAPS:
                raise ValueError(
                    f"a case may have {MOST_LAPS} names of laps, and {name!r} is one more; "
                    "laps of the same name are added up, so use one name in a loop"
                )
            if name not in self.names:
                self.names.append(name)


def _on_lap(name: object, values: tuple[Any, ...]) -> None:
    if laps := _running:
        if not isinstance(name, str):
            raise TypeError(f'write lap("name", values): it got {type(name).__name__} for a name')
        laps.mark(str.__str__(name), values)  # A member of an enum counts as its value.


@functools.cache
def _listener(wrappers: tuple[Callable[[api.OnLap], api.OnLap], ...]) -> api.OnLap:
    """Return the same function each time, or a compiled caller would be compiled again."""
    listener: api.OnLap = _on_lap
    for wrap in wrappers:
        listener = wrap(listener)
    return listener


def _forget_the_call() -> None:
    """A fork, such as a data loader's, can neither report a lap nor use its parent's GPU."""
    global _running
    _running = None


os.register_at_fork(after_in_child=_forget_the_call)
