"""Collecting each test file when it is first needed, and running one test at a time."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from ci_bench import api
from ci_bench.worker.kinds.pytest.fixture import BenchmarkFixture, OnBenchmark
from ci_bench.worker.kinds.pytest.options import argument_for


class LazyCollection:
    """A plugin that imports files on demand. They share one session, and so its fixtures."""

    session: pytest.Session

    def __init__(self, files: Collection[Path]) -> None:
        self._arguments = [argument_for(file) for file in files]
        self._modules: dict[Path, pytest.Collector] = {}
        self._wanted: Path | None = None
        self._items: list[pytest.Item] = []
        self._problems: list[BaseException] = []
        self.deselected: list[pytest.Function] = []
        """The benchmarks that `-k`, `-m` or the like have taken out."""

    def benchmarks_in(self, file: Path) -> list[pytest.Function]:
        """Collect the file's tests that use our fixture, or raise what its import raised."""
        self._wanted, self._items, self._problems = file, [], []
        # Go through the hook, since warning filters and logging are set up around it.
        self.session.config.hook.pytest_collection(session=self.session)
        if self._problems:
            raise self._problems[0]
        return _benchmarks(self._items)

    def offers_fixture(self, file: Path) -> bool:
        """Tell whether the file's tests could get our fixture, which a conftest may replace."""
        module = self._modules.get(file)
        return module is None or _lead_to_ours(_definitions_for(module))

    def is_ignored(self, file: Path, named: Collection[Path]) -> bool:
        """Apply `--ignore`, `collect_ignore` and the like, which never affect a `named` path."""
        for path in (file, *file.parents):
            if path in named or not any(map(path.is_relative_to, named)):
                break
            hooks = self.session.gethookproxy(path.parent)
            if hooks.pytest_ignore_collect(collection_path=path, config=self.session.config):
                return True
        return False

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        self.session = session
        if self._wanted is None:
            session.perform_collect(self._arguments)
        elif module := self._modules.get(self._wanted):
            items = list(session.genitems(module))
            hook = session.config.hook
            hook.pytest_collection_modifyitems(session=session, config=session.config, items=items)
            session.items.extend(items)
            self._items = items
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Any:
        if self._wanted or not (isinstance(collector, pytest.Module) and _is_file(collector)):
            return None
        self._modules.setdefault(collector.path, collector)
        return pytest.CollectReport(collector.nodeid, "passed", None, [])

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            error = call.excinfo.value
            wrapped = isinstance(error, pytest.Collector.CollectError) and error.__cause__
            self._problems.append(wrapped or error)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped and "::" not in report.nodeid:
            self._problems.append(api.Skipped(skip_reason(report)))

    def pytest_deselected(self, items: Collection[pytest.Item]) -> None:
        self.deselected += _benchmarks(items)


def skip_reason(report: pytest.CollectReport | pytest.TestReport) -> str:
    told = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
    return told.removeprefix("Skipped: ")


def _is_file(module: pytest.Module) -> bool:
    return module.path.name != "__init__.py"  # Before pytest 8, a package is a module too.


def _benchmarks(items: Collection[pytest.Item]) -> list[pytest.Function]:
    return [one for one in items if isinstance(one, pytest.Function) and _is_timed(one)]


def _is_timed(item: pytest.Function) -> bool:
    """Tell whether the test gets our fixture, and not another fixture or parameter of that name."""
    if "benchmark" in item.fixturenames:
        return _lead_to_ours(item._fixtureinfo.name2fixturedefs.get("benchmark", ()))
    return _asks_at_run_time(item.function) and _lead_to_ours(_definitions_for(item))


def _definitions_for(node: pytest.Item | pytest.Collector) -> Sequence[Any]:
    """List the fixtures called `benchmark` that the node can see, the nearest last."""
    where: Any = node if pytest.version_tuple >= (8, 1) else node.nodeid
    return node.session._fixturemanager.getfixturedefs("benchmark", where) or ()


def _lead_to_ours(definitions: Sequence[Any]) -> bool:
    """Tell whether the nearest of these fixtures is ours, or wraps ours."""
    for definition in reversed(definitions):
        if definition.func.__module__ == __name__:
            return True
        if "benchmark" not in definition.argnames and not _asks_at_run_time(definition.func):
            break
    return False


def _asks_at_run_time(function: object) -> bool:
    code = getattr(function, "__code__", None)
    return bool(code and "getfixturevalue" in code.co_names and "benchmark" in code.co_consts)


@dataclass(frozen=True)
class Ending:
    """How a test ended. Neither field is set if it passed."""

    error: BaseException | None = None
    skipped: str | None = None


class Runner:
    """A plugin that provides the fixture, and runs one test at a time."""

    def __init__(self, seed: Callable[[], None], begin_case: Callable[[], None]) -> None:
        self._seed, self._begin_case = seed, begin_case
        self._on_benchmark: OnBenchmark | None = None
        self._endings: list[Ending] = []

    def run(self, item: pytest.Function, on_benchmark: OnBenchmark) -> Ending:
        """Run a test. Fixtures of wider scopes stay until a test outside their scope runs."""
        self._on_benchmark, self._endings = on_benchmark, []
        try:
            item.session._setupstate.teardown_exact(item)
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=item.parent)
            return next(iter(self._endings), Ending())
        finally:
            self._on_benchmark, self._endings = None, []
            if item.cls and vars(item).pop("_instance", None) is not None:
                item._obj = None  # The next run gets a new `self`, and this one's data is freed.

    @pytest.fixture(name="benchmark")
    def _benchmark(self, request: pytest.FixtureRequest) -> BenchmarkFixture:
        assert self._on_benchmark
        return BenchmarkFixture(request.node, self._on_benchmark)

    @pytest.fixture(name="benchmark_weave")
    def _benchmark_weave(self, benchmark: BenchmarkFixture) -> object:
        return benchmark.weave

    @pytest.fixture(autouse=True)
    def _ci_bench_case(self) -> None:
        """Begin the case after fixtures of wider scopes, so that its end keeps their settings."""
        self._begin_case()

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
