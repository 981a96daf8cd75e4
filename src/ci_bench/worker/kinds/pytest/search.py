"""Telling which files are tests that use the `benchmark` fixture, without running any.

Handing every test file to pytest would import them all, and report errors of those that are
no benchmarks.
"""

import ast
import configparser
import contextlib
import fnmatch
import functools
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ci_bench.config.project import parse_toml
from ci_bench.errors import UsageError
from ci_bench.worker.sources import Sources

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


NATIVE_NAME = "bench_*.py"
TEST_NAMES = ("test_*.py", "*_test.py")
_FIXTURES = ("benchmark", "benchmark_weave")
_INI_SECTIONS = {"pytest.ini": "pytest", ".pytest.ini": "pytest", "tox.ini": "pytest"}


class PytestFiles:
    """Of one checkout, as it is now."""

    def __init__(self, sources: Sources) -> None:
        self._root = sources.root
        self.imports = sources
        self._trees: dict[Path, ast.Module | None] = {}
        self._has_word = functools.cache(self._find_word)
        self._provided: dict[tuple[Path, tuple[str, ...]], list[Provider]] = {}
        self._settings: dict[tuple[Path, str], list[str]] = {}

    def is_for_pytest(self, file: str) -> bool:
        """Of a file that was selected. Any other is a native benchmark file."""
        path = self._root / file
        if "ci_bench" in self.imports.modules_named(path):
            return not path.match(NATIVE_NAME) and self._is_test(path) and self._uses_fixture(path)
        return any(map(path.match, TEST_NAMES)) or self._uses_fixture(path)

    def holds_benchmarks(self, path: Path) -> bool:
        return self._is_test(path) and self._uses_fixture(path)

    def has_own_test_names(self, path: Path) -> bool:
        return bool(self._setting(path, "python_functions"))

    def _is_test(self, path: Path) -> bool:
        names = [*TEST_NAMES, *self._setting(path, "python_files")]
        if path.name in ("conftest.py", "__init__.py"):
            return False
        return any(
            fnmatch.fnmatch(str(path), f"*/{one}")
            if "/" in one
            else fnmatch.fnmatch(path.name, one)
            for one in names
        )

    def _uses_fixture(self, path: Path) -> bool:
        # pytest loads no conftest above its settings file.
        folders = self.imports.folders_above(path)
        top = next((one for one in folders if self.imports.text(one / "pytest.ini")), self._root)
        near = (one for one in self.imports.with_conftests(path) if one.is_relative_to(top))
        trees = (self._tree(one) for one in near if self._mentions(one, {"benchmark"}))
        return self._asks_for_it(path) and not any(
            tree and replaces_fixture(tree, "benchmark") for tree in trees
        )

    def _asks_for_it(self, path: Path) -> bool:
        """Directly, or through the fixtures, base classes and tests of whatever it draws on."""
        names, importable = self._names_that_give_it(path)
        starred = self.imports.star_imported_by(path) if importable else ()
        if any(one.name in importable for file in starred for one in self._providers(file, path)):
            return True
        if not self._mentions(path, names | importable):
            return False
        if (tree := self._tree(path)) is None:
            return True  # pytest tells what is wrong with it.
        asks = requested(tree, self._setting(path, "python_functions"))
        return bool(asks & (names | importable) or imported_names(tree) & importable)

    def _names_that_give_it(self, path: Path) -> tuple[set[str], set[str]]:
        """Of fixtures, and of what holds tests."""
        fixtures, importable = set(_FIXTURES), set[str]()
        sources, known = self.imports.drawn_on_by(path), set[str]()
        while (names := fixtures | importable) != known:
            new = names - known
            for file in (one for one in sources if self._mentions(one, new)):
                for provider in self._providers(file, path):
                    if provider.needs & names:
                        (fixtures if provider.is_fixture else importable).add(provider.name)
            known = names
        return fixtures, importable

    def _providers(self, file: Path, test: Path) -> list[Provider]:
        patterns = self._setting(test, "python_functions")
        if (file, patterns) not in self._provided:
            tree = self._tree(file)
            found = providers(tree, patterns) if tree else ()
            self._provided[file, patterns] = list(found)
        return self._provided[file, patterns]

    def _mentions(self, path: Path, names: set[str]) -> bool:
        return any(self._has_word(path, name) for name in names)

    def _find_word(self, path: Path, word: str) -> bool:
        text = self.imports.text(path)
        return word in text and re.search(rf"\b{re.escape(word)}\b", text) is not None

    def _tree(self, path: Path) -> ast.Module | None:
        if path not in self._trees:
            self._trees[path] = None
            unreadable = (SyntaxError, ValueError, RecursionError, MemoryError)
            with contextlib.suppress(*unreadable), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._trees[path] = ast.parse(self.imports.text(path))
        return self._trees[path]

    def _setting(self, path: Path, key: str) -> tuple[str, ...]:
        """pytest's patterns, from any of its files above `path`."""
        folders = self.imports.folders_above(path)
        return tuple(word for folder in folders for word in self._setting_in(folder, key))

    def _setting_in(self, folder: Path, key: str) -> list[str]:
        """pytest itself reports a file that is broken."""
        if (folder, key) not in self._settings:
            settings: list[Any] = []
            for name in (*_INI_SECTIONS, "setup.cfg", "pyproject.toml", "pytest.toml"):
                if key in (text := self.imports.text(folder / name)):
                    with contextlib.suppress(configparser.Error, UsageError, KeyError, TypeError):
                        value = _pytest_table(name, text)[key]
                        settings += value if isinstance(value, list) else [value]
            self._settings[folder, key] = re.findall(r"[^\s'\",]+", " ".join(map(str, settings)))
        return self._settings[folder, key]


def _pytest_table(name: str, text: str) -> Any:
    if name.endswith(".toml"):
        tables: Any = parse_toml(name, text.encode())
        table = (tables["tool"] if name == "pyproject.toml" else tables)["pytest"]
        return table["ini_options"] if "ini_options" in table else table  # noqa: SIM401
    sections = configparser.ConfigParser(interpolation=None)
    sections.read_string(text)
    return sections[_INI_SECTIONS.get(name, "tool:pytest")]
