"""The folders that hold benchmark code, as opposed to the code being measured."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

_A_TEST = re.compile(rb"^[ \t]*(async )?def test_", re.MULTILINE)


def benchmark_folder(file: str, home: str) -> str | None:
    """Find the nearest folder above `file`, and below `home`, that is named like `benchmarks`."""
    found = _nearest(file, home, {"bench", "benches", "benchmark", "benchmarks", "benchmarking"})
    perf = _nearest(file, home, {"perf", "performance"})
    # A `perf` folder counts only at the top. Deeper down, it may well be a part of the library.
    return found or (perf if perf and PurePosixPath(perf).parent == PurePosixPath(home) else None)


def folder_of_tests(file: str, home: str) -> str | None:
    return _nearest(file, home, {"test", "tests"})


def own_folders(file: str, home: str) -> list[str]:
    """List the folders around a benchmark file in which everything is benchmark code."""
    return [one for one in (benchmark_folder(file, home), folder_of_tests(file, home)) if one]


def is_test_module_near(root: Path, module: str, files: Iterable[str]) -> bool:
    """Tell whether a module is a conftest or a test file, beside or above one of `files`.

    A name is not enough: `test_runner.py` or `t_test.py` may be the library.
    """
    path = root / module
    if not (path.name == "conftest.py" or path.match("test_*.py")) or not path.is_file():
        return False
    near = any((root / file).is_relative_to(path.parent) for file in files)
    return near and (path.name == "conftest.py" or bool(_A_TEST.search(path.read_bytes())))


def _nearest(file: str, home: str, names: Collection[str]) -> str | None:
    folders = (one for one in PurePosixPath(file).parents if PurePosixPath(home) in one.parents)
    return next((str(folder) for folder in folders if folder.name.lstrip("_") in names), None)
