"""Telling which files are tests that use the `benchmark` fixture, without running any.

Handing every test file to pytest would import them all, and report errors of those that are
no benchmarks.
"""

import ast
import configparser
import contextlib
import fnmatch
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ci_bench.config.files import parse_toml
from ci_bench.errors import UsageError
from ci_bench.measure.discovery.local_imports import LocalImports
from ci_bench.worker.built_in import is_built_in

NATIVE_NAME = "bench_*.py"
_TEST_NAMES = ("test_*.py", "*_test.py")
_FIXTURES = ("benchmark", "benchmark_weave")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_INI_SECTIONS = {"pytest.ini": "pytest", ".pytest.ini": "pytest", "tox.ini": "pytest"}


class PytestFiles:
    """Of one checkout, as it is now."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.imports = LocalImports(root)
        self._trees: dict[Path, ast.Module | None] = {}
        self._own_names: dict[Path, list[str]] = {}

    def is_for_pytest(self, file: str) -> bool:
        """Of a file that was selected. Any other is a native benchmark file."""
        path = self._root / file
        if is_built_in(file):
            return False
        if "ci_bench" in self.imports.modules_named(path):
            return not path.match(NATIVE_NAME) and self._is_test(path) and self._uses_fixture(path)
        return any(map(path.match, _TEST_NAMES)) or self._uses_fixture(path)

    def holds_benchmarks(self, path: Path) -> bool:
        return self._is_test(path) and self._uses_fixture(path)

    def _is_test(self, path: Path) -> bool:
        folders = self.imports.folders_above(path)
        names = [*_TEST_NAMES, *(name for one in folders for name in self._python_files(one))]
        if path.name in ("conftest.py", "__init__.py"):
            return False
        return any(
            fnmatch.fnmatch(str(path), f"*/{n}") if "/" in n else path.match(n) for n in names
        )

    def _uses_fixture(self, path: Path) -> bool:
        """Directly, or through fixtures and base classes: its own, a conftest's or a helper's."""
        near = self.imports.with_conftests(path)
        sources = {*near, *(one for file in near for one in self.imports.imported_by(file))}
        names, known = set(_FIXTURES), 0
        while len(names) > known:
            known = len(names)
            trees = filter(None, [self._tree(one) for one in sources if self._mentions(one, names)])
            names |= {name for tree in trees for name, needs in _providers(tree) if needs & names}
        if not self._mentions(path, names):
            return False
        tree = self._tree(path)
        return tree is None or bool(_requested(tree) & names)  # pytest tells what is wrong with it.

    def _mentions(self, path: Path, names: set[str]) -> bool:
        return any(name in self.imports.text(path) for name in names)

    def _tree(self, path: Path) -> ast.Module | None:
        if path not in self._trees:
            self._trees[path] = None
            unreadable = (SyntaxError, ValueError, RecursionError, MemoryError)
            with contextlib.suppress(*unreadable), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._trees[path] = ast.parse(self.imports.text(path))
        return self._trees[path]

    def _python_files(self, folder: Path) -> list[str]:
        """pytest's setting, from any of its files in `folder`. It reports those that are broken."""
        if folder not in self._own_names:
            settings: list[Any] = []
            for name in (*_INI_SECTIONS, "setup.cfg", "pyproject.toml", "pytest.toml"):
                if "python_files" in (text := self.imports.text(folder / name)):
                    with contextlib.suppress(configparser.Error, UsageError, KeyError, TypeError):
                        settings.append(_pytest_table(name, text)["python_files"])
            self._own_names[folder] = re.findall(r"[^\s'\",]*[*\w]\.py|[\w*]*\*", str(settings))
        return self._own_names[folder]


def _pytest_table(name: str, text: str) -> Any:
    if name.endswith(".toml"):
        tables: Any = parse_toml(name, text.encode())
        table = (tables["tool"] if name == "pyproject.toml" else tables)["pytest"]
        return table["ini_options"] if "ini_options" in table else table  # noqa: SIM401
    sections = configparser.ConfigParser(interpolation=None)
    sections.read_string(text)
    return sections[_INI_SECTIONS.get(name, "tool:pytest")]


def _providers(tree: ast.Module) -> Iterator[tuple[str, set[str]]]:
    """Fixtures and classes, each with the names that it asks for."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            yield node.name, _requested(node)
        elif isinstance(node, _FUNCTIONS):
            for decorator in node.decorator_list:
                if "fixture" in ast.unparse(getattr(decorator, "func", decorator)):
                    keywords = getattr(decorator, "keywords", ())
                    given = (_texts(one) for one in keywords if one.arg == "name")
                    yield min(next(given, None) or [node.name]), _requested(node)


def _requested(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.ClassDef):
            names.update(ast.unparse(base).rpartition(".")[2] for base in node.bases)
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "getfixturevalue":
            names.update(_texts(node))
    return names


def _texts(tree: ast.AST) -> set[str]:
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return {value for value in constants if isinstance(value, str)}
