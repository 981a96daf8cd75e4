"""Comparing two versions of a Python file by syntax tree, so that comments do not count."""

import ast
import builtins
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_HARMLESS_DECORATORS = {
    *("property", "setter", "deleter", "staticmethod", "classmethod", "abstractmethod", "overload"),
    *("cache", "cached_property", "lru_cache", "contextmanager"),
}
"""These only wrap their function. Any other decorator may register it somewhere on import."""


@dataclass
class Definitions:
    """What one Python file defines. A nested function counts as part of the one around it."""

    functions: dict[str, str] = field(default_factory=dict)
    """The syntax tree of each function, by a dotted name such as `Model.forward`."""
    spans: list[tuple[range, str]] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)
    """What runs on import, apart from plain definitions of functions and top-level imports."""
    imports: dict[str, str] = field(default_factory=dict)
    """What each name that the top level imports stands for."""
    other_names: set[str] = field(default_factory=set)
    """The names that the file binds in any other way."""

    @classmethod
    def read(cls, file: Path) -> "Definitions":
        """Read a file. An absent one is empty, and one that does not parse is one statement."""
        found = cls()
        try:
            source = file.read_bytes()
        except OSError:
            return found
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                found._add_module(ast.parse(source))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return cls(statements=[repr(source)])
        return found

    def function_at(self, line: int) -> str | None:
        """Name the function on this line. A lambda at the top level lies in none."""
        return next((name for lines, name in self.spans if line in lines), None)

    def _add_module(self, module: ast.Module) -> None:
        for node in ast.walk(module):
            has_docstring = isinstance(node, ast.Module | ast.ClassDef | _Function)
            if has_docstring and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
                del node.body[0]  # type: ignore[attr-defined]
        self._take_functions(module, "")
        for node in module.body:
            bindings = dict(_bindings(node))
            self.imports |= bindings
            if not bindings:
                self.statements.append(ast.dump(node))
                self.other_names.update(_names_bound(node))

    def _take_functions(self, parent: ast.AST, prefix: str) -> None:
        """Move the functions out of a tree, and leave only the parts of them that run on import."""
        prefix = f"{prefix}{parent.name}." if isinstance(parent, ast.ClassDef) else prefix
        for _, children in ast.iter_fields(parent):
            if not isinstance(children, list):
                continue
            left: list[object] = []
            for child in children:
                if isinstance(child, _Function):
                    left += self._add_function(child, prefix)
                elif not isinstance(child, ast.Pass):
                    left.append(child)
                    if isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
                        self._take_functions(child, prefix)
            children[:] = left

    def _add_function(self, node: _Function, prefix: str) -> list[ast.stmt]:
        name = prefix + node.name
        self.other_names.add(name)
        # A name can be defined twice, as a property's getter and setter are.
        self.functions[name] = self.functions.get(name, "") + ast.dump(node)
        first = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
        self.spans.append((range(first, (node.end_lineno or first) + 1), name))
        defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        on_import = [
            *(one for one in node.decorator_list if _last_name(one) not in _HARMLESS_DECORATORS),
            *(one for one in defaults if any(isinstance(n, ast.Call) for n in ast.walk(one))),
        ]
        return [ast.Expr(ast.Tuple([ast.Constant(name), *on_import]))] if on_import else []


@dataclass(frozen=True)
class FileEdit:
    """How head's version of a Python file differs from base's."""

    functions: frozenset[str]
    """The functions that were changed, added or removed."""
    on_import: bool
    """Whether what runs on import has changed."""

    @classmethod
    def between(cls, old: Definitions, new: Definitions) -> "FileEdit":
        names = old.functions.keys() | new.functions.keys()
        edited = {name for name in names if old.functions.get(name) != new.functions.get(name)}
        # To import a further name changes nothing by itself, unless that hides another meaning.
        taken = (old.imports.keys() & new.imports.keys()) | old.other_names | new.other_names
        rebound = any(
            old.imports.get(name) != new.imports.get(name)
            for name in old.imports.keys() | new.imports.keys()
            if name in taken or hasattr(builtins, name)
        )
        return cls(frozenset(edited), rebound or old.statements != new.statements)


def _bindings(node: ast.stmt) -> Iterator[tuple[str, str]]:
    """List what an import binds. One of `*` or `__future__` counts as an ordinary statement."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            package = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (package, package)
    elif isinstance(node, ast.ImportFrom) and node.module != "__future__":
        for alias in node.names:
            if alias.name != "*":
                yield alias.asname or alias.name, f"{'.' * node.level}{node.module}:{alias.name}"


def _names_bound(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name


def _last_name(decorator: ast.expr) -> str:
    node = decorator.func if isinstance(decorator, ast.Call) else decorator
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))
