"""The part of Triton files that is needed before any of them is run."""

import re
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from ci_bench.worker.folders import own_folders
from ci_bench.worker.kinds.protocol import Kind, Suite, has_benchmarks_of_ours
from ci_bench.worker.protocol import OpenSuite
from ci_bench.worker.sources import Sources

if TYPE_CHECKING:
    from ci_bench.worker.server import Server

_MAKES_A_REPORT = r"(?m)^[^#\n\"'`]*(?<!def )\b(perf_report *\(|import .*perf_report as )"
_DEFINES_A_KERNEL = r"(?m)^[ \t]*@(\w+\.)*jit\b"


class TritonKind(Kind):
    name = "Triton"
    description = "Triton perf_report"
    chooses_device = True

    def finds(self, sources: Sources, file: str) -> bool:
        text = sources.text(sources.root / file) if file.endswith(".py") else ""
        has_report = "perf_report" in text and "triton" in text and re.search(_MAKES_A_REPORT, text)
        return bool(has_report) and not has_benchmarks_of_ours(sources, file)

    def is_judged(self, sources: Sources, file: str) -> bool:
        """A kernel is what a change is about, and so is a module of the library."""
        is_apart = own_folders(file, ".") or "bench" in PurePosixPath(file).stem
        return not is_apart or bool(re.search(_DEFINES_A_KERNEL, sources.text(sources.root / file)))

    def open(self, server: "Server", request: OpenSuite) -> Suite:
        from ci_bench.worker.kinds.triton.suite import TritonSuite  # Few workers need it.

        return TritonSuite(server, request)
