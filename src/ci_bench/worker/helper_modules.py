"""The test helpers that a benchmark imports from outside its own folder."""

import ast
import contextlib
import functools
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ci_bench.worker.folders import folder_of_tests, is_test_module_near
from ci_bench.worker.imports import module_files, source_within


class HelperModules:
    """Of a benchmark `file` that has been imported.

    They are found by their whole names, so what else the worker has imported makes no difference.
    """

    def __init__(self, root: Path, home: str, file: str) -> None:
        self._root, self._home, self._file = root, home, file
        self._modules = module_files()
        self._folders = [Path(one) for one in sys.path if source_within(one, root)]
        self._is_helper = functools.cache(self._check)
        self._names_in = functools.cache(self._read)

    def imported_by(self, code: Iterable[tuple[Path, ast.AST]]) -> set[Path]:
        """Directly, or through one another. Each tree comes with the file that it is from."""
        unseen = [name for file, tree in code for name in self._names(file, tree)]
        found = set()
        while unseen:
            file = self._locate(unseen.pop())
            if file and file not in found and self._is_helper(file):
                found.add(file)
                unseen += self._names_in(file)
        return set(map(Path, found))

    def _locate(self, name: str) -> str | None:
        """An import inside a function has not run yet."""
        if name not in self._modules:
            paths = (folder.joinpath(*name.split(".")) for folder in self._folders)
            files = (f"{path}{ending}" for path in paths for ending in ("/__init__.py", ".py"))
            if file := next(filter(os.path.isfile, files), None):
                self._modules[name] = file
        return self._modules.get(name)

    def _check(self, file: str) -> bool:
        source = source_within(file, self._root)
        if source is None or source.suffix != ".py" or str(source) == self._file:
            return False
        in_tests = folder_of_tests(str(source), self._home)
        if not (in_tests or is_test_module_near(self._root, str(source), [self._file])):
            return False
        try:
            self._names_in(file)
        except (SyntaxError, ValueError, OSError):
            return False  # That is for the case that imports it to report.
        return True

    def _read(self, file: str) -> list[str]:
        return list(self._names(Path(file), ast.parse(Path(file).read_bytes())))

    def _names(self, file: Path, tree: ast.AST) -> Iterator[str]:
        """Of the modules that `tree` may import, and of their packages."""
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                starts = self._sources(file, node) if isinstance(node, ast.ImportFrom) else [""]
                for name in (f"{one}.{alias.name}" for one in starts for alias in node.names):
                    parts = name.strip(".").split(".")
                    yield from (".".join(parts[: end + 1]) for end in range(len(parts)))

    def _sources(self, file: Path, node: ast.ImportFrom) -> Iterator[str]:
        if not node.level:
            yield node.module or ""
            return
        for name in [name for name, path in self._modules.items() if path == str(file)]:
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            with contextlib.suppress(ImportError):  # It is guarded, or has not run.
                yield importlib.util.resolve_name("." * node.level + (node.module or ""), package)
