"""What one module's text says of who asks for which fixture."""

import ast
import fnmatch
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Provider:
    """Through its name, another file gets whatever it asks for."""

    name: str
    needs: set[str]
    is_fixture: bool
    """Otherwise it is a test, a class of tests or a maker of tests, which an import brings."""


def providers(tree: ast.Module, test_names: Sequence[str]) -> Iterator[Provider]:
    """The module may be the library's, so other functions that take a `benchmark` do not count."""
    for node in ast.walk(tree):
        if isinstance(node, Function) and (name := _fixture_name(node)):
            yield Provider(name, _asked_by(*ast.walk(node)), is_fixture=True)
        elif isinstance(node, Function | ast.ClassDef):
            parts = (
                one
                for one in ast.walk(node)
                if not isinstance(one, Function) or _fixture_name(one) or _is_test(one, test_names)
            )
            yield Provider(node.name, _asked_by(*parts), is_fixture=False)


def requested(tree: ast.Module) -> set[str]:
    """In a test file. A function of any name may be a test, unless the file itself calls it."""
    nodes = list(ast.walk(tree))
    called = {_last_name(node.func) for node in nodes if isinstance(node, ast.Call)}

    def is_helper(node: ast.AST) -> bool:
        if not isinstance(node, Function) or _fixture_name(node) or _is_test(node, ()):
            return False
        return node.name.startswith("_") or node.name in called

    return _asked_by(*(node for node in nodes if not is_helper(node)))


def imported_names(tree: ast.Module) -> set[str]:
    """With the attributes that it reads of modules, as in `test_it = shared.test_it`."""
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    attributes = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    return attributes | {alias.name for node in imports for alias in node.names}


def replaces_fixture(tree: ast.Module, name: str) -> bool:
    """With one that does not wrap it. One under `try` or `if` is only a fallback."""
    return any(
        _fixture_name(node) == name and name not in _asked_by(*ast.walk(node))
        for node in tree.body
        if isinstance(node, Function)
    )


def _is_test(function: Function, patterns: Sequence[str]) -> bool:
    """As in pytest, a pattern is a prefix or a glob."""
    name = function.name
    return any(name.startswith(one) or fnmatch.fnmatch(name, one) for one in ("test", *patterns))


def _fixture_name(function: Function) -> str | None:
    for decorator in function.decorator_list:
        if "fixture" in (called := _last_name(decorator)) and called != "usefixtures":
            given = (one for one in getattr(decorator, "keywords", ()) if one.arg == "name")
            return min((text for one in given for text in _texts(one)), default=function.name)
    return None


def _asked_by(*nodes: ast.AST) -> set[str]:
    """A function's arguments, a class's bases, and the fixtures that a call names."""
    names = set()
    for node in nodes:
        if isinstance(node, Function):
            arguments = {one.arg for one in ast.walk(node.args) if isinstance(one, ast.arg)}
            names |= arguments - _parametrized(node)
        elif isinstance(node, ast.ClassDef):
            names.update(map(_last_name, node.bases))
        elif isinstance(node, ast.Call) and _last_name(node) in ("usefixtures", "getfixturevalue"):
            names.update(_texts(node))
    return names


def _parametrized(function: Function) -> set[str]:
    """Such an argument is given its values directly, and is no fixture."""
    marks = (one for mark in function.decorator_list for one in _calls(mark, "parametrize"))
    direct = (one for one in marks if one.args and "indirect" not in {k.arg for k in one.keywords})
    return {name.strip() for one in direct for t in _texts(one.args[0]) for name in t.split(",")}


def _calls(tree: ast.AST, name: str) -> Iterator[ast.Call]:
    return (one for one in ast.walk(tree) if isinstance(one, ast.Call) and _last_name(one) == name)


def _last_name(node: ast.expr) -> str:
    """`c`, of `a.b.c`, `a.b.c(d)` or `a.b.c[d]`."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def _texts(tree: ast.AST) -> set[str]:
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return {value for value in constants if isinstance(value, str)}
