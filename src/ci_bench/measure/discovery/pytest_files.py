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
from pathlib import Path
from typing import Any

from ci_bench.config.project import parse_toml
from ci_bench.errors import UsageError
from ci_bench.measure.discovery import fixture_use
from ci_bench.measure.discovery.local_imports import LocalImports
from ci_bench.worker.kinds.native.built_in import is_built_in

NATIVE_NAME = "bench_*.py"
TEST_NAMES = ("test_*.py", "*_test.py")
_FIXTURES = ("benchmark", "benchmark_weave")
_INI_SECTIONS = {"pytest.ini": "pytest", ".pytest.ini": "pytest", "tox.ini": "pytest"}


class PytestFiles:
    """Of one checkout, as it is now."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.imports = LocalImports(root)
        self._trees: dict[Path, ast.Module | None] = {}
        self._has_word = functools.cache(self._find_word)
        self._provided: dict[tuple[Path, tuple[str, ...]], list[fixture_use.Provider]] = {}
        self._settings: dict[tuple[Path, str], list[str]] = {}

    def is_for_pytest(self, file: str) -> bool:
        """Of a file that was selected. Any other is a native benchmark file."""
        path = self._root / file
        if is_built_in(file):
            return False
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
            tree and fixture_use.replaces_fixture(tree, "benchmark") for tree in trees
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
        asks = fixture_use.requested(tree, self._setting(path, "python_functions"))
        return bool(asks & (names | importable) or fixture_use.imported_names(tree) & importable)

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

    def _providers(self, file: Path, test: Path) -> list[fixture_use.Provider]:
        patterns = self._setting(test, "python_functions")
        if (file, patterns) not in self._provided:
            tree = self._tree(file)
            found = fixture_use.providers(tree, patterns) if tree else ()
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
