"""The `benchmark` fixture, as tests written for pytest-benchmark know it."""

import inspect
import statistics
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, NoReturn

import pytest

from ci_bench.api import Call
from ci_bench.worker import event_loop
from ci_bench.worker.clock import perf_counter


class Stats(SimpleNamespace):
    """Statistics whose attributes, and those of their `stats`, can also be read by key."""

    def __getitem__(self, key: str) -> Any:
        return self.as_dict()[key]

    def get(self, key: str, default: Any = None) -> Any:
        return self.as_dict().get(key, default)

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | vars(getattr(self, "stats", self))


def summarise(seconds: Sequence[float]) -> Stats:
    data = list(seconds)
    mean = statistics.fmean(data)
    enough = data if len(data) > 1 else data * 2
    q1, median, q3 = statistics.quantiles(enough, method="inclusive")
    stddev = statistics.stdev(enough)
    fence = 1.5 * (q3 - q1)
    usual = [one for one in data if q1 - fence <= one <= q3 + fence]
    stddev_outliers = sum(abs(one - mean) > stddev for one in data)
    return Stats(
        data=data,
        sorted_data=sorted(data),
        rounds=len(data),
        total=sum(data),
        min=min(data),
        max=max(data),
        mean=mean,
        stddev=stddev,
        median=median,
        q1=q1,
        q3=q3,
        iqr=q3 - q1,
        ld15iqr=min(usual),
        hd15iqr=max(usual),
        iqr_outliers=len(data) - len(usual),
        stddev_outliers=stddev_outliers,
        outliers=f"{stddev_outliers};{len(data) - len(usual)}",
        ops=1 / mean if mean else 0,
    )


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

_DEFAULT_OPTIONS = {
    **{"min_rounds": 5, "min_time": 5e-6, "max_time": 1.0},
    **{"disable_gc": False, "warmup": False, "timer": time.perf_counter},
}
"""These are pytest-benchmark's defaults, for tests that read them. They have no effect here."""


class FixtureAlreadyUsed(Exception):
    pass


class BenchmarkFixture:
    enabled, disabled, skipped, has_error = True, False, False, False

    def __init__(self, item: pytest.Item, on_benchmark: OnBenchmark) -> None:
        callspec = getattr(item, "callspec", None)
        self.name, self.fullname = item.name, item.nodeid
        self.param: str | None = callspec.id if callspec else None
        self.params: dict[str, Any] | None = callspec.params if callspec else None
        self.group = group_of(item)
        self.extra_info: dict[str, Any] = {}
        self.stats: Stats | None = None
        self._options = _DEFAULT_OPTIONS | _mark_of(item)
        self._on_benchmark: OnBenchmark | None = on_benchmark

    def __repr__(self) -> str:
        return "benchmark"  # A failed assert shows this.

    def __call__(self, function_to_benchmark: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return self._use(TimedFunction(function_to_benchmark, args, kwargs))

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., object] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        _require_count("rounds", rounds, 1)
        _require_count("warmup_rounds", warmup_rounds, 0)
        _require_count("iterations", iterations, 1)
        if setup and iterations > 1:
            raise ValueError("pedantic takes only one iteration if it has a setup")
        counts = Rounds(rounds, warmup_rounds, iterations)
        return self._use(TimedFunction(target, args, kwargs or {}, setup, teardown, counts))

    def weave(self, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(
            "ci-bench does not run benchmark.weave or patch: pass the function to benchmark()"
        )

    patch = weave

    def _use(self, target: TimedFunction) -> Any:
        on_benchmark, self._on_benchmark = self._on_benchmark, None
        if on_benchmark is None:
            raise FixtureAlreadyUsed("a test can call the benchmark fixture only once")
        result = on_benchmark(target)
        known = ("name", "fullname", "group", "param", "params", "extra_info", "has_error")
        self.stats = Stats(
            stats=summarise(target.seconds),
            iterations=target.rounds.iterations if target.rounds else 1,
            options=self._options,
            **{name: getattr(self, name) for name in known},
        )
        # An async test awaits what it gets, and a plain one cannot.
        return _Ready(result) if target.is_async and event_loop.is_running() else result


@dataclass(frozen=True)
class _Ready:
    """An awaitable that has its result already. Unlike a coroutine, it need not be awaited."""

    result: Any

    def __await__(self) -> Generator[None, None, Any]:
        yield from ()
        return self.result


def group_of(item: pytest.Item) -> Any:
    return _mark_of(item).get("group")


def _mark_of(item: pytest.Item) -> dict[str, Any]:
    mark = item.get_closest_marker("benchmark")
    return dict(mark.kwargs) if mark else {}


def _require_count(name: str, count: object, least: int) -> None:
    if not isinstance(count, int) or count < least:
        raise ValueError(f"pedantic's {name} must be a whole number of at least {least}")
