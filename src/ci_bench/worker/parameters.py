"""Turning a grid and `--param` into cases whose ids are the same in every process."""

import contextlib
import enum
import itertools
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ci_bench.worker.frameworks.registry import library_of_dtype

Sweep = Mapping[str, Sequence[str]]
"""The values, as written, of each parameter that is overridden."""
Choice = tuple[Any, Any]
"""A label and its value."""


def choice_named(text: str, axis: Sequence[Choice]) -> Choice | None:
    """Find the choice that `text` names among those of the grid, so that its case keeps its id."""
    written = [text]
    with contextlib.suppress(ValueError, RecursionError):
        written.insert(0, json.loads(text))
    for wanted in written:
        for label, value in axis:
            if label == wanted and isinstance(label, bool) == isinstance(wanted, bool):
                return label, value
    return None


def value_like(text: str, examples: Sequence[Any]) -> Any:
    """Read `text` as the first type among `examples` that can hold it, or raise ValueError."""
    if text in ("None", "null") and any(one is None for one in examples):
        return None
    for example in sorted(examples, key=lambda one: type(one) is str or one is None):
        with contextlib.suppress(ValueError, KeyError, RecursionError):
            if example is not None or all(one is None for one in examples):
                return _read(text, example)
    raise ValueError(text)


def expectation(examples: Sequence[Any], labels: Sequence[Any]) -> str:
    """Describe the values that a parameter accepts, to end the sentence "it takes ..."."""
    kinds = {type(one) for one in examples}
    members = [name for one in kinds if issubclass(one, enum.Enum) for name in one.__members__]
    shown = [one if isinstance(one, str) else json.dumps(one) for one in members or labels[:10]]
    open_ended = kinds & {bool, int, float, list, tuple} or any(map(library_of_dtype, examples))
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
    if package := library_of_dtype(example):
        dtype = getattr(package, text.rpartition(".")[2], None)
        if type(dtype) is type(example):
            return dtype
    elif getattr(example, "shape", None) == () and hasattr(example, "item"):  # NumPy's scalars.
        return _read(text, example.item())
    elif example is None:  # A grid that holds only None does not tell the type.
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


Axes = dict[str, list[Choice]]

MAX_CASES = 10_000
MAX_ID_LENGTH = 1_000
_MAX_NESTING = 20
_BARE_WORD = re.compile(r"[^\W\d][\w.+-]*|\d+[^\W\d][\w.+-]*")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+|<lambda>")
_ADVICE = 'name the values with a dict, such as {"small": value}'


def axes_of(grid: Mapping[str, Iterable[Any]]) -> Axes:
    return {name: _axis(name, values) for name, values in grid.items()}


def overridden(name: str, axis: list[Choice], texts: Sequence[str], *, named: bool) -> list[Choice]:
    """Make the axis that `--param` asks for. If a dict `named` the values, none can be added."""
    examples = [] if named else [value for _, value in axis]
    chosen: dict[str, Choice] = {}
    for text in texts:
        if (choice := choice_named(text, axis)) is None:
            try:
                value = value_like(text, examples)
            except ValueError:
                takes = expectation(examples, [label for label, _ in axis])
                raise ValueError(f"{name} cannot be {text!r:.80}: it takes {takes}") from None
            choice = label_of(name, value), value
        chosen.setdefault(_spelling(choice[0]), choice)
    return list(chosen.values())


def expand(axes: Axes) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """List each case's labels, which are JSON, and the values that the benchmark receives."""
    if math.prod(map(len, axes.values())) > MAX_CASES:
        raise ValueError(f"a grid may have at most {MAX_CASES} cases")
    return [
        (
            {name: label for name, (label, _) in zip(axes, choice, strict=True)},
            {name: value for name, (_, value) in zip(axes, choice, strict=True)},
        )
        for choice in itertools.product(*axes.values())
    ]


def case_id(file: str, benchmark: str, labels: Mapping[str, Any]) -> str:
    # Sorted, so that reordering a grid keeps its history.
    chosen = ",".join(f"{name}={_spelling(labels[name])}" for name in sorted(labels))
    title = f"{benchmark}[{chosen}]" if chosen else benchmark
    if len(title) > MAX_ID_LENGTH:
        raise ValueError(f"a case of {benchmark} has over {MAX_ID_LENGTH} characters: {_ADVICE}")
    return f"{file}::{title}"


def _axis(name: str, values: Iterable[Any]) -> list[Choice]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"parameter {name!r} needs a list of values, such as [{values!r}]")
    if isinstance(values, Mapping):
        axis = [(label_of(name, key), value) for key, value in values.items()]
    else:
        axis = [(label_of(name, value), value) for value in itertools.islice(values, MAX_CASES + 1)]
    if not axis:
        raise ValueError(f"parameter {name!r} has no values")
    return sorted(axis, key=lambda one: repr(one[0])) if isinstance(values, set) else axis


def label_of(name: str, value: Any, depth: int = 0) -> Any:
    if depth > _MAX_NESTING:
        raise ValueError(f"parameter {name!r} is nested over {_MAX_NESTING} deep: {_ADVICE}")
    if isinstance(value, enum.Enum):
        return value.name
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, list | tuple):
        return [label_of(name, item, depth + 1) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((label_of(name, item, depth + 1) for item in value), key=repr)
    if type(value) is dict:
        return {str(label_of(name, k)): label_of(name, v, depth + 1) for k, v in value.items()}
    if getattr(value, "shape", None) == () and callable(getattr(value, "item", None)):
        return label_of(name, value.item(), depth + 1)  # A scalar of NumPy's.
    text = str(getattr(value, "__name__", value))
    if _ADDRESS.search(text):
        shown = re.sub(r"0x[0-9a-fA-F]+", "0x...", text)
        raise ValueError(f"parameter {name!r} has a value with no stable name, {shown}: {_ADVICE}")
    return text


def without_root(label: Any, root: Path) -> Any:
    """Make paths in a label relative to the checkout, so that ids are the same everywhere."""
    prefix = re.escape(json.dumps(f"{root}/")[1:-1])
    return json.loads(re.sub(rf"(?<![\w./-]){prefix}", "", json.dumps(label)))


def _spelling(label: Any) -> str:
    """Write a label on one line, in such a way that no two labels look the same."""
    if isinstance(label, str) and _BARE_WORD.fullmatch(label):
        try:
            json.loads(label)
        except ValueError:
            return label
    return json.dumps(label, ensure_ascii=False, separators=(",", ":"))
