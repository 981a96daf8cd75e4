"""The built-in suites. Their files are named from the package, not from a project."""

import importlib
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from ci_bench.worker.kinds.native import NativeSuite
from ci_bench.worker.kinds.protocol import Kind, Suite
from ci_bench.worker.protocol import OpenSuite
from ci_bench.worker.sources import Sources

if TYPE_CHECKING:
    from ci_bench.worker.server import Server

# A stored run of a suite is a baseline only for the same version. Give a suite a new version, such
# as "2", whenever an existing case starts to do other work. The first versions look like hashes
# because release 0.1.0 stored hashes of the suites' files, and those runs must stay baselines.
VERSIONS = {"ops": "90fb25c9aabb8295", "layers": "ec88d3c9d6be98a6"}

_FOLDER = "ci_bench/suites"


def suite_file(suite: str, size: str) -> str:
    return f"{_FOLDER}/{suite}/{size}.py"


def is_built_in(file: str) -> bool:
    return file.startswith(f"{_FOLDER}/")


def suite_module(file: str) -> str:
    return ".".join(PurePosixPath(file).with_suffix("").parts)


class BuiltInKind(Kind):
    name = "built-in"
    description = ""

    def finds(self, sources: Sources, file: str) -> bool:
        return False  # Only `--suite` chooses one.

    def claims(self, sources: Sources, file: str) -> bool:
        return is_built_in(file)

    def is_written_for(self, sources: Sources, file: str, package: str) -> bool:
        return True

    def open(self, server: "Server", request: OpenSuite) -> Suite:
        return _BuiltInSuite(server)


class _BuiltInSuite(NativeSuite):
    def _import(self, file: str) -> str:
        return importlib.import_module(suite_module(file)).__name__

    def _hashes(self, file: str, lines: set[int]) -> dict[int, dict[str, str]]:
        version = VERSIONS[PurePosixPath(file).parent.name]
        return {line: {"source_hash": version, "numbers_hash": version} for line in lines}
