"""Hashing the code of a benchmark, so that a run from before an edit is not its baseline.

A hash covers the function, what it uses of its file, the file's top-level effects and the helper
modules that it imports. Comments, layout, the grid and the file's other benchmarks do not count.
"""

import ast
import contextlib
import copy
import functools
import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from ci_bench.worker.folders import folder_of_tests, is_test_module_near
from ci_bench.worker.imports import module_files, source_within
from ci_bench.worker.sources import Import, imports_in_tree, with_packages

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class HelperModules:
    """Finds the test helpers that an imported benchmark `file` takes from outside its own folder.

    They are found by their whole names, so what else the worker has imported makes no difference.
    """

    def __init__(self, root: Path, home: str, file: str) -> None:
        self._root, self._home, self._file = root, home, file
        self._modules = module_files()
        self._folders = [Path(one) for one in sys.path if source_within(one, root)]
        self._is_helper = functools.cache(self._check)
        self._names_in = functools.cache(self._read)

    def imported_by(self, code: Iterable[tuple[Path, ast.AST]]) -> set[Path]:
        """Find the helpers that these trees import at any depth. Each comes with its file."""
        unseen = [name for file, tree in code for name in self._names(file, tree)]
        found = set()
        while unseen:
            file = self._locate(unseen.pop())
            if file and file not in found and self._is_helper(file):
                found.add(file)
                unseen += self._names_in(file)
        return set(map(Path, found))

    def _locate(self, name: str) -> str | None:
        """Find a module's file. An import inside a function has not run yet, so search for it."""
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
            return False  # The case that imports it will report the error.
        return True

    def _read(self, file: str) -> list[str]:
        return list(self._names(Path(file), ast.parse(Path(file).read_bytes())))

    def _names(self, file: Path, tree: ast.AST) -> Iterator[str]:
        """Yield the absolute names of the modules that `tree` may import, and their packages."""
        for imported in imports_in_tree(tree):
            for source in self._absolute_sources(file, imported):
                yield from with_packages(f"{source}.{imported.name}".strip("."))

    def _absolute_sources(self, file: Path, imported: Import) -> Iterator[str]:
        """Resolve the module after `from`, once for each name under which `file` was imported."""
        if not imported.level:
            yield imported.source
            return
        for name in [name for name, path in self._modules.items() if path == str(file)]:
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            with contextlib.suppress(ImportError):  # The import is guarded, or has not run.
                yield importlib.util.resolve_name("." * imported.level + imported.source, package)


class SourceHasher:
    def __init__(
        self,
        file: Path,
        benchmark_folder: Path | None,
        declarations: tuple[str, ...] = ("benchmark",),
        elsewhere: HelperModules | None = None,
    ) -> None:
        """Parse `file`, without the decorators whose names end in one of `declarations`."""
        helpers = _helpers(file, benchmark_folder) if benchmark_folder else set()
        body = _parse(file, declarations).body
        self._statements = [one for node in body for one in _split_imports(node)]
        self._file, self._elsewhere, self._parse = file, elsewhere, functools.cache(_parse)
        self._folder, self._helpers = benchmark_folder, helpers

    def hashes_at(self, line: int) -> dict[str, str]:
        """Hash the code of the benchmark that starts at `line`, and the numbers in that code."""
        return self._hashes(self._statements, lambda statement: _spans(statement, line))

    def hashes_without(
        self, ignores: Callable[[ast.stmt], bool], *, names: Collection[str] = (), line: int = 0
    ) -> dict[str, str]:
        """Hash what defines `names` or spans `line`, where benchmarks are not declared one by one.

        `ignores` is asked of each statement of the file and of its classes.
        """
        return self._hashes(
            _pruned(self._statements, ignores),
            lambda one: _spans(one, line) or not _names_bound(one).isdisjoint(names),
        )

    def hashes_of_function(self, line: int) -> dict[str, str]:
        """Hash only the function that starts at `line`, where its file is the measured code too."""
        nodes = (node for statement in self._statements for node in ast.walk(statement))
        return _hashes_of([n for n in nodes if isinstance(n, ast.FunctionDef) and n.lineno == line])

    def _hashes(
        self, statements: list[ast.stmt], is_own: Callable[[ast.stmt], bool]
    ) -> dict[str, str]:
        bound = list(map(_names_bound, statements))
        kept = {index for index, one in enumerate(statements) if is_own(one) or not bound[index]}
        while True:
            used = {name for index in kept for name in _names_used(statements[index])}
            needed = {index for index, names in enumerate(bound) if names & used}
            if needed <= kept:
                break
            kept |= needed
        own = [statements[index] for index in kept]
        return _hashes_of([*own, *map(self._parse, self._helpers | self._helpers_elsewhere(own))])

    def _helpers_elsewhere(self, statements: list[ast.stmt]) -> set[Path]:
        if self._elsewhere is None:
            return set()
        code: list[tuple[Path, ast.AST]] = [(self._file, one) for one in statements]
        code += [(helper, self._parse(helper)) for helper in self._helpers]
        found = self._elsewhere.imported_by(code) - {self._file}
        # An empty `__init__.py` above the benchmark is no helper.
        return {one for one in found if self._folder not in one.parents and self._parse(one).body}


def _hashes_of(trees: Collection[ast.AST]) -> dict[str, str]:
    nodes = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    numbers = (str(one.value) for one in nodes if type(one.value) in (int, float))
    return {"source_hash": digest(map(ast.unparse, trees)), "numbers_hash": digest(numbers)}


def _pruned(statements: list[ast.stmt], ignores: Callable[[ast.stmt], bool]) -> list[ast.stmt]:
    kept = [copy.copy(statement) for statement in statements if not ignores(statement)]
    for statement in kept:
        if isinstance(statement, ast.ClassDef):
            statement.body = _pruned(statement.body, ignores)
    return kept


def digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(sorted(texts)).encode(errors="replace")).hexdigest()[:16]


def _parse(file: Path, declarations: tuple[str, ...] = ("benchmark",)) -> ast.Module:
    module = ast.parse(file.read_bytes())
    for node in ast.walk(module):
        if isinstance(node, (ast.Module, *_DEFINITIONS)) and ast.get_docstring(node) is not None:
            node.body = node.body[1:]
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node.lineno = min([node.lineno, *(one.lineno for one in node.decorator_list)])
            node.decorator_list = [
                one for one in node.decorator_list if not _declares(one, declarations)
            ]
    return module


def _declares(decorator: ast.expr, declarations: tuple[str, ...]) -> bool:
    return isinstance(decorator, ast.Call) and ast.unparse(decorator.func).endswith(declarations)


def _split_imports(node: ast.stmt) -> list[ast.stmt]:
    if isinstance(node, ast.Import):
        return [ast.copy_location(ast.Import([alias]), node) for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [
            ast.copy_location(ast.ImportFrom(node.module, [alias], node.level), node)
            for alias in node.names
        ]
    return [node]


def _spans(statement: ast.stmt, line: int) -> bool:
    return statement.lineno <= line <= (statement.end_lineno or statement.lineno)


def _names_bound(statement: ast.stmt) -> set[str]:
    """Name what a statement defines. One that defines nothing may affect any benchmark."""
    if isinstance(statement, _DEFINITIONS):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(one.asname or one.name).partition(".")[0] for one in statement.names} - {"*"}
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
        return {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return set()


def _names_used(statement: ast.stmt) -> set[str]:
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}


def _helpers(file: Path, folder: Path) -> set[Path]:
    """Find the modules in `folder` that `file` imports, directly or through one another."""
    imported = (Path(path) for path in module_files().values() if path.startswith(f"{folder}/"))
    candidates = {path for path in imported if path.suffix == ".py" and path != file}
    found: set[Path] = set()
    unread = [file]
    while unread:
        imports = imports_in_tree(_parse(unread.pop()))
        words = set(re.findall(r"\w+", " ".join(f"{i.dotted_name} {i.alias}" for i in imports)))
        named = {path for path in candidates - found if _import_name(path) in words}
        found |= named
        unread.extend(named)
    return found


def _import_name(path: Path) -> str:
    return path.parent.name if path.stem == "__init__" else path.stem
