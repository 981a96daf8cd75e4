"""The source hashes of asv benchmarks, many of which may share one class."""

import ast
import functools
import inspect
from collections.abc import Collection
from pathlib import Path

from ci_bench.worker.kinds.asv.discovery import Benchmark
from ci_bench.worker.kinds.asv.names import type_of
from ci_bench.worker.source_hash import HelperModules, SourceHasher

_MODULE_ATTRIBUTES = ("setup", "setUp", "teardown", "tearDown", "setup_cache", "version", "number")
_NOT_THE_WORK = frozenset(
    {
        *("params", "param_names", "skip_params", "pretty_name", "pretty_source", "timeout"),
        *("repeat", "rounds", "processes", "min_run_count", "sample_time", "warmup_time"),
    }
)
_DECLARATIONS = (
    *("benchmark", "parameterize", "parameterized", "timeout_at"),
    *("skip_for_params", "skip_params_if", "skip_benchmark_if"),
)


class Hashes:
    def __init__(self, root: Path, home: str, file: str, folder: Path) -> None:
        helpers = HelperModules(root, home, file)
        self._hasher = SourceHasher(root / file, folder, _DECLARATIONS, helpers)
        self.of = functools.cache(self._of)

    def _of(self, benchmark: Benchmark, grid_counts: bool) -> dict[str, str]:
        """Leave out the other benchmarks. The grid counts if the ids do not tell its values."""
        instance = benchmark.instantiate()
        functions = (instance.function, *instance.setups)
        codes = (getattr(inspect.unwrap(function), "__code__", None) for function in functions)
        used = {benchmark.attribute, *(name for code in codes if code for name in code.co_names)}
        needed = (used - _NOT_THE_WORK) | ({"params"} if grid_counts else set())
        return self._hasher.hashes_without(
            lambda statement: _is_about_something_else(statement, needed),
            names=[benchmark.class_name or benchmark.attribute, "params", *_MODULE_ATTRIBUTES],
        )


def _is_about_something_else(statement: ast.stmt, needed: Collection[str]) -> bool:
    if isinstance(statement, ast.FunctionDef):
        return bool(type_of(statement.name)) and statement.name not in needed
    if not isinstance(statement, ast.Assign):
        return False
    targets = (one for target in statement.targets for one in getattr(target, "elts", [target]))
    return all(_is_unneeded(ast.unparse(target), needed) for target in targets)


def _is_unneeded(target: str, needed: Collection[str]) -> bool:
    """Judge what is assigned to, such as `params` or `time_sort.params`."""
    *owners, attribute = target.split(".")
    is_anothers = any(type_of(name) and name not in needed for name in owners)
    return is_anothers or (attribute in _NOT_THE_WORK and attribute not in needed)
