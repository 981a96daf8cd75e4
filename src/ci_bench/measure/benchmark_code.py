"""Telling benchmark code, which both sides share, from the code that is judged.

A file that could be either is judged, because head's copy of a library would hide its own slowdown
if base ran it too.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from ci_bench.config.settings import Command
from ci_bench.measure.commands.scripts import Scripts
from ci_bench.worker.folders import folder_of_tests, is_test_module_near, own_folders
from ci_bench.worker.kinds import KINDS, kind_of, seems_ordinary
from ci_bench.worker.sources import Sources

_FOR_TESTS = ("tests", "test", "testdata", "test_data")


class BenchmarkCode:
    """The benchmark `files` with their helpers and data. Every path is relative to the root."""

    def __init__(
        self,
        root: Path,
        home: str,
        files: Sequence[str],
        imported: Iterable[str] | None = None,
        commands: Iterable[Command] = (),
    ) -> None:
        """Take as `imported` what listing the files was seen to import, if they were listed."""
        self._sources = Sources(root)
        if imported is None:  # No runner has dropped the ordinary tests, so their text must do.
            files = [file for file in files if not seems_ordinary(self._sources, file)]
        self.scripts = Scripts(commands, root, home)
        files = [*files, *sorted(self.scripts.all)]
        self._root, self._home, self._files = root, home, files
        entry_points = {one for file in files for one in self._entry_points(file)}
        self.judged_files = {file for file in files if self._is_judged(file)}
        """The benchmark files that also hold what they measure, so that each side keeps its own."""
        self._outside_folders = {one for one in entry_points if not self._folders_of(one)}
        self._outside_folders -= self.judged_files
        # A script that may hold what it measures may keep more of that in the files beside it.
        drivers = set(files) - (self.scripts.all - self.scripts.shared)
        self._folders = {folder for file in drivers for folder in self._folders_of(file)}
        self._folders |= {
            _beside(one, name) for one in self._outside_folders for name in _FOR_TESTS
        }
        conftests = (one / "conftest.py" for file in files for one in PurePosixPath(file).parents)
        self._named = {*files, *map(str, conftests)}
        for file in files:
            self._named.update(kind_of(self._sources, file).declared_by(self._sources, file))
        self._add_helpers(entry_points.union(imported or ()))

    def holds(self, path: str) -> bool:
        folders = map(str, (PurePosixPath(path), *PurePosixPath(path).parents))
        is_within = path in self._named or not self._folders.isdisjoint(folders)
        return is_within and path not in self.judged_files

    def could_be_helpers(self, paths: Iterable[str]) -> list[str]:
        """Pick the paths that are judged although a benchmark or conftest beside them uses them."""
        judged = (path for path in paths if not self.holds(path))
        return [
            path for path in judged if any(self._uses(one, path) for one in self._outside_folders)
        ]

    def _add_helpers(self, modules: set[str]) -> None:
        """Add the test helpers among `modules`, and scan them for imports that have not run yet."""
        unseen = list(modules)
        while unseen:
            module = unseen.pop()
            if folder := folder_of_tests(module, self._home):
                self._folders.add(folder)
            elif is_test_module_near(self._root, module, self._files):
                self._named.add(module)
            if module.endswith(".py") and self.holds(module):
                named = self._imported_by(self._root / module)
                fresh = set(map(self._relative, named)) - modules
                modules |= fresh
                unseen += fresh

    def _is_judged(self, file: str) -> bool:
        if file in self.scripts.all:
            return file not in self.scripts.shared
        return kind_of(self._sources, file).is_judged(self._sources, file)

    def _folders_of(self, file: str) -> list[str]:
        declared = kind_of(self._sources, file).folder_of(self._sources, file)
        # A suite that is declared to be the whole project would leave nothing to judge.
        is_part = declared and not PurePosixPath(self._home).is_relative_to(declared)
        return own_folders(file, self._home) + ([declared] if declared and is_part else [])

    def _entry_points(self, file: str) -> list[str]:
        """List the file and those that its runner loads with it, such as conftests."""
        if not (self._root / file).is_file():
            return []  # It belongs to a built-in suite.
        return [file, *kind_of(self._sources, file).loaded_with(self._sources, file)]

    def _uses(self, user: str, path: str) -> bool:
        source, used = self._root / user, self._root / path
        if used.suffix == ".py":
            return used.parent == source.parent and used in self._imported_by(source)
        return used.is_relative_to(source.parent) and used.name in self._sources.text(source)

    def _imported_by(self, path: Path) -> set[Path]:
        plugins = (kind.plugins_named_in(self._sources, path) for kind in KINDS)
        return self._sources.imported_by(path).union(*plugins)

    def _relative(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()


def _beside(file: str, name: str) -> str:
    return str(PurePosixPath(file).with_name(name))
