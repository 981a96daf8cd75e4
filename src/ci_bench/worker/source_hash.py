"""A hash of what defines a benchmark, so that history from before an edit is not its baseline.

It covers the function, what it uses of its file, the file's top-level effects and the helper
modules that it imports. Comments, layout, the grid and the file's other benchmarks do not count.
"""

import ast
import functools
import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from ci_bench.worker.helper_modules import HelperModules
from ci_bench.worker.imports import module_files

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class SourceHasher:
    def __init__(
        self,
        file: Path,
        benchmark_folder: Path | None,
        declarations: tuple[str, ...] = ("benchmark",),
        elsewhere: HelperModules | None = None,
    ) -> None:
        """Decorators whose names end in one of `declarations` do not count."""
        helpers = _helpers(file, benchmark_folder) if benchmark_folder else set()
        body = _parse(file, declarations).body
        self._statements = [one for node in body for one in _split_imports(node)]
        self._bound = [_names_bound(statement) for statement in self._statements]
        self._file, self._elsewhere, self._parse = file, elsewhere, functools.cache(_parse)
        self._folder, self._helpers = benchmark_folder, helpers

    def hashes_at(self, line: int) -> dict[str, str]:
        """Of the benchmark whose code starts at `line`."""
        kept = {
            index
            for index, statement in enumerate(self._statements)
            if _spans(statement, line) or not self._bound[index]
        }
        while True:
            used = {name for index in kept for name in _names_used(self._statements[index])}
            needed = {index for index, names in enumerate(self._bound) if names & used}
            if needed <= kept:
                break
            kept |= needed
        own = [self._statements[index] for index in kept]
        trees = [*own, *map(self._parse, self._helpers | self._helpers_elsewhere(own))]
        constants = (
            node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)
        )
        numbers = (str(one.value) for one in constants if type(one.value) in (int, float))
        return {"source_hash": digest(map(ast.unparse, trees)), "numbers_hash": digest(numbers)}

    def _helpers_elsewhere(self, statements: list[ast.stmt]) -> set[Path]:
        if self._elsewhere is None:
            return set()
        code: list[tuple[Path, ast.AST]] = [(self._file, one) for one in statements]
        code += [(helper, self._parse(helper)) for helper in self._helpers]
        found = self._elsewhere.imported_by(code) - {self._file}
        # An empty `__init__.py` above the benchmark is no helper.
        return {one for one in found if self._folder not in one.parents and self._parse(one).body}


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
    """Empty for a statement that may affect any benchmark."""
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
    """The modules in `folder` that `file` imports, directly or through one another."""
    imported = (Path(path) for path in module_files().values() if path.startswith(f"{folder}/"))
    candidates = {path for path in imported if path.suffix == ".py" and path != file}
    found: set[Path] = set()
    unread = [file]
    while unread:
        words = {
            word
            for node in ast.walk(_parse(unread.pop()))
            if isinstance(node, ast.Import | ast.ImportFrom)
            for word in re.findall(r"\w+", ast.unparse(node))
        }
        named = {path for path in candidates - found if _import_name(path) in words}
        found |= named
        unread.extend(named)
    return found


def _import_name(path: Path) -> str:
    return path.parent.name if path.stem == "__init__" else path.stem
