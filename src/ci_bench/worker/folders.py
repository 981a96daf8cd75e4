"""The folders that hold benchmark code, as opposed to the code being measured."""

from collections.abc import Collection
from pathlib import PurePosixPath


def benchmark_folder(file: str, home: str) -> str | None:
    """The nearest folder above `file`, and below the project's, that is named like `benchmarks`."""
    found = _nearest(file, home, {"bench", "benches", "benchmark", "benchmarks", "benchmarking"})
    perf = _nearest(file, home, {"perf", "performance"})
    # Deeper down, that is as likely to be a part of the library.
    return found or (perf if perf and PurePosixPath(perf).parent == PurePosixPath(home) else None)


def folder_of_tests(file: str, home: str) -> str | None:
    return _nearest(file, home, {"test", "tests"})


def _nearest(file: str, home: str, names: Collection[str]) -> str | None:
    folders = (one for one in PurePosixPath(file).parents if PurePosixPath(home) in one.parents)
    return next((str(folder) for folder in folders if folder.name.lstrip("_") in names), None)
