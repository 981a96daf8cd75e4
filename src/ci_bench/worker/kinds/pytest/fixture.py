"""The fixtures of pytest-benchmark and pytest-codspeed, as the tests written for them know them."""

import functools
import importlib
import inspect
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import pytest

from ci_bench.worker import event_loop
from ci_bench.worker.kinds.pytest.kind import NAMES
from ci_bench.worker.kinds.pytest.stats import Metadata, summarise
from ci_bench.worker.kinds.pytest.timed_function import OnBenchmark, Rounds, TimedFunction

ON_BENCHMARK = pytest.StashKey[OnBenchmark]()
"""It is kept in pytest's config, where even a fixture that the project builds itself finds it."""
RESULTS = pytest.StashKey[list[Metadata]]()

DEFAULT_OPTIONS = {
    **{"min_rounds": 5, "min_time": 5e-6, "max_time": 1.0, "precision": None, "confidence": 0.99},
    **{"disable_gc": False, "warmup": False, "warmup_iterations": 100_000},
    **{"timer": time.perf_counter, "calibration_precision": 10},
}
"""These are pytest-benchmark's defaults, for tests that read them. They have no effect here."""


@pytest.fixture
def benchmark(request: pytest.FixtureRequest) -> "BenchmarkFixture":
    return BenchmarkFixture(request.node, add_stats=request.config.stash[RESULTS].append)


@pytest.fixture
def codspeed_benchmark(request: pytest.FixtureRequest) -> "BenchmarkFixture":
    return BenchmarkFixture(request.node)


@pytest.fixture
def benchmark_weave(benchmark: "BenchmarkFixture") -> object:
    return benchmark.weave


class FixtureAlreadyUsed(Exception):
    pass


class BenchmarkFixture:
    """Projects subclass and patch pytest-benchmark's class, so its private names are kept too."""

    enabled, disabled, skipped, has_error = True, False, False, False
    cprofile, cprofile_stats = False, None
    _mode: str | None = None
    _precisions: dict[object, float] = {}

    def __init__(
        self,
        node: pytest.Item | pytest.FixtureRequest,
        *_: object,
        add_stats: Callable[[Metadata], object] | None = None,
        **options: object,
    ) -> None:
        """pytest-benchmark's class takes the test, and pytest-codspeed's takes the request."""
        item = self._item = node.node if isinstance(node, pytest.FixtureRequest) else node
        callspec = getattr(item, "callspec", None)
        self.name, self.fullname = item.name, item.nodeid
        self.param: str | None = callspec.id if callspec else None
        self.params: dict[str, Any] | None = callspec.params if callspec else None
        self.group = group_of(item)
        self.extra_info: dict[str, Any] = {}
        self.stats: Metadata | None = None
        self._add_stats = add_stats
        self._options = DEFAULT_OPTIONS | _options_in_mark(item)
        vars(self).update({f"_{name}": self._options[name] for name in DEFAULT_OPTIONS})

    def __repr__(self) -> str:
        return "benchmark"  # A failed assert shows this.

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # Each plugin has its own name for the function, and the other may be one of its arguments.
        if not args and "target" in kwargs and "function_to_benchmark" not in kwargs:
            args = (kwargs.pop("target"),)
        return self._raw(*args, **kwargs)

    def pedantic(self, *args: Any, **kwargs: Any) -> Any:
        return self._raw_pedantic(*args, **kwargs)

    def weave(self, target: object, **options: object) -> None:
        """Time `target` when the test comes to call it."""

        def timed(function: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *args, **kwargs: self(function, *args, **kwargs)

        woven = importlib.import_module("aspectlib").weave(target, timed, **options)
        self._item.addfinalizer(woven.rollback)

    patch = weave

    def _raw(self, function_to_benchmark: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self._mode = "benchmark(...)"
        return self._use(TimedFunction(function_to_benchmark, args, kwargs))

    def _raw_pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[..., Any] | None = None,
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
        if setup and _needs_arguments(setup):  # Only pytest-codspeed passes them.
            setup = functools.partial(setup, *args, **(kwargs or {}))
        self._mode = "benchmark.pedantic(...)"
        counts = Rounds(rounds, warmup_rounds, iterations)
        return self._use(TimedFunction(target, args, kwargs or {}, setup, teardown, counts))

    def _cleanup(self) -> None:
        """Do nothing. A fixture that builds this class calls it after the test."""

    def _make_stats(self, *args: object, **kwargs: object) -> NoReturn:
        pytest.skip("it takes its own times, through pytest-benchmark's private methods")

    _make_runner = _calibrate_timer = _get_precision = _make_stats

    def _use(self, target: TimedFunction) -> Any:
        result = self._item.config.stash[ON_BENCHMARK](target)
        known = ("name", "fullname", "group", "param", "params", "extra_info")
        self.stats = Metadata(
            stats=summarise(target.seconds),
            iterations=target.rounds.iterations if target.rounds else 1,
            options=self._options,
            **{name: getattr(self, name) for name in (*known, "has_error", "cprofile_stats")},
        )
        if self._add_stats:
            self._add_stats(self.stats)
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
    return _options_in_mark(item).get("group")


def mark_of(item: pytest.Item) -> pytest.Mark | None:
    return next((mark for mark in item.iter_markers() if mark.name in NAMES), None)


def _options_in_mark(item: pytest.Item) -> dict[str, Any]:
    mark = mark_of(item)
    return dict(mark.kwargs) if mark else {}


def _needs_arguments(function: Callable[..., object]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return True
    except ValueError:  # A built-in function may have no signature.
        pass
    return False


def _require_count(name: str, count: object, least: int) -> None:
    if not isinstance(count, int) or count < least:
        raise ValueError(f"pedantic's {name} must be a whole number of at least {least}")
