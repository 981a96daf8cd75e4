"""What a test hands to the `benchmark` fixture."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from ci_bench.api import Call


@dataclass(frozen=True)
class Rounds:
    """How often `pedantic` was told to call."""

    timed: int
    warm_up: int
    iterations: int


@dataclass
class Target:
    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    setup: Callable[[], Any] | None = None
    teardown: Callable[..., object] | None = None
    rounds: Rounds | None = None
    seconds: list[float] = field(default_factory=list)
    """For one call, in each sample."""

    def __post_init__(self) -> None:
        self._has_arguments = bool(self.args or self.kwargs)
        self._calls_left: int | None = None  # In this round. None between rounds.

    def as_call(self) -> Call:
        if not (self.setup or self.teardown):
            return Call(self.function, args=tuple(self.args), kwargs=self.kwargs)
        return Call(self._call, reset=self._make_ready, teardown=self._end_round)

    def call_once(self) -> Any:
        return self._round(1)

    def call_as_written(self) -> Any:
        """Exactly as often as pytest-benchmark would."""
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
        if timed or not self.seconds:
            self.seconds.append((perf_counter() - started) / calls)
        self._end_round()
        return result

    def _call(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    def _make_ready(self) -> object:
        """Returns the arguments, so that lazy ones are computed before the clock starts."""
        if not self._calls_left:
            self._begin_round()
        assert self._calls_left
        self._calls_left -= 1
        return self.args, self.kwargs

    def _begin_round(self) -> None:
        self._end_round()
        if self.setup and (made := self.setup()):
            if self._has_arguments:
                raise TypeError("pedantic takes no args or kwargs if its setup returns them")
            self.args, self.kwargs = made
        self._calls_left = self.rounds.iterations if self.rounds else 1

    def _end_round(self) -> None:
        under_way, self._calls_left = self._calls_left is not None, None
        if under_way and self.teardown:
            self.teardown(*self.args, **self.kwargs)
        if not self._has_arguments:
            self.args, self.kwargs = (), {}  # Or two rounds' arguments would be in memory at once.
