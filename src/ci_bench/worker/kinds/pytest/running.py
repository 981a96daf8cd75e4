"""Running one test at a time, in any order, and telling how it ended."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from ci_bench.worker.kinds.pytest.collection import skip_reason
from ci_bench.worker.kinds.pytest.fixture import BenchmarkFixture, Measure


@dataclass(frozen=True)
class Ending:
    """Of a test. Neither is set where it passed."""

    error: BaseException | None = None
    skipped: str | None = None


class Runner:
    """A plugin, which provides the fixture."""

    def __init__(self, seed: Callable[[], None], begin_case: Callable[[], None]) -> None:
        self._seed, self._begin_case = seed, begin_case
        self._measure: Measure | None = None
        self._endings: list[Ending] = []

    def run(self, item: pytest.Function, measure: Measure) -> Ending:
        """Fixtures of wider scopes stay until a test comes that lies outside them."""
        self._measure, self._endings = measure, []
        try:
            item.session._setupstate.teardown_exact(item)
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=item.parent)
            return next(iter(self._endings), Ending())
        finally:
            self._measure, self._endings = None, []
            if item.cls and vars(item).pop("_instance", None) is not None:
                item._obj = None  # The next run gets a new `self`, and this one's data is freed.

    @pytest.fixture(name="benchmark")
    def _benchmark(self, request: pytest.FixtureRequest) -> BenchmarkFixture:
        assert self._measure
        return BenchmarkFixture(request.node, self._measure)

    @pytest.fixture(name="benchmark_weave")
    def _benchmark_weave(self, benchmark: BenchmarkFixture) -> object:
        return benchmark.weave

    @pytest.fixture(autouse=True)
    def _ci_bench_case(self) -> None:
        """After the fixtures of wider scopes, whose settings the end of a case must not undo."""
        self._begin_case()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        if fixturedef.scope != "function":
            self._seed()  # So that it is the same whichever test needs it first.
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item) -> bool:
        """Before any plugin that would fork the test or run it again."""
        runtestprotocol(item, log=False, nextitem=nextitem)
        return True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Any:
        report = (yield).get_result()
        if report.skipped and hasattr(report, "wasxfail"):
            reason = report.wasxfail.removeprefix("reason: ")
            self._endings.append(Ending(skipped=f"expected to fail: {reason}".rstrip(": ")))
        elif report.skipped:
            self._endings.append(Ending(skipped=skip_reason(report)))
        elif report.failed:
            error = call.excinfo.value if call.excinfo else RuntimeError(report.longreprtext)
            if isinstance(error, pytest.FixtureLookupError):
                error = LookupError(f"there is no fixture {error.argname!r}")
            self._endings.append(Ending(error))
