"""The part of pytest suites that is needed before pytest itself is imported."""

import functools
import importlib.util
import sys
from typing import TYPE_CHECKING

from ci_bench.worker.kinds.protocol import Kind, Suite, SuiteRefused
from ci_bench.worker.protocol import OpenSuite
from ci_bench.worker.sources import Sources

if TYPE_CHECKING:
    from ci_bench.worker.kinds.pytest.search import PytestFiles
    from ci_bench.worker.server import Server


class PytestRefusal(SuiteRefused):
    pass


class PytestKind(Kind):
    name = "pytest"
    description = "test that uses the benchmark fixture"
    chooses_device = True
    arguments_setting = "pytest_args"
    settings_files = ("pytest.ini",)
    runner_packages = ("_pytest", "pluggy")
    single_use_advice = "With a setup, pedantic gives sharper results."

    def finds(self, sources: Sources, file: str) -> bool:
        return file.endswith(".py") and _files(sources).holds_benchmarks(sources.root / file)

    def claims(self, sources: Sources, file: str) -> bool:
        return _files(sources).is_for_pytest(file)

    def loaded_with(self, sources: Sources, file: str) -> list[str]:
        conftests = sources.with_conftests(sources.root / file)[1:]
        return [path.relative_to(sources.root).as_posix() for path in conftests]

    def is_likely_to_import(self, sources: Sources, file: str, package: str) -> bool:
        named = self.is_written_for(sources, file, package)
        return named or sources.reaches(sources.root / file, package)

    def preloads(self) -> list[str]:
        return [f"{__package__}.preloaded"]

    def open(self, server: "Server", request: OpenSuite) -> Suite:
        if importlib.util.find_spec("pytest") is None:
            raise PytestRefusal(f"{sys.executable} lacks it; install it, or exclude the file")
        from ci_bench.worker.kinds.pytest.suite import PytestSuite

        PytestSuite(server, request).serve()


@functools.lru_cache(maxsize=1)
def _files(sources: Sources) -> "PytestFiles":
    from ci_bench.worker.kinds.pytest.search import PytestFiles

    return PytestFiles(sources)
