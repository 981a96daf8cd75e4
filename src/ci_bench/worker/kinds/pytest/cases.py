"""Describing tests as cases."""

import functools
import itertools
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import pytest

from ci_bench.worker.folders import benchmark_folder, folder_of_tests
from ci_bench.worker.imports import source_within
from ci_bench.worker.kinds.pytest.fixture import group_of
from ci_bench.worker.kinds.pytest.kind import NAMES
from ci_bench.worker.kinds.pytest.recognition import code_of, fixtures_of
from ci_bench.worker.parameters import MAX_CASES, MAX_ID_LENGTH, label_of, without_root
from ci_bench.worker.protocol import Message, ParamDigest
from ci_bench.worker.source_hash import HelperModules, SourceHasher, digest

_DEEPEST = 4
_MOST_ITEMS = 30
_ADDRESS = re.compile(r"0x[0-9a-fA-F]+")


def param_digest(item: pytest.Function, root: Path) -> ParamDigest | None:
    """Digest the values that pytest only numbers, as in `shape0`. Return None if there are none."""
    callspec: Any = getattr(item, "callspec", None)
    values = [
        value
        for name, value in (callspec.params.items() if callspec else ())
        if re.search(rf"(^|-)({re.escape(name)}|<lambda>)\d+($|-)", callspec.id)
    ]
    if not values:
        return None
    try:
        text = _outline(values, 0).replace(f"{root}/", "")
    except Exception:  # A user's `__repr__` may raise anything.
        text = ""
    return {"digest": digest([_ADDRESS.sub("", text)]), "is_plain": _is_plain(values, 0)}


def _outline(value: Any, depth: int) -> str:
    """Describe a value alike in every process. An array's numbers may be random, so omit them."""
    kind = type(value).__name__
    if not isinstance(value, type) and getattr(value, "shape", None):
        return f"{kind}{tuple(value.shape)}{getattr(value, 'dtype', '')}"
    if (parts := _parts(value)) is None:
        return repr(value)
    inner = itertools.islice(parts, _MOST_ITEMS if depth < _DEEPEST else 0)
    return f"{kind}({', '.join(_outline(one, depth + 1) for one in inner)})"


def _parts(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, dict):
        return itertools.chain.from_iterable(value.items())
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, cells
    if isinstance(value, CodeType):
        return value.co_name, value.co_code, *value.co_names, *value.co_consts
    has_own_text = any("__repr__" in vars(one) for one in type(value).__mro__[:-1])
    return None if has_own_text else _parts(getattr(value, "__dict__", {}))


def _is_plain(value: Any, depth: int) -> bool:
    """Tell whether it is plain data. An object's outline can change while it means the same."""
    if type(value) in (list, tuple, dict) and depth < _DEEPEST:
        return all(_is_plain(one, depth + 1) for one in _parts(value))
    return value is None or isinstance(value, int | float | str)


_LONGEST_LABEL = 200
_NOT_TAGS = {"parametrize", "skip", "skipif", "xfail", "usefixtures", "filterwarnings", *NAMES}


def by_id(file: str, items: Iterable[pytest.Function]) -> dict[str, pytest.Function]:
    """Key the tests by pytest's own ids, but with the file's path relative to the root."""
    tests = {f"{file}::{item.nodeid.partition('::')[2]}": item for item in items}
    if len(tests) > MAX_CASES:
        raise ValueError(f"a file may have at most {MAX_CASES} cases")
    for item in tests.values():
        if len(item.name) > MAX_ID_LENGTH:
            raise ValueError(
                f"a case of {item.originalname} has over {MAX_ID_LENGTH} characters: "
                "give parametrize ids"
            )
    return tests


def has_module_fixture(item: pytest.Function) -> bool:
    return any(one.scope in ("module", "package") for one in fixtures_of(item))


class Describer:
    def __init__(self, root: Path, home: str, file: str) -> None:
        self._root, self._file = root, file
        folder = benchmark_folder(file, home) or folder_of_tests(file, home)
        self._folder = root / folder if folder else None
        self._elsewhere = HelperModules(root, home, file)
        self._hashers: dict[tuple[str, bool], SourceHasher] = {}

    def case(self, case_id: str, item: pytest.Function) -> Message:
        labels, faithful = _labels(item)
        labels = without_root(labels, self._root)
        code = code_of(item.function)
        here = code and Path(code.co_filename) == item.path
        marks = {mark.name for mark in item.iter_markers()} - _NOT_TAGS
        group = group_of(item)
        return {
            "id": case_id,
            "file": self._file,
            "line": code.co_firstlineno if here else None,
            "benchmark": item.originalname,
            "params": labels,
            "tags": sorted(marks if group is None else {*marks, str(group)}),
            **self._hashes(item, labels, faithful),
        }

    def _hashes(self, item: pytest.Function, labels: Message, faithful: bool) -> dict[str, str]:
        """Hash the test, its fixtures and its values, which an id such as `shape0` does not show.

        If the labels do not tell the values, the code that lists them counts as well. So does
        their outline, since the library may be what lists them.
        """
        codes = map(code_of, (item.function, *(one.func for one in fixtures_of(item))))
        parts = [
            self._hasher(code.co_filename, faithful).hashes_at(code.co_firstlineno)
            for code in codes
            if code and self._is_projects(code.co_filename)
        ]
        values = json.dumps(labels, sort_keys=True)
        values += "" if faithful else json.dumps(param_digest(item, self._root))
        return {
            name: digest([values, *(part[name] for part in parts)])
            for name in ("source_hash", "numbers_hash")
        }

    def _is_projects(self, file: str) -> bool:
        own = Path(file).is_relative_to(Path(__file__).parent)
        return not own and Path(file).is_file() and source_within(file, self._root) is not None

    def _hasher(self, file: str, without_grid: bool) -> SourceHasher:
        if (file, without_grid) not in self._hashers:
            declarations = ("benchmark", "parametrize") if without_grid else ("benchmark",)
            hasher = SourceHasher(Path(file), self._folder, declarations, self._elsewhere)
            self._hashers[file, without_grid] = hasher
        return self._hashers[file, without_grid]


def _labels(item: pytest.Function) -> tuple[Message, bool]:
    """Label the parameters, and tell whether each label shows its value, and not pytest's id."""
    callspec: Any = getattr(item, "callspec", None)
    params: Mapping[str, Any] = callspec.params if callspec else {}
    labels, faithful = {}, True
    for name, value in params.items():
        try:
            labels[name] = _short_label(name, value)
        except Exception:  # A user's `__str__` may raise anything.
            labels[name], faithful = callspec.id, False
    return labels, faithful


def _short_label(name: str, value: Any) -> Any:
    label = label_of(name, value)
    if _holds_an_array(value) or len(json.dumps(label)) > _LONGEST_LABEL:
        raise ValueError(name)
    return label


def _holds_an_array(value: Any) -> bool:
    """Look for an array, which is no stable label because its numbers may be random."""
    if isinstance(value, list | tuple | dict):
        return any(map(_holds_an_array, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, type) and bool(getattr(value, "shape", None))
