"""Collecting each test file when it is first needed."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pytest

from ci_bench import api
from ci_bench.worker.kinds.pytest.options import argument_for
from ci_bench.worker.kinds.pytest.recognition import can_get_fixture, is_benchmark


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
        """Collect the file's tests that are benchmarks, or raise what its import raised."""
        self._wanted, self._items, self._problems = file, [], []
        # Go through the hook, since warning filters and logging are set up around it.
        self.session.config.hook.pytest_collection(session=self.session)
        if self._problems:
            raise self._problems[0]
        return _benchmarks(self._items)

    def offers_fixture(self, file: Path) -> bool:
        """Tell whether the file's tests could get our fixture, which a conftest may replace."""
        module = self._modules.get(file)
        return module is None or can_get_fixture(module, "benchmark")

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
    return [one for one in items if isinstance(one, pytest.Function) and is_benchmark(one)]
