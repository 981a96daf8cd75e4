"""The function that a test wants timed, with the set-up and teardown of each round."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ci_bench.api import Call
from ci_bench.worker import event_loop
from ci_bench.worker.clock import perf_counter


@dataclass(frozen=True)
class Rounds:
    """How often `pedantic` was told to call."""

    timed: int
    warm_up: int
    iterations: int


@dataclass
class TimedFunction:
    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    setup: Callable[[], Any] | None = None
    teardown: Callable[..., object] | None = None
    rounds: Rounds | None = None
    seconds: list[float] = field(default_factory=list)
    """The time of one call, for each sample."""
    is_whole_test: bool = False
    """Whether the function is a marked test, so that nothing waits for its result."""
    is_async: bool = False
    """Whether a call has returned something to await."""

    def __post_init__(self) -> None:
        self._has_arguments = bool(self.args or self.kwargs)
        self._calls_left: int | None = None  # It counts within a round, and is None between them.

    def as_call(self) -> Call:
        if not (self.setup or self.teardown):
            return Call(self.function, args=tuple(self.args), kwargs=self.kwargs)
        return Call(self._call, reset=self._make_ready, teardown=self._end_round)

    def call_once(self) -> Any:
        return self._round(1)

    def call_as_written(self) -> Any:
        """Call the function exactly as often as pytest-benchmark would."""
        assert self.rounds
        for _ in range(self.rounds.warm_up):
            self._round(self.rounds.iterations)
        self.seconds.clear()
        for _ in range(self.rounds.timed):
            result = self._round(self.rounds.iterations, timed=True)
        return result if self.rounds.iterations == 1 else self._round(1)

    def _round(self, calls: int, *, timed: bool = False) -> Any:
        self._begin_round()
        started = perf_counter()
        for _ in range(calls):
            result = self._call()
            self.is_async |= inspect.isawaitable(result)
            result = event_loop.awaited(result)
        if timed or not self.seconds:
            self.seconds.append((perf_counter() - started) / calls)
        self._end_round()
        return result

    def _call(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    def _make_ready(self) -> object:
        """Prepare a call. Return its arguments, so that lazy ones are computed before timing."""
        if not self._calls_left:
            self._begin_round()
        assert self._calls_left
        self._calls_left -= 1
        return self.args, self.kwargs

    def _begin_round(self) -> None:
        self._end_round()
        if self.setup and (made := event_loop.awaited(self.setup())):
            if self._has_arguments:
                raise TypeError("pedantic takes no args or kwargs if its setup returns them")
            self.args, self.kwargs = made
        self._calls_left = self.rounds.iterations if self.rounds else 1

    def _end_round(self) -> None:
        under_way, self._calls_left = self._calls_left is not None, None
        if under_way and self.teardown:
            event_loop.awaited(self.teardown(*self.args, **self.kwargs))
        if not self._has_arguments:
            self.args, self.kwargs = (), {}  # Free them before the next round makes its own.


OnBenchmark = Callable[[TimedFunction], Any]
"""Calls the target, and returns what the test is to get."""
