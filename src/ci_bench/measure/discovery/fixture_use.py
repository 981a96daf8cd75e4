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
            inner = list(ast.walk(node))
            handed_on = _handed_on(inner)
            parts = (
                one
                for one in inner
                if not isinstance(one, Function)
                or one.name in handed_on
                or _is_known_to_pytest(one, test_names)
            )
            yield Provider(node.name, _asked_by(*parts), is_fixture=False)


def requested(tree: ast.Module, test_names: Sequence[str]) -> set[str]:
    """In a test file. A function of any name may be a test, unless the file only calls it."""
    nodes = list(ast.walk(tree))
    called = {_last_name(node) for node in nodes if isinstance(node, ast.Call)}
    helpers = called - _handed_on(nodes) | {"__init__"}
    return _asked_by(
        *(
            one
            for one in nodes
            if not (isinstance(one, Function) and one.name in helpers)
            or _is_known_to_pytest(one, test_names)
        )
    )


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


def _handed_on(nodes: Sequence[ast.AST]) -> set[str]:
    """Names that are returned, assigned or passed, and so may become a test's or a fixture's."""
    callees = {node.func for node in nodes if isinstance(node, ast.Call)}
    return {node.id for node in nodes if isinstance(node, ast.Name) and node not in callees}


def _is_known_to_pytest(function: Function, patterns: Sequence[str]) -> bool:
    """As a fixture or a test. A pattern is a prefix or a glob."""
    name = function.name
    fits = (name.startswith(one) or fnmatch.fnmatch(name, one) for one in ("test", *patterns))
    return any(fits) or _fixture_name(function) is not None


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
            names |= _required(node.args) - _parametrized(node)
        elif isinstance(node, ast.Lambda):
            names |= _required(node.args)
        elif isinstance(node, ast.ClassDef):
            names.update(map(_last_name, node.bases))
        elif isinstance(node, ast.Call) and _last_name(node) in ("usefixtures", "getfixturevalue"):
            names.update(_texts(node))
    return names


def _required(arguments: ast.arguments) -> set[str]:
    """pytest fills in no argument that has a default."""
    positional = arguments.args[: max(len(arguments.args) - len(arguments.defaults), 0)]
    keywords = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    return {one.arg for one in positional} | {one.arg for one, default in keywords if not default}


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
