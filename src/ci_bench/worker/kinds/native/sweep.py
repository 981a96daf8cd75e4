"""Reading the values of `--param`, which are text, in the types of the grid that they replace."""

import contextlib
import enum
import json
import math
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

Sweep = Mapping[str, Sequence[str]]
"""The values, as written, of each parameter that is overridden."""
Choice = tuple[Any, Any]
"""A label and its value."""

_DTYPE_PACKAGES = {"dtype": "torch", "Dtype": "mlx.core"}


def choice_named(text: str, axis: Sequence[Choice]) -> Choice | None:
    """One that the grid has already, so that its case keeps its id."""
    written = [text]
    with contextlib.suppress(ValueError, RecursionError):
        written.insert(0, json.loads(text))
    for wanted in written:
        for label, value in axis:
            if label == wanted and isinstance(label, bool) == isinstance(wanted, bool):
                return label, value
    return None


def value_like(text: str, examples: Sequence[Any]) -> Any:
    """In the first type of `examples` that can hold it. Raises ValueError if none can."""
    if text in ("None", "null") and any(one is None for one in examples):
        return None
    for example in sorted(examples, key=lambda one: type(one) is str or one is None):
        with contextlib.suppress(ValueError, KeyError, RecursionError):
            if example is not None or all(one is None for one in examples):
                return _read(text, example)
    raise ValueError(text)


def expectation(examples: Sequence[Any], labels: Sequence[Any]) -> str:
    """Ends the sentence "it takes ..."."""
    kinds = {type(one) for one in examples}
    members = [name for one in kinds if issubclass(one, enum.Enum) for name in one.__members__]
    shown = [one if isinstance(one, str) else json.dumps(one) for one in members or labels[:10]]
    open_ended = kinds & {bool, int, float, list, tuple} or any(map(_dtype_package, examples))
    return f"{'values like' if open_ended else 'one of'} {', '.join(shown)}"


def _read(text: str, example: Any) -> Any:
    if isinstance(example, enum.Enum):
        return type(example)[text]
    if isinstance(example, bool):
        return {"true": True, "false": False}[text.lower()]
    if isinstance(example, int):
        return _whole_number(text)
    if isinstance(example, float):
        return float(text)
    if isinstance(example, str):
        return str(json.loads(text)) if re.fullmatch(r'".*"', text) else text
    if isinstance(example, list | tuple):
        items = _items(text)
        return tuple(items) if isinstance(example, tuple) else items
    if package := _dtype_package(example):
        dtype = getattr(package, text.rpartition(".")[2], None)
        if type(dtype) is type(example):
            return dtype
    elif getattr(example, "shape", None) == () and hasattr(example, "item"):  # NumPy's scalars.
        return _read(text, example.item())
    elif example is None:  # A grid of nothing else gives no type.
        with contextlib.suppress(ValueError):
            return json.loads(text)
        return text
    raise ValueError(text)


def _whole_number(text: str) -> int:
    with contextlib.suppress(ValueError):
        return int(text)
    number = float(text)  # Such as 1e6.
    if not (math.isfinite(number) and number.is_integer()):
        raise ValueError(text)
    return int(number)


def _items(text: str) -> list[Any]:
    if re.fullmatch(r"\d+(x\d+)*", text):
        return [int(length) for length in text.split("x")]
    items = json.loads(re.sub(r"^\((.*?),?\)$", r"[\1]", text))
    if not isinstance(items, list):
        raise ValueError(text)
    return items


def _dtype_package(example: Any) -> Any:
    name = _DTYPE_PACKAGES.get(type(example).__name__)
    return sys.modules.get(name) if name and type(example).__module__ == name else None
