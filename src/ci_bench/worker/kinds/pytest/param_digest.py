"""Telling a test's values apart where its id gives only their place in a list, as `shape0` does."""

import functools
import itertools
import re
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import pytest

from ci_bench.worker.protocol import Message
from ci_bench.worker.source_hash import digest

_DEEPEST = 4
_MOST_ITEMS = 30
_ADDRESS = re.compile(r"0x[0-9a-fA-F]+")


def likeness(item: pytest.Function, root: Path) -> Message | None:
    """None where the id names every value."""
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
    except Exception:  # Whatever a user's `__repr__` raises.
        text = ""
    return {"digest": digest([_ADDRESS.sub("", text)]), "is_plain": _is_plain(values, 0)}


def _outline(value: Any, depth: int) -> str:
    """The same in every process, as far as can be told. So an array's numbers are left out."""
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
    """An object's outline can change with its class, while it still means the same."""
    if type(value) in (list, tuple, dict) and depth < _DEEPEST:
        return all(_is_plain(one, depth + 1) for one in _parts(value))
    return value is None or isinstance(value, int | float | str)
