"""The benchmarks that a project already has, and the settings that run just those."""

import glob
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from ci_bench.setup.init.sources import ProjectFiles, frameworks_imported
from ci_bench.worker.folders import benchmark_folder
from ci_bench.worker.frameworks.registry import FRAMEWORKS
from ci_bench.worker.kinds.native import FILE_NAME as NATIVE_NAME
from ci_bench.worker.kinds.pytest.search import SUPPORT_NAMES, TEST_NAMES, Search
from ci_bench.worker.sources import Sources, imports_native_api

_DEFINES_TESTS = re.compile(r"^((async +)?def +test|class +Test)", re.MULTILINE)
_FRAMEWORK_ARGUMENT = re.compile(rf"""\bframework\s*=\s*["']({"|".join(FRAMEWORKS)})["']""")


@dataclass
class Benchmarks:
    native: list[PurePosixPath] = field(default_factory=list)
    pytest: list[PurePosixPath] = field(default_factory=list)
    overlooked: set[PurePosixPath] = field(default_factory=set)
    """The benchmark files that a search of their folder would miss."""
    lookalikes: list[PurePosixPath] = field(default_factory=list)
    """Other files that a search would take for benchmarks. Importing one may run a script."""
    asv: list[PurePosixPath] = field(default_factory=list)
    """The settings files of asv suites."""
    frameworks: set[str] = field(default_factory=set)
    """The frameworks that the benchmark files themselves name."""

    @property
    def runnable(self) -> list[PurePosixPath]:
        return sorted([*self.native, *self.pytest])

    def selecting(self, files: Collection[PurePosixPath]) -> dict[str, list[str]]:
        """Make the settings that select `files`, by folder if possible so that new files join."""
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
    search = Search(Sources(sources.home))
    for path in sources.python_files:
        source, named = sources.text(path), path.match(NATIVE_NAME)
        declared = set(_FRAMEWORK_ARGUMENT.findall(source))
        file = sources.home / path
        holds = search.is_candidate(file) and search.seems_to_use_fixture(file)
        searched = named or holds
        has_tests = holds or (named and search.has_own_test_names(file))
        if (has_tests or _may_be_run_by_name(path, source)) and search.is_for_pytest(file):
            found.pytest.append(path)
        elif (named or (declared and "\n@benchmark(" in source)) and imports_native_api(source):
            found.native.append(path)
        else:
            found.lookalikes += [path] if searched else []
            continue
        found.frameworks |= declared | frameworks_imported(source)
        if not searched:
            found.overlooked.add(path)
    return found


def _may_be_run_by_name(path: PurePosixPath, source: str) -> bool:
    """Tell whether it is meant for `pytest benchmarks/matmul.py`, which takes any file name."""
    if path.name in SUPPORT_NAMES or any(map(path.match, TEST_NAMES)):
        return False
    meant = "bench" in path.stem or benchmark_folder(str(path), ".")
    return bool(meant and _DEFINES_TESTS.search(source))
