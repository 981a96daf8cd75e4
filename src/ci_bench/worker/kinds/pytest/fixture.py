"""The `benchmark` fixture, as tests written for pytest-benchmark know it."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import pytest

from ci_bench.worker.kinds.pytest.stats import Stats, summarise
from ci_bench.worker.kinds.pytest.target import Rounds, Target

Measure = Callable[[Target], Any]
"""Calls the target, and returns what the test is to get."""

_DEFAULT_OPTIONS = {
    **{"min_rounds": 5, "min_time": 5e-6, "max_time": 1.0},
    **{"disable_gc": False, "warmup": False, "timer": time.perf_counter},
}
"""pytest-benchmark's, for tests that read them back. None has any effect."""


class FixtureAlreadyUsed(Exception):
    pass


class BenchmarkFixture:
    enabled, disabled, skipped, has_error = True, False, False, False

    def __init__(self, item: pytest.Item, measure: Measure) -> None:
        callspec = getattr(item, "callspec", None)
        self.name, self.fullname = item.name, item.nodeid
        self.param: str | None = callspec.id if callspec else None
        self.params: dict[str, Any] | None = callspec.params if callspec else None
        self.group = group_of(item)
        self.extra_info: dict[str, Any] = {}
        self.stats: Stats | None = None
        self._options = _DEFAULT_OPTIONS | _mark_of(item)
        self._measure: Measure | None = measure

    def __repr__(self) -> str:
        return "benchmark"  # As a failed assert shows it.

    def __call__(self, function_to_benchmark: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return self._use(Target(function_to_benchmark, args, kwargs))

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
        return self._use(Target(target, args, kwargs or {}, setup, teardown, counts))

    def weave(self, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(
            "ci-bench does not run benchmark.weave or patch: pass the function to benchmark()"
        )

    patch = weave

    def _use(self, target: Target) -> Any:
        measure, self._measure = self._measure, None
        if measure is None:
            raise FixtureAlreadyUsed("a test can call the benchmark fixture only once")
        result = measure(target)
        known = ("name", "fullname", "group", "param", "params", "extra_info", "has_error")
        self.stats = Stats(
            stats=summarise(target.seconds),
            iterations=target.rounds.iterations if target.rounds else 1,
            options=self._options,
            **{name: getattr(self, name) for name in known},
        )
        return result


def group_of(item: pytest.Item) -> Any:
    return _mark_of(item).get("group")


def _mark_of(item: pytest.Item) -> dict[str, Any]:
    mark = item.get_closest_marker("benchmark")
    return dict(mark.kwargs) if mark else {}


def _require_count(name: str, count: object, least: int) -> None:
    if not isinstance(count, int) or count < least:
        raise ValueError(f"pedantic's {name} must be a whole number of at least {least}")
