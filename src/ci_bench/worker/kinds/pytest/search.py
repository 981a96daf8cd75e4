"""Finding the test files that could use the `benchmark` fixture or mark, from their text alone.

pytest decides which of these candidates do. Giving it every test file instead would import them
all, which is slow, and runs code that has nothing to do with benchmarks.
"""

import fnmatch
import functools
import re
from collections.abc import Collection
from pathlib import Path

from ci_bench.worker.folders import benchmark_folder
from ci_bench.worker.kinds.native import FILE_NAME as NATIVE_NAME
from ci_bench.worker.kinds.pytest.kind import NAMES
from ci_bench.worker.sources import Sources, imports_native_api, reachable, with_packages

TEST_NAMES = ("test_*.py", "*_test.py")
SUPPORT_NAMES = ("conftest.py", "__init__.py")

_FIXTURES = frozenset({*NAMES, "benchmark_weave"})
_SETTINGS_FILES = (
    *("pytest.ini", ".pytest.ini", "pytest.toml"),
    *("tox.ini", "setup.cfg", "pyproject.toml"),
)
# It is a TOML array, a long TOML string, or a line with the indented ones that continue it.
_SETTING_VALUE = (
    r"""\[(?:"[^"]*"|'[^']*'|[^\]"'])*\]|"{3}[^"]*|'{3}[^']*|.*(?:\n+[ \t]+[^=\n]*$)*"""
)
_COMMENT = re.compile(r"(?:^|[ \t])#.*", re.MULTILINE)
_STRING = re.compile(r""""{3}.*?"{3}|'{3}.*?'{3}|"[^"\n]*"|'[^'\n]*'|#[^\n]*""", re.DOTALL)
_MARK = re.compile(r"\bmark\.(?:codspeed_)?benchmark\b")
_MARK_BY_NAME = re.compile(r"""\b(?:add_|apply)marker\(\s*["'](?:codspeed_)?benchmark["']""")
_BUILT_FIXTURE = re.compile(r"\bBenchmarkFixture\(")
_ASSIGNMENT = re.compile(r"^(\w+) *(?::.*)?=(.*(?:\n[ \t)\]].*)*)", re.MULTILINE)
_PLUGINS = re.compile(r"^[ \t]*pytest_plugins\b[^=\n]*= *([\[(][^\])]*|.*)", re.MULTILINE)
_SIGNATURE = re.compile(r"\bdef +(\w+) *\((.*?)(?:\)\s*(?:->|:)|\Z)|\blambda\b([^:]*):", re.DOTALL)
# pytest fills in no parameter that has a default.
_REQUIRED_PARAMETER = re.compile(r"(?:^|,)\s*(\w+)\s*(?::[^,=]*)?(?=,|$)")
_BASES_OR_FIXTURES = re.compile(r"\b(?:class +\w+|usefixtures|getfixturevalue)\(([^)]*)")
_DEFINITION = re.compile(r"^([ \t]*)(?:async +)?(?:def|class) +(\w+)", re.MULTILINE)
_BLOCK_START = re.compile(r"^(?=@|(?:async|def|class|if|try|with)\b)", re.MULTILINE)
_FIXTURE = re.compile(r"^[ \t]*@(?![\w.]*usefixtures)[\w.]*fixture(.*?)\bdef +(\w+)", re.M | re.S)
_FIXTURE_NAME = re.compile(r"""\bname *= *["'](\w+)""")
_FOR_EVERY_TEST = re.compile(r"\bautouse *= *True|^def pytest_", re.MULTILINE)
_PARAMETRIZED = re.compile(r"""parametrize\(\s*(?:argnames *= *)?([\[(][^\])]*|"[^"]*|'[^']*)""")


class Search:
    """Answers questions about the test files of one checkout."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._imported_by = functools.cache(
            lambda file: sources.imported_by(file) | self.plugins_named_in(file)
        )
        self._mentions = functools.cache(lambda file, name: name in sources.text(file))
        self._blocks = functools.cache(lambda file: _blocks(sources.text(file)))
        self._asked_for = functools.cache(_asked_for)
        self._setting_in = functools.cache(self._read_setting)

    def is_candidate(self, path: Path) -> bool:
        """Tell whether the file is named like a test, and could use the fixture or the mark."""
        return self._is_named_like_a_test(path) and (
            self._asks(path, self._sources.text(path)) or self._may_be_marked_by_a_hook(path)
        )

    def seems_to_use_fixture(self, path: Path) -> bool:
        """Guess what pytest would say, for where it cannot be asked or cannot import the file."""
        text = self._sources.text(path)
        # A hook seldom marks every test, unless it is in a folder of benchmarks.
        folder = benchmark_folder(path.relative_to(self._sources.root).as_posix(), ".")
        if has_mark(text) or (folder and "test" in text and self._may_be_marked_by_a_hook(path)):
            return True
        blocks = (block for block in self._blocks(path) if not _has_own_benchmark(block, text))
        return self._asks(path, "".join(blocks)) and not self._replaces_fixture(path)

    def is_for_pytest(self, path: Path) -> bool:
        """Tell whether a selected file is for pytest, rather than a native benchmark file."""
        if imports_native_api(self._sources.text(path)):
            named = self._is_named_like_a_test(path) and not path.match(NATIVE_NAME)
            declares = "@benchmark(" in self._sources.text(path)
            return named and (
                self.seems_to_use_fixture(path) or (not declares and self.is_candidate(path))
            )
        if any(map(path.match, TEST_NAMES)) or self.seems_to_use_fixture(path):
            return True
        return not path.match(NATIVE_NAME) and self.is_candidate(path)

    def has_own_test_names(self, path: Path) -> bool:
        return bool(self._setting(path, "python_functions"))

    def conftests(self, path: Path) -> list[Path]:
        files = (folder / "conftest.py" for folder in self._sources.folders_above(path))
        return [file for file in files if self._sources.text(file)]

    def plugins_named_in(self, path: Path) -> set[Path]:
        """Find the project's modules that the file lists in `pytest_plugins`."""
        text = self._sources.text(path)
        if "pytest_plugins" not in text:
            return set()
        names = re.findall(r"\w[\w.]*", _COMMENT.sub("", "\n".join(_PLUGINS.findall(text))))
        modules = {module for name in names for module in with_packages(name)}
        return self._sources.files_of(modules, path)

    def loaded_for(self, path: Path) -> list[Path]:
        """List the project's files that pytest is likely to import when it is given this one."""
        return reachable([path, *self.conftests(path)], self._imported_by)

    def _is_named_like_a_test(self, path: Path) -> bool:
        return path.name not in SUPPORT_NAMES and any(
            fnmatch.fnmatch(str(path), f"*/{glob}")
            if "/" in glob
            else fnmatch.fnmatch(path.name, glob)
            for glob in (*TEST_NAMES, *self._setting(path, "python_files"))
        )

    def _asks(self, path: Path, text: str) -> bool:
        """Tell whether `text`, from the file, names the fixture or something that leads to it."""
        if "benchmark" in text and self._asked_for(text) & _FIXTURES:
            return True
        others, fixtures, tests = self.loaded_for(path)[1:], set(_FIXTURES), set[str]()
        files_with_tests, followed = set[Path](), set[str]()
        while names := (fixtures | tests) - followed:
            followed |= names
            for file, block in self._blocks_asking_for(names, others):
                if _FOR_EVERY_TEST.search(block):
                    if has_mark(block):
                        continue  # Only pytest can tell which tests it marks.
                    return True
                fixtures |= _fixtures_in(block)
                tests |= _marks_named_in(block)
                if self._may_hold_tests(block, path, tests):
                    tests |= _defined_in(block)
                    files_with_tests.add(file)
        if followed == _FIXTURES:
            return False
        return bool(
            self._asked_for(text) & fixtures
            or any(re.search(rf"(?<!def )\b{name}\b", text) for name in tests)
            or files_with_tests.intersection(reachable([path], self._sources.star_imported_by))
        )

    def _may_be_marked_by_a_hook(self, path: Path) -> bool:
        blocks = self._blocks_asking_for({"benchmark"}, self.loaded_for(path)[1:])
        return any(_FOR_EVERY_TEST.search(block) and has_mark(block) for _, block in blocks)

    def _blocks_asking_for(self, names: set[str], files: list[Path]) -> list[tuple[Path, str]]:
        return [
            (file, block)
            for name in names
            for file in files
            if self._mentions(file, name)
            for block in self._blocks(file)
            if (name in block or "BenchmarkFixture" in block) and name in self._asked_for(block)
        ]

    def _may_hold_tests(self, block: str, path: Path, known: set[str]) -> bool:
        """Tell a test, or a class or maker of tests, from library code that takes a `benchmark`."""
        if _FIXTURE.match(block):
            return False
        names = re.findall(r"\bdef +(\w+)", block)
        is_maker = any(re.search(rf"\breturn +{name}$", block, re.MULTILINE) for name in names)
        return (
            is_maker
            or has_mark(block)  # It may be a decorator that applies the mark.
            or bool(re.search(r"\b(test|Test|usefixtures)", block))
            or not known.isdisjoint(self._asked_for(block))  # It inherits tests.
            or _matches_any(names, self._setting(path, "python_functions"))
        )

    def _replaces_fixture(self, path: Path) -> bool:
        """Look for another fixture of the same name. One under `if` or `try` is only a fallback."""
        sources = self._sources
        # pytest loads no conftest above its settings file.
        configured = (
            one for one in sources.folders_above(path) if sources.text(one / "pytest.ini")
        )
        top = next(configured, sources.root)
        return any(
            block.startswith("@")
            and not re.search(r"^class ", block, re.MULTILINE)
            and "benchmark" in _fixtures_in(block) - self._asked_for(block)
            for file in (path, *self.conftests(path))
            if file.is_relative_to(top) and self._mentions(file, "benchmark")
            for block in self._blocks(file)
        )

    def _setting(self, path: Path, key: str) -> list[str]:
        """Gather one of pytest's lists of patterns from all the settings files above `path`."""
        folders = self._sources.folders_above(path)
        return [pattern for folder in folders for pattern in self._setting_in(folder, key)]

    def _read_setting(self, folder: Path, key: str) -> list[str]:
        """Read INI and TOML alike with one expression, since Python 3.10 has no TOML parser."""
        texts = (self._sources.text(folder / name) for name in _SETTINGS_FILES)
        text = _COMMENT.sub("", "\n[next file]\n".join(one for one in texts if key in one))
        values = re.findall(rf"^[ \t]*(?:[\w.]+\.)?{key} *[=:] *({_SETTING_VALUE})", text, re.M)
        items = (value[1:-1] if value[:1] + value[-1:] == "[]" else value for value in values)
        return re.findall(r"""[^\s'",]+""", " ".join(items))


def has_mark(text: str) -> bool:
    """Tell whether the code applies the mark. A docstring or a help text may only speak of it."""
    if "benchmark" not in text:
        return False
    return bool(
        (_MARK.search(text) and _MARK.search(_STRING.sub("", text))) or _MARK_BY_NAME.search(text)
    )


def _marks_named_in(block: str) -> set[str]:
    """Name the globals that hold the mark, as after `timed = pytest.mark.benchmark`."""
    return {name for name, value in _ASSIGNMENT.findall(block) if has_mark(value)}


def _blocks(text: str) -> list[str]:
    """Split source text into its top-level definitions, each with its decorators."""
    blocks = [""]
    for part in _BLOCK_START.split(text):
        if blocks[-1].startswith("@") and not _DEFINITION.search(blocks[-1]):
            blocks[-1] += part
        else:
            blocks.append(part)
    return blocks


def _asked_for(text: str) -> set[str]:
    """Gather the parameters of functions, the bases of classes, and the fixtures named in calls.

    Code that applies the mark, or builds the fixture's class itself, counts as asking for it.
    """
    code = _COMMENT.sub("", text)
    names = set(re.findall(r"\w+", " ".join(_BASES_OR_FIXTURES.findall(code))))
    if has_mark(text) or _BUILT_FIXTURE.search(code):
        names.add("benchmark")
    for function, parameters, of_lambda in _SIGNATURE.findall(code):
        if function != "__init__":
            names.update(_REQUIRED_PARAMETER.findall(parameters + of_lambda))
    return names


def _fixtures_in(block: str) -> set[str]:
    return {
        given[1] if (given := _FIXTURE_NAME.search(arguments)) else function
        for arguments, function in _FIXTURE.findall(block)
    }


def _defined_in(block: str) -> set[str]:
    """Name the block's outermost functions and classes, which other files can import."""
    definitions = _DEFINITION.findall(block)
    return {name for indent, name in definitions if indent == definitions[0][0]}


def _has_own_benchmark(block: str, text: str) -> bool:
    """Tell whether a function gets `benchmark` from `parametrize`, or from callers in `text`."""
    names = _defined_in(block) if "benchmark" in block else ()
    if not names or re.search(r"^class ", block, re.MULTILINE):
        return False
    if re.search(r"\bbenchmark\b", " ".join(_PARAMETRIZED.findall(block))):
        return "indirect" not in block
    is_helper = not (block.startswith("@") or _matches_any(names, ["test"]) or "def " in block[6:])
    return is_helper and all(
        re.search(rf"(?<!def )\b{name}\(", text) and not re.search(rf"\b{name}\b(?!\()", text)
        for name in names
    )


def _matches_any(names: Collection[str], patterns: Collection[str]) -> bool:
    """Match as pytest matches the names of tests: a pattern is a prefix or a glob."""
    return any(
        name.startswith(pattern) or fnmatch.fnmatch(name, pattern)
        for name in names
        for pattern in patterns
    )
