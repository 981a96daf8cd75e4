"""How large the arrays are that a callable can reach, whoever else holds them too."""

import gc
import sys
from types import FrameType, FunctionType, ModuleType
from typing import Any

_MOST_OBJECTS = 50_000
_DEAD_ENDS = (type, ModuleType, FrameType, str, int, float)


def held_bytes(root: object, device: Any) -> int:
    """On `device`, through closures, arguments and attributes, but not through globals."""
    buffers: dict[int, int] = {}
    seen, queue = {id(root)}, [root]
    for item in queue:  # Breadth first, so that a large vocabulary cannot hide the weights.
        if buffer := _buffer_of(item, device):
            buffers[buffer[0]] = buffer[1]
        elif len(queue) < _MOST_OBJECTS:
            for child in _children(item)[: _MOST_OBJECTS // 10]:
                if id(child) not in seen and not issubclass(type(child), _DEAD_ENDS):
                    seen.add(id(child))
                    queue.append(child)
    return sum(buffers.values())


def _children(item: object) -> list[object]:
    if type(item) is FunctionType:
        return [*(item.__closure__ or ()), item.__defaults__]
    # A runner's objects, such as pytest's, lead to the fixtures of every other test.
    is_runner = str(getattr(type(item), "__module__", "")).startswith("_pytest")
    return [] if is_runner else gc.get_referents(item)


def _buffer_of(item: Any, device: Any) -> tuple[int, int] | None:
    """An identity, which the views of one buffer share where that can be told, and a size."""
    torch, mx, numpy = map(sys.modules.get, ("torch", "mlx.core", "numpy"))
    place = "mlx" if mx and isinstance(device, mx.Device) else getattr(device, "type", "cpu")
    kind = type(item)
    if torch and issubclass(kind, torch.Tensor):
        try:
            storage = item.untyped_storage()
            return storage.data_ptr(), storage.nbytes() * (item.device.type == place)
        except (RuntimeError, NotImplementedError):  # Sparse, or a wrapper.
            return None
    if mx and kind is mx.array:
        return id(item), item.nbytes * (place == "mlx")
    if numpy and issubclass(kind, numpy.ndarray):
        owner = item.base if isinstance(item.base, numpy.ndarray) else item
        return id(owner), owner.nbytes * (place == "cpu" and owner.flags.owndata)
    return (id(item), len(item) * (place == "cpu")) if kind in (bytes, bytearray) else None
