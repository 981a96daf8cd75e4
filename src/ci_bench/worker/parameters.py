"""Turning a grid into cases whose ids are the same in every process."""

import enum
import itertools
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ci_bench.worker.kinds.native.sweep import Choice, choice_named, expectation, value_like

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
    """The axis that `--param` asks for. Where a dict `named` the values, it can add none."""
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
    """For each case: its labels, which are JSON, and the values that the benchmark receives."""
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
    """A path in the checkout must be called the same on both sides, and on every machine."""
    prefix = re.escape(json.dumps(f"{root}/")[1:-1])
    return json.loads(re.sub(rf"(?<![\w./-]){prefix}", "", json.dumps(label)))


def _spelling(label: Any) -> str:
    """One line, and never the same for two labels."""
    if isinstance(label, str) and _BARE_WORD.fullmatch(label):
        try:
            json.loads(label)
        except ValueError:
            return label
    return json.dumps(label, ensure_ascii=False, separators=(",", ":"))
