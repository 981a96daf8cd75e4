"""The arrays of any framework or of NumPy: reading their numbers, and adding up their sizes."""

import gc
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import FrameType, FunctionType, ModuleType
from typing import Any, Literal

from ci_bench.worker.frameworks.framework import ArrayFramework
from ci_bench.worker.frameworks.registry import framework_of_array, loaded_frameworks

PIECE = 1 << 20
"""The most elements that are read at a time."""

Storage = Literal["f", "d", "q"]
"""The codes of `array` and NumPy for float32, float64 and int64."""
_STORAGE_DTYPES = {"f": "float32", "d": "float64", "q": "int64"}

_MOST_OBJECTS = 50_000
_DEAD_ENDS = (type, ModuleType, FrameType, str, int, float)
_HOST = "cpu"


@dataclass(frozen=True)
class ArrayReader:
    """Reads an array as plain bytes, a bounded piece at a time."""

    array: Any
    dtype: str
    convert: Callable[[Any, str], bytes]
    """It is given a piece of real numbers, and the name of the dtype to store them as."""

    @property
    def storage(self) -> Storage:
        if self.dtype in ("float64", "float128", "complex128"):
            return "d"
        return "f" if "float" in self.dtype or "complex" in self.dtype else "q"

    def pieces(self) -> Iterator[Any]:
        """Yield pieces in row-major order: all the real parts, then any imaginary ones."""
        is_complex = "complex" in self.dtype
        for part in (self.array.real, self.array.imag) if is_complex else (self.array,):
            yield from _pieces(part)

    def as_bytes(self, piece: Any) -> bytes:
        return self.convert(piece, _STORAGE_DTYPES[self.storage])


def reader_of(value: Any) -> ArrayReader | None:
    """Return a reader, or None if the value is no array of numbers that can be read."""
    if framework := framework_of_array(value):
        array = framework.readable(value, most_dense_elements=16 * PIECE)
        if array is None:
            return None
        return ArrayReader(array, str(array.dtype).rpartition(".")[2], framework.to_bytes)
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.ndarray | numpy.generic) and value.dtype.kind in "biufc":
        array = numpy.asarray(value)
        return ArrayReader(array, array.dtype.name, lambda one, dtype: one.astype(dtype).tobytes())
    return None


def count_non_finite(piece: Any) -> int:
    return int((piece != piece).sum().item() + (abs(piece) == math.inf).sum().item())


def _pieces(array: Any) -> Iterator[Any]:
    """Slice the array, since flattening would copy the whole of a transposed or expanded one."""
    size = math.prod(array.shape)
    if size <= PIECE:
        yield from [array] if size else []
        return
    rows = PIECE // (size // array.shape[0])
    for start in range(0, array.shape[0], rows or 1):
        yield from [array[start : start + rows]] if rows else _pieces(array[start])


def held_bytes(root: object, device: Any, opaque_packages: tuple[str, ...] = ()) -> int:
    """Add up the arrays on `device` that `root` can reach, whoever else holds them too.

    The search follows closures, arguments and attributes. It does not follow globals, or the
    objects of `opaque_packages`.
    """
    frameworks = loaded_frameworks()
    wanted = next(filter(None, (framework.place_of(device) for framework in frameworks)), _HOST)
    sizes: dict[int, int] = {}
    seen, queue = {id(root)}, [root]
    for item in queue:  # Breadth first, so that a large vocabulary cannot hide the weights.
        if buffer := _buffer_of(item, frameworks):
            identity, size, place = buffer
            sizes[identity] = size if place == wanted else 0
        elif len(queue) < _MOST_OBJECTS and not is_opaque(item, opaque_packages):
            for child in _children(item)[: _MOST_OBJECTS // 10]:
                if id(child) not in seen and not issubclass(type(child), _DEAD_ENDS):
                    seen.add(id(child))
                    queue.append(child)
    return sum(sizes.values())


def is_opaque(item: object, opaque_packages: tuple[str, ...]) -> bool:
    """Tell whether a search must stop here. A test runner's objects lead to every test's data."""
    return str(getattr(type(item), "__module__", "")).startswith(opaque_packages)


def _children(item: object) -> list[object]:
    if type(item) is FunctionType:
        return [*(item.__closure__ or ()), item.__defaults__]
    return gc.get_referents(item)


def _buffer_of(item: Any, frameworks: Sequence[ArrayFramework]) -> tuple[int, int, str] | None:
    kind = type(item)
    for framework in frameworks:
        if issubclass(kind, framework.array_type):
            return framework.buffer_of(item)
    numpy = sys.modules.get("numpy")
    if numpy and issubclass(kind, numpy.ndarray):
        owner = item.base if isinstance(item.base, numpy.ndarray) else item
        return id(owner), owner.nbytes * owner.flags.owndata, _HOST
    return (id(item), len(item), _HOST) if kind in (bytes, bytearray) else None
