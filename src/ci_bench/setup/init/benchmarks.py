"""The benchmarks that a project already has, and the settings that run just those."""

import glob
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from ci_bench.config.settings import Settings
from ci_bench.setup.init.programs import Program, find_programs
from ci_bench.setup.init.sources import ProjectFiles, frameworks_imported
from ci_bench.worker.folders import benchmark_folder
from ci_bench.worker.frameworks.registry import FRAMEWORKS
from ci_bench.worker.kinds.asv.kind import AsvKind
from ci_bench.worker.kinds.native import FILE_NAME as NATIVE_NAME
from ci_bench.worker.kinds.pytest.search import SUPPORT_NAMES, TEST_NAMES, Search
from ci_bench.worker.kinds.triton.kind import TritonKind
from ci_bench.worker.sources import Sources, imports_native_api

_DEFINES_TESTS = re.compile(r"^((async +)?def +test|class +Test)", re.MULTILINE)
_FRAMEWORK_ARGUMENT = re.compile(rf"""\bframework\s*=\s*["']({"|".join(FRAMEWORKS)})["']""")


@dataclass
class Benchmarks:
    native: list[PurePosixPath] = field(default_factory=list)
    pytest: list[PurePosixPath] = field(default_factory=list)
    triton: list[PurePosixPath] = field(default_factory=list)
    asv: list[PurePosixPath] = field(default_factory=list)
    """The folders of asv suites."""
    programs: list[Program] = field(default_factory=list)
    by_name: set[PurePosixPath] = field(default_factory=set)
    """The files that a search of their folder would miss, or whose folder is the library."""
    lookalikes: list[PurePosixPath] = field(default_factory=list)
    """Other files that a search would take for benchmarks. Importing one may run a script."""
    has_asv_settings: bool = False
    frameworks: set[str] = field(default_factory=set)
    """The frameworks that the benchmark files themselves name."""

    @property
    def runnable(self) -> list[PurePosixPath]:
        return sorted([*self.native, *self.pytest, *self.triton, *self.asv])

    @property
    def choose_their_devices(self) -> bool:
        return bool(self.pytest or self.triton or self.asv)

    def selecting(self, files: Collection[PurePosixPath]) -> dict[str, list[str]]:
        """Make the settings that select `files`, by folder if possible so that new files join."""
        searchable = [one for one in files if one not in self.by_name and one not in self.asv]
        folders = {benchmark_folder(str(one), ".") or str(one.parent) for one in searchable} - {"."}
        folders.update(str(one) for one in files if one in self.asv)

        def inside(path: PurePosixPath, searched: Collection[str] = folders) -> bool:
            return any(str(parent) in searched for parent in path.parents)

        paths = {one for one in folders if not inside(PurePosixPath(one))}
        unsearched = {*self.by_name, *(one for one in searchable if not inside(one))}
        paths.update(str(one) for one in files if one in unsearched)
        searched = folders if paths else Settings().paths
        exclude = [glob.escape(str(one)) for one in self.lookalikes if inside(one, searched)]
        return {"paths": sorted(paths), **({"exclude": exclude} if exclude else {})}


def find_benchmarks(sources: ProjectFiles) -> Benchmarks:
    found = Benchmarks(has_asv_settings=any(one.match("asv.conf.json*") for one in sources.files))
    texts, asv, of_asv = Sources(sources.home), AsvKind(), set[PurePosixPath]()
    search = Search(texts)
    for path in sources.python_files:
        source, named = sources.text(path), path.match(NATIVE_NAME)
        if TritonKind().finds(texts, str(path)):
            found.triton.append(path)
            found.frameworks |= frameworks_imported(source)
            if not benchmark_folder(str(path), "."):
                found.by_name.add(path)
            continue
        if found.has_asv_settings and asv.finds(texts, str(path)):
            of_asv.add(path)
            folder = PurePosixPath(asv.folder_of(texts, str(path)) or ".")
            if asv.seems_to_hold_benchmarks(texts, str(path)):
                found.asv += [folder] * (folder not in found.asv)
                found.frameworks |= frameworks_imported(source)
            continue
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
            found.by_name.add(path)
    found.programs = find_programs(sources, {*found.runnable, *of_asv})
    return found


def _may_be_run_by_name(path: PurePosixPath, source: str) -> bool:
    """Tell whether it is meant for `pytest benchmarks/matmul.py`, which takes any file name."""
    if path.name in SUPPORT_NAMES or any(map(path.match, TEST_NAMES)):
        return False
    meant = "bench" in path.stem or benchmark_folder(str(path), ".")
    return bool(meant and _DEFINES_TESTS.search(source))
