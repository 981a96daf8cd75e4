"""The part of pytest suites that is needed before pytest itself is imported."""

import functools
import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ci_bench.worker.kinds.protocol import Kind, Suite, SuiteRefused
from ci_bench.worker.protocol import OpenSuite
from ci_bench.worker.sources import Sources
from ci_bench.worker.versions import why_too_old

if TYPE_CHECKING:
    from ci_bench.worker.kinds.pytest.search import Search
    from ci_bench.worker.server import Server

NAMES = ("benchmark", "codspeed_benchmark")
"""Each is the name of a fixture, and of a mark, in pytest-benchmark or pytest-codspeed."""
_OLDEST_VERSION = "7"


class PytestRefusal(SuiteRefused):
    """pytest is absent, too old or refuses its options. Users see this name in base's failures."""


class PytestKind(Kind):
    name = "pytest"
    description = "test with the benchmark fixture or mark"
    finds_candidates = True
    chooses_device = True
    arguments_setting = "pytest_args"
    settings_files = ("pytest.ini",)
    runner_packages = ("_pytest", "pluggy")
    single_use_advice = "With a setup, pedantic gives sharper results."

    def finds(self, sources: Sources, file: str) -> bool:
        return file.endswith(".py") and _search(sources).is_candidate(sources.root / file)

    def seems_to_hold_benchmarks(self, sources: Sources, file: str) -> bool:
        return _search(sources).seems_to_use_fixture(sources.root / file)

    def claims(self, sources: Sources, file: str) -> bool:
        return _search(sources).is_for_pytest(sources.root / file)

    def loaded_with(self, sources: Sources, file: str) -> list[str]:
        conftests = _search(sources).conftests(sources.root / file)
        return [path.relative_to(sources.root).as_posix() for path in conftests]

    def plugins_named_in(self, sources: Sources, path: Path) -> set[Path]:
        return _search(sources).plugins_named_in(path)

    def is_likely_to_import(self, sources: Sources, file: str, package: str) -> bool:
        return self.is_written_for(sources, file, package) or any(
            package in sources.modules_named(path)
            for path in _search(sources).loaded_for(sources.root / file)
        )

    def preloads(self) -> list[str]:
        return [f"{__package__}.preloaded"]

    def open(self, server: "Server", request: OpenSuite) -> Suite:
        if importlib.util.find_spec("pytest") is None:
            raise PytestRefusal(f"{sys.executable} lacks it; install it, or exclude the file")
        version = importlib.import_module("pytest").__version__
        if reason := why_too_old("pytest", version, _OLDEST_VERSION):
            raise PytestRefusal(reason)
        from ci_bench.worker.kinds.pytest.suite import PytestSuite

        PytestSuite(server, request).serve()


@functools.lru_cache(maxsize=1)
def _search(sources: Sources) -> "Search":
    # Workers import this module too, and should not pay for compiling the search's expressions.
    from ci_bench.worker.kinds.pytest.search import Search

    return Search(sources)
