"""The benchmarks that a project already has, and the settings that run just those."""

import glob
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from ci_bench.setup.init.sources import ProjectFiles, frameworks_imported
from ci_bench.worker.folders import benchmark_folder
from ci_bench.worker.kinds.pytest.search import NATIVE_NAME, TEST_NAMES, PytestFiles
from ci_bench.worker.sources import Sources as ProjectSources

_API_IMPORT = re.compile(r"^[ \t]*(from|import)[ \t]+ci_bench\b", re.MULTILINE)
_DEFINES_TESTS = re.compile(r"^((async +)?def +test|class +Test)", re.MULTILINE)
_FRAMEWORK_ARGUMENT = re.compile(r"""\bframework\s*=\s*["'](torch|mlx|python)["']""")


@dataclass
class Benchmarks:
    native: list[PurePosixPath] = field(default_factory=list)
    pytest: list[PurePosixPath] = field(default_factory=list)
    overlooked: set[PurePosixPath] = field(default_factory=set)
    """Those of the above that a search of their folder would miss."""
    lookalikes: list[PurePosixPath] = field(default_factory=list)
    """A search of their folder would take them for benchmarks. Importing one may run a script."""
    asv: list[PurePosixPath] = field(default_factory=list)
    """Its settings files."""
    frameworks: set[str] = field(default_factory=set)
    """Those that the files name themselves."""

    @property
    def runnable(self) -> list[PurePosixPath]:
        return sorted([*self.native, *self.pytest])

    def selecting(self, files: Collection[PurePosixPath]) -> dict[str, list[str]]:
        """As settings. They name folders where they can, so that new files join in."""
        searchable = [one for one in files if one not in self.overlooked]
        folders = {benchmark_folder(str(one), ".") or str(one.parent) for one in searchable} - {"."}

        def inside(path: PurePosixPath) -> bool:
            return any(str(parent) in folders for parent in path.parents)

        paths = [one for one in folders if not inside(PurePosixPath(one))]
        paths += [str(one) for one in files if not (one in searchable and inside(one))]
        exclude = [glob.escape(str(one)) for one in self.lookalikes if inside(one)]
        return {"paths": sorted(paths), **({"exclude": exclude} if exclude else {})}


def find_benchmarks(sources: ProjectFiles) -> Benchmarks:
    found = Benchmarks(asv=[path for path in sources.files if path.match("asv.conf.json*")])
    tests = PytestFiles(ProjectSources(sources.home))
    for path in sources.python_files:
        source, named = sources.text(path), path.match(NATIVE_NAME)
        declared = set(_FRAMEWORK_ARGUMENT.findall(source))
        holds = tests.holds_benchmarks(sources.home / path)
        searched = named or holds
        has_tests = holds or (named and tests.has_own_test_names(sources.home / path))
        if (has_tests or _may_be_run_by_name(path, source)) and tests.is_for_pytest(str(path)):
            found.pytest.append(path)
        elif _API_IMPORT.search(source) and (named or (declared and "\n@benchmark(" in source)):
            found.native.append(path)
        else:
            found.lookalikes += [path] if searched else []
            continue
        found.frameworks |= declared | frameworks_imported(source)
        if not searched:
            found.overlooked.add(path)
    return found


def _may_be_run_by_name(path: PurePosixPath, source: str) -> bool:
    """As in `pytest benchmarks/matmul.py`, which works whatever the file is called."""
    if path.name in ("conftest.py", "__init__.py") or any(map(path.match, TEST_NAMES)):
        return False
    meant = "bench" in path.stem or benchmark_folder(str(path), ".")
    return bool(meant and _DEFINES_TESTS.search(source))
