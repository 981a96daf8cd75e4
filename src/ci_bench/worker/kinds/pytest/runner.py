"""Running one test at a time, and telling how it ended."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from ci_bench.worker.kinds.pytest import recognition
from ci_bench.worker.kinds.pytest.collection import skip_reason
from ci_bench.worker.kinds.pytest.fixture import ON_BENCHMARK, FixtureAlreadyUsed
from ci_bench.worker.kinds.pytest.timed_function import OnBenchmark, TimedFunction
from ci_bench.worker.kinds.pytest.whole_test import WholeTest, forget_instance


@dataclass(frozen=True)
class Ending:
    """How a test ended. Neither field is set if it passed."""

    error: BaseException | None = None
    skipped: str | None = None


class Runner:
    """A plugin that runs one test at a time, and hands on what that test wants timed."""

    def __init__(self, seed: Callable[[], None], begin_case: Callable[[], None]) -> None:
        self._seed, self._begin_case = seed, begin_case
        self._on_benchmark: OnBenchmark | None = None
        self._endings: list[Ending] = []
        self._has_begun = False

    def run(self, item: pytest.Function, on_benchmark: OnBenchmark) -> Ending:
        """Run a test. Fixtures of wider scopes stay until a test outside their scope runs."""
        self._on_benchmark, self._endings, self._has_begun = on_benchmark, [], False
        item.config.stash[ON_BENCHMARK] = self._time
        try:
            item.session._setupstate.teardown_exact(item)
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=item.parent)
            return next(iter(self._endings), Ending())
        finally:
            self._on_benchmark, self._endings = None, []
            forget_instance(item)

    def _time(self, timed: TimedFunction) -> Any:
        on_benchmark, self._on_benchmark = self._on_benchmark, None
        if on_benchmark is None:
            raise FixtureAlreadyUsed("a test can call the benchmark fixture only once")
        return on_benchmark(timed)

    @pytest.fixture(autouse=True)
    def _ci_bench_case(self) -> None:
        """Begin the case after fixtures of wider scopes, so that its end keeps their settings."""
        if self._has_begun:
            self._seed()  # A marked test's fixtures are being built again, and must be the same.
        else:
            self._begin_case()
        self._has_begun = True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Function) -> None:
        if recognition.has_own_fixture(item):
            pytest.skip("it is marked, but the project's own benchmark fixture does its timing")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Function) -> Iterator[None]:
        """Time the whole of a test that has only the mark."""
        with pytest.MonkeyPatch.context() as patch:
            if not recognition.uses_fixture(item):
                whole = WholeTest(item)
                patch.setitem(vars(item), "runtest", lambda: self._time(whole.as_timed_function()))
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        if fixturedef.scope != "function":
            self._seed()  # Its value must not depend on which test needs it first.
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item) -> bool:
        """Run the test here, ahead of any plugin that would fork it or run it again."""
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
