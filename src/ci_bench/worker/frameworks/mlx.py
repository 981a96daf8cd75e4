"""MeasureVerdict MLX arrays where `mx.eval` would silently skip them."""

from collections import deque
from collections.abc import Mapping
from types import FunctionType, GeneratorType, ModuleType
from typing import Any

import mlx.core as mx

_CONSTANTS = (int, float, str, type(None))
_OPAQUE = (*_CONSTANTS, bytes, type, ModuleType, FunctionType)


def arrays_in(value: Any) -> list[mx.array]:
    """Through containers, generators and the attributes of any object."""
    arrays: list[mx.array] = []
    seen: dict[int, object] = {}  # Holds each object, so that its id is not used again.
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, mx.array):
            arrays.append(item)
        elif not isinstance(item, _OPAQUE) and id(item) not in seen:
            seen[id(item)] = item
            if isinstance(item, list | tuple | deque | set | GeneratorType | map):
                waiting.extend(item)
            elif isinstance(item, dict | Mapping):
                waiting.extend(item.values())
            else:
                waiting.extend(getattr(item, "__dict__", {}).values())
                for ancestor in type(item).__mro__:
                    slots = getattr(ancestor, "__slots__", ())
                    waiting.extend(getattr(item, slot, None) for slot in slots)
    return arrays


def is_plain_tree(value: Any) -> bool:
    """Whether `mx.compile` passes it through unchanged."""
    if type(value) in (list, tuple):
        return all(map(is_plain_tree, value))
    if type(value) is dict:
        return all(map(is_plain_tree, value.values()))
    return isinstance(value, (mx.array, *_CONSTANTS))
