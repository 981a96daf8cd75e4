"""The benchmarks that a project already has, and the `paths` that run just those."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from ci_bench.flows.init.sources import Sources, frameworks_imported, syntax_nodes
from ci_bench.worker.discovery import benchmark_folder

_NATIVE_NAME = "bench_*.py"
_PYTEST_NAMES = ("test_*.py", "*_test.py")
_API_IMPORT = re.compile(r"^[ \t]*(from|import)[ \t]+ci_bench\b", re.MULTILINE)
_FRAMEWORK_ARGUMENT = re.compile(r"""\bframework\s*=\s*["'](torch|mlx|python)["']""")


@dataclass
class Benchmarks:
    native: list[PurePosixPath] = field(default_factory=list)
    pytest: list[PurePosixPath] = field(default_factory=list)
    scripts: list[PurePosixPath] = field(default_factory=list)
    """Named as ours are, but written for something else. Importing one may run it."""
    asv: list[PurePosixPath] = field(default_factory=list)
    """Its settings files."""
    frameworks: set[str] = field(default_factory=set)
    """Those that the files name themselves."""

    @property
    def runnable(self) -> list[PurePosixPath]:
        return sorted([*self.native, *self.pytest])

    def paths(self, files: Sequence[PurePosixPath]) -> list[str]:
        """A folder of benchmarks is named whole where it can be, so that new files join in."""
        return sorted({self._path_for(file) for file in files})

    def _path_for(self, file: PurePosixPath) -> str:
        folder = benchmark_folder(str(file), ".")
        found_by_name = any(
            map(file.match, _PYTEST_NAMES if file in self.pytest else [_NATIVE_NAME])
        )
        if folder and found_by_name and not any(one.is_relative_to(folder) for one in self.scripts):
            return folder
        return str(file)


def find_benchmarks(sources: Sources) -> Benchmarks:
    found = Benchmarks(asv=[path for path in sources.files if path.match("asv.conf.json*")])
    for path in sources.python_files:
        source = sources.text(path)
        named = path.match(_NATIVE_NAME)
        declared = set(_FRAMEWORK_ARGUMENT.findall(source))
        if _API_IMPORT.search(source) and (named or (declared and "@benchmark(" in source)):
            found.native.append(path)
        elif "benchmark" in source and _uses_the_fixture(source):
            found.pytest.append(path)
        else:
            found.scripts += [path] if named else []
            continue
        found.frameworks |= declared | frameworks_imported(source)
    return found


def _uses_the_fixture(source: str) -> bool:
    functions = [node for node in syntax_nodes(source) if isinstance(node, ast.FunctionDef)]
    if any(one.name == "benchmark" and one.decorator_list for one in functions):
        return False  # A fixture of its own.
    return any(
        one.name.startswith(("test", "bench"))
        and any(argument.arg == "benchmark" for argument in one.args.args + one.args.kwonlyargs)
        and not any(map(_parametrizes_benchmark, one.decorator_list))
        for one in functions
    )


def _parametrizes_benchmark(decorator: ast.expr) -> bool:
    return (
        isinstance(decorator, ast.Call)
        and ast.unparse(decorator.func).endswith("parametrize")
        and any(re.search(r"\bbenchmark\b", ast.unparse(names)) for names in decorator.args[:1])
    )
