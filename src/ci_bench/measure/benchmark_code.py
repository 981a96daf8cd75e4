"""Telling benchmark code, which both sides share, from the code that is judged.

Whatever could be either is judged: on base, head's copy of a library would hide its slowdown.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from ci_bench.worker.folders import folder_of_tests, is_test_module_near, own_folders
from ci_bench.worker.kinds import kind_of
from ci_bench.worker.sources import Sources

_FOR_TESTS = ("tests", "test", "testdata", "test_data")


class BenchmarkCode:
    """Of the benchmark `files`. Every path is from the root."""

    def __init__(
        self, root: Path, home: str, files: Sequence[str], imported: Iterable[str] = ()
    ) -> None:
        """`imported` is what loading the files was seen to import."""
        self._root, self._home, self._files = root, home, files
        self._sources = Sources(root)
        starts = {one for file in files for one in self._starts(file)}
        self._loose = {one for one in starts if not own_folders(one, home)}
        self._folders = {folder for file in files for folder in own_folders(file, home)}
        self._folders |= {_beside(one, name) for one in self._loose for name in _FOR_TESTS}
        conftests = (one / "conftest.py" for file in files for one in PurePosixPath(file).parents)
        self._named = {*files, *map(str, conftests)}
        self._add_helpers(starts.union(imported))

    def holds(self, path: str) -> bool:
        folders = map(str, (PurePosixPath(path), *PurePosixPath(path).parents))
        return path in self._named or not self._folders.isdisjoint(folders)

    def could_be_helpers(self, paths: Iterable[str]) -> list[str]:
        """Those that are judged, though a benchmark or conftest beside them uses them by name."""
        judged = (path for path in paths if not self.holds(path))
        return [path for path in judged if any(self._uses(one, path) for one in self._loose)]

    def _add_helpers(self, modules: set[str]) -> None:
        """Their text is read too, for the imports that have not run."""
        unseen = list(modules)
        while unseen:
            module = unseen.pop()
            if folder := folder_of_tests(module, self._home):
                self._folders.add(folder)
            elif is_test_module_near(self._root, module, self._files):
                self._named.add(module)
            if module.endswith(".py") and self.holds(module):
                named = self._sources.imported_by(self._root / module)
                fresh = set(map(self._relative, named)) - modules
                modules |= fresh
                unseen += fresh

    def _starts(self, file: str) -> list[str]:
        """The file, and the conftests that are loaded with it."""
        if not (self._root / file).is_file():
            return []  # A built-in suite.
        return [file, *kind_of(self._sources, file).loaded_with(self._sources, file)]

    def _uses(self, user: str, path: str) -> bool:
        imports, source, used = self._sources, self._root / user, self._root / path
        if used.suffix == ".py":
            return used.parent == source.parent and used in imports.imported_by(source)
        return used.is_relative_to(source.parent) and used.name in imports.text(source)

    def _relative(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()


def _beside(file: str, name: str) -> str:
    return str(PurePosixPath(file).with_name(name))
