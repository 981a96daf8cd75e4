"""The project's scripts that commands name, and whose version of each a side runs."""

import os
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from ci_bench.config.settings import Command
from ci_bench.measure.compiled_sources import is_source
from ci_bench.measure.distributions import text_of
from ci_bench.model.comparison import UNJUDGED
from ci_bench.model.record import Caveat, caveats_naming
from ci_bench.worker.folders import benchmark_folder, own_folders
from ci_bench.worker.imports import source_within
from ci_bench.worker.kinds.command.words import named_files
from ci_bench.worker.source_hash import digest
from ci_bench.worker.sources import Sources, reachable

_SUFFIXES = (".py", ".sh", ".bash")


class Scripts:
    """Paths are from the root. Built programs and data are no scripts."""

    def __init__(self, commands: Iterable[Command], root: Path, home: str) -> None:
        self._sources, self._home = Sources(root), home
        self._has_others = False
        """Whether a command names no script, and so may be built from any source."""
        self.all: set[str] = set()
        for command in commands:
            named = (source_within(str(one), root) for one in named_files(command.run, root / home))
            own = {path.as_posix() for path in named if path and _is_script(root / path)}
            self.all |= own
            self._has_others |= not own
        self.shared = set(filter(self._only_drives_the_library, self.all))
        """Both sides run head's version of these. Any other may hold the code that it measures."""

    def caveats(self, not_shared: Iterable[str]) -> list[Caveat]:
        """Tell of the changed files that may define a benchmark, of which each side had its own."""
        folders = {benchmark_folder(script, self._home) for script in self.all} - {None}
        edited = [
            path
            for path in not_shared
            if path in self.all
            or benchmark_folder(path, self._home) in folders
            or (self._has_others and is_source(path) and self._is_named_as_a_benchmark(path))
        ]
        sure = list(filter(self._is_named_as_a_benchmark, edited))
        sentence = "Each side ran its own {}, so the work may differ."
        return [
            *caveats_naming(UNJUDGED, sentence, sure),
            *caveats_naming("benchmark", sentence, (path for path in edited if path not in sure)),
        ]

    def _is_named_as_a_benchmark(self, path: str) -> bool:
        return "bench" in PurePosixPath(path).name or bool(benchmark_folder(path, self._home))

    def _only_drives_the_library(self, script: str) -> bool:
        sources = self._sources
        folders = [sources.root / folder for folder in own_folders(script, self._home)]
        imported = reachable([sources.root / script], sources.imported_by) if folders else []
        return any(not any(map(file.is_relative_to, folders)) for file in imported)


def _is_script(file: Path) -> bool:
    if file.suffix in _SUFFIXES:
        return True
    if not os.access(file, os.R_OK | os.X_OK):
        return False
    with file.open("rb") as opened:
        return opened.read(2) == b"#!"


def source_hash(command: Command, root: Path, home: str) -> str:
    """Hash what defines the benchmark. A stored run is a baseline only while that is the same."""
    shared = sorted(Scripts([command], root, home).shared)
    settings = command.model_dump_json(include={"run", "results", "pattern", "unit"})
    return digest([settings, *(text_of(root / script) for script in shared)])
