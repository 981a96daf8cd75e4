"""Writing down what a call returned: a list of its parts, and their numbers in a plain file."""

import contextlib
import enum
import hashlib
import numbers
import os
import sys
from array import array
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any, BinaryIO

from ci_bench.worker.arrays import PIECE, ArrayReader, count_non_finite, reader_of
from ci_bench.worker.frameworks.registry import framework_of_array
from ci_bench.worker.protocol import Message

MOST_BYTES = 512 * 2**20
MOST_PARTS = 10_000
MOST_NESTING = 50
_KEY_LENGTH = 60
_SHORTEST_ARRAY = 16
_NO_DATA = (type, ModuleType, FunctionType, MethodType)


def describe_output(result: object, file: Path, root: Path) -> Message:
    with file.open("wb") as values:
        writer = _Writer(values, root)
        writer.add(result, "result", optional=False)
    return {"parts": writer.parts, "whole": writer.whole}


class _Writer:
    def __init__(self, values: BinaryIO, root: Path) -> None:
        self._values, self._root = values, str(root)
        self._parents: list[int] = []
        self.parts: list[Message] = []
        self._visits = 0
        self.whole = True

    def add(self, value: Any, path: str, *, optional: bool) -> None:
        """Write down a value. One under an attribute is `optional`: a refactor may drop it."""
        if id(value) in self._parents:
            return
        self._visits += 1  # Objects that refer to each other add no parts, but many paths.
        if self._visits > MOST_PARTS or len(self._parents) > MOST_NESTING:
            self.whole = False
            return
        part: Message = {"path": path, "optional": optional, "shape": []}
        if value is None:
            self.parts.append(part | {"dtype": "None"})
        elif reader := reader_of(value):
            framework = framework_of_array(value)
            with framework.reading() if framework else contextlib.nullcontext():
                self.parts.append(part | self._array(reader))
        elif type(value) in (bool, int, float):
            self.parts.append(part | self._scalars([value]))
        elif isinstance(value, str | bytes | bytearray | Decimal | numbers.Number | enum.Enum):
            self.parts.append(part | self._text([value]))
        elif isinstance(value, set | frozenset):
            if all(map(_is_exact, value)):
                self.parts.append(part | self._text(sorted(map(repr, value))))
        elif isinstance(value, list | tuple | deque | array) and not hasattr(value, "_fields"):
            self._sequence(value, part)
        else:
            self._children(value, part, _named_children(value))

    def _sequence(self, items: Any, part: Message) -> None:
        kinds = set(map(type, items))
        part["shape"] = [len(items)]
        # A few numbers, such as a count and a loss, have nothing to do with each other.
        if len(items) >= _SHORTEST_ARRAY and kinds <= {bool, int, float}:
            self.parts.append(
                part | self._scalars(list(items) if isinstance(items, deque | array) else items)
            )
        elif kinds and kinds <= {str, bytes}:
            self.parts.append(part | self._text(items))
        else:
            self.parts.append(part | {"dtype": "sequence"})
            self._children(items, part, ((f"[{n}]", one, False) for n, one in enumerate(items)))

    def _children(
        self, parent: object, part: Message, children: Iterable[tuple[str, Any, bool]]
    ) -> None:
        self._parents.append(id(parent))
        for step, child, optional in children:
            self.add(child, part["path"] + step, optional=optional or part["optional"])
            if self._visits > MOST_PARTS:
                break
        self._parents.pop()

    def _array(self, reader: ArrayReader) -> Message:
        start, unwritten = self._values.tell(), 0
        for piece in reader.pieces():
            if self._has_room():
                self._values.write(reader.as_bytes(piece))
            elif reader.storage != "q":
                unwritten += count_non_finite(piece)
        found = {"shape": list(reader.array.shape), "unwritten_non_finite": unwritten}
        return found | self._written(reader.dtype, reader.storage, start)

    def _scalars(self, items: Sequence[float]) -> Message:
        if any(type(one) is int and abs(one) >= 2**63 for one in items):
            return self._text(items)
        dtype, storage = ("float", "d") if float in set(map(type, items)) else ("int", "q")
        start = self._values.tell()
        for first in range(0, len(items), PIECE):
            if self._has_room():
                self._values.write(array(storage, items[first : first + PIECE]))
        return self._written(dtype, storage, start)

    def _text(self, items: Iterable[object]) -> Message:
        digest = hashlib.sha256()
        for item in items:
            if isinstance(item, bytes | bytearray):
                digest.update(item.replace(os.fsencode(self._root), b""))
            else:
                # str refuses a very long integer, and each side has a checkout of its own.
                text = hex(item) if type(item) is int else str(item).replace(self._root, "")
                digest.update(text.encode(errors="backslashreplace"))
            digest.update(b"\0")
        return {"dtype": "text", "digest": digest.hexdigest()[:16]}

    def _has_room(self) -> bool:
        has_room = self._values.tell() < MOST_BYTES
        self.whole &= has_room
        return has_room

    def _written(self, dtype: str, storage: str, start: int) -> Message:
        count = (self._values.tell() - start) // array(storage).itemsize
        return {"dtype": dtype, "storage": storage, "offset": start, "count": count}


def _named_children(value: Any) -> Iterable[tuple[str, Any, bool]]:
    if isinstance(value, tuple):
        return ((f".{n}", one, True) for n, one in zip(value._fields, value, strict=False))  # type: ignore[attr-defined]
    if isinstance(value, Mapping):
        keys = (key for key in value if _is_exact(key))
        return ((f"[{_key_text(key)}]", value[key], False) for key in keys)
    if (framework := framework_of_array(value)) and (parts := framework.parts(value)) is not None:
        return parts
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.DataFrame):
        return ((f"[{_key_text(name)}]", column, False) for name, column in value.items())
    if pandas and isinstance(value, pandas.Series):
        return (("", value.to_numpy(), False),)
    if isinstance(value, _NO_DATA):
        return ()
    slots = (name for kind in type(value).__mro__ for name in getattr(kind, "__slots__", ()))
    found = {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})
    return ((f".{name}", one, True) for name, one in found.items() if not name.startswith("_"))


def _is_exact(key: object) -> bool:
    """Tell whether its text is the same in every process. An object's may hold an address."""
    if isinstance(key, tuple):
        return all(map(_is_exact, key))
    return key is None or isinstance(key, str | bytes | int | float | enum.Enum)


def _key_text(key: object) -> str:
    text = ascii(key)
    if len(text) <= _KEY_LENGTH:
        return text
    return f"{text[: _KEY_LENGTH - 12]}...{hashlib.sha256(text.encode()).hexdigest()[:8]}"
