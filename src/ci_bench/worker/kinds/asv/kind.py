"""The part of asv suites that is needed before any of their files is imported."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ci_bench.worker.kinds.asv import configuration
from ci_bench.worker.kinds.asv.configuration import FILE_NAMES, Configuration, Configurations
from ci_bench.worker.kinds.protocol import Kind, Suite, has_benchmarks_of_ours
from ci_bench.worker.protocol import OpenSuite
from ci_bench.worker.sources import Sources, reachable

if TYPE_CHECKING:
    from ci_bench.worker.server import Server

_NAMES_A_BENCHMARK = (
    r"(?m)^[ \t]*(def +)?((time|timeraw|peakmem|mem|track)_|(Time|Timeraw|PeakMem|Mem|Track)[A-Z_])"
    r"|\bbenchmark_name\b"
)
_INHERITS = r"(?m)^class +\w+ *\((?!object\))[^)]"
_DEFINES_A_TEST = r"(?m)^[ \t]*(async +)?def +test"


class AsvKind(Kind):
    name = "asv"
    description = "asv suite"
    finds_candidates = True
    chooses_device = True
    runner_packages = ("asv_runner",)

    def finds(self, sources: Sources, file: str) -> bool:
        """Take all that asv would import, and settings that are broken, so that they can say so."""
        path = sources.root / file
        if path.name in FILE_NAMES:
            return path.is_file() and configuration.read(path).fault is not None
        if path.suffix != ".py" or "." in path.stem or not _suite_of(sources, file):
            return False
        text = sources.text(path)
        if not text.strip() or has_benchmarks_of_ours(sources, file):
            return False
        is_for_pytest = path.name == "conftest.py" or re.search(_DEFINES_A_TEST, text)
        return not is_for_pytest or bool(re.search(_NAMES_A_BENCHMARK, text))

    def seems_to_hold_benchmarks(self, sources: Sources, file: str) -> bool:
        text, suite = sources.text(sources.root / file), _suite_of(sources, file)
        is_broken = not file.endswith(".py") or (suite and suite.fault)
        return bool(is_broken or re.search(_NAMES_A_BENCHMARK, text) or re.search(_INHERITS, text))

    def usual_paths(self, read: Callable[[str], bytes | None]) -> list[str]:
        contents = ((name, read(name)) for name in FILE_NAMES)
        suites = [configuration.parse(Path(name), one) for name, one in contents if one is not None]
        return [str(suite.file if suite.fault else suite.folder) for suite in suites]

    def folder_of(self, sources: Sources, file: str) -> str | None:
        suite = _suite_of(sources, file)
        return suite.folder.relative_to(sources.root).as_posix() if suite else None

    def declared_by(self, sources: Sources, file: str) -> list[str]:
        suite = _suite_of(sources, file)
        return [suite.file.relative_to(sources.root).as_posix()] if suite else []

    def is_likely_to_import(self, sources: Sources, file: str, package: str) -> bool:
        loaded = reachable([sources.root / file], sources.imported_by)
        return any(package in sources.modules_named(path) for path in loaded)

    def open(self, server: "Server", request: OpenSuite) -> Suite:
        from ci_bench.worker.kinds.asv.suite import AsvSuite  # Few workers need it.

        return AsvSuite(server, request)


def _suite_of(sources: Sources, file: str) -> Configuration | None:
    return _configurations(sources).of_folder((sources.root / file).parent)


@functools.lru_cache(maxsize=1)
def _configurations(sources: Sources) -> Configurations:
    return Configurations(sources.root)
