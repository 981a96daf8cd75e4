"""x"""

import ctypes
import gc
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType, FunctionType, ModuleType
from typing import Any, Literal

PIECE = 1 << 20
"""Elements."""

Storage = Literal["f", "d", "q"]
"""As `array` and NumPy spell float32, float64 and int64."""
_STORAGE_DTYPES = {"f": "float32", "d": "float64", "q": "int64"}


@dataclass(frozen=True)
class ArrayReader:
    array: Any
    dtype: str
    convert: Callable[[Any, str], bytes]
    """Is given a real piece, and the name of the dtype to store it as."""

    @property
    def storage(self) -> Storage:
        if self.dtype in ("float64", "float128", "complex128"):
            return "d"
        return "f" if "float" in self.dtype or "complex" in self.dtype else "q"

    def pieces(self) -> Iterator[Any]:
        """In row-major order. A complex array gives its real parts, then its imaginary ones."""
        is_complex = "complex" in self.dtype
        for part in (self.array.real, self.array.imag) if is_complex else (self.array,):
            yield from _pieces(part)

    def as_bytes(self, piece: Any) -> bytes:
        return self.convert(piece, _STORAGE_DTYPES[self.storage])


def reader_of(value: Any) -> ArrayReader | None:
    """None for what is no array of numbers. A framework that is not loaded has made none."""
    torch, mx, numpy = map(sys.modules.get, ("torch", "mlx.core", "numpy"))
    if torch and isinstance(value, torch.Tensor):
        return _torch_reader(torch, value)
    if mx and isinstance(value, mx.array):
        return ArrayReader(
            value, _dtype_name(value), lambda piece, dtype: _mlx_bytes(mx, piece, dtype)
        )
    if numpy and isinstance(value, numpy.ndarray | numpy.generic) and value.dtype.kind in "biufc":
        array = numpy.asarray(value)
        return ArrayReader(array, array.dtype.name, lambda one, dtype: one.astype(dtype).tobytes())
    return None


def count_non_finite(piece: Any) -> int:
    return int((piece != piece).sum().item() + (abs(piece) == math.inf).sum().item())


def _pieces(array: Any) -> Iterator[Any]:
    """By slicing, since flattening would copy the whole of a transposed or expanded array."""
    size = math.prod(array.shape)
    if size <= PIECE:
        yield from [array] if size else []
        return
    rows = PIECE // (size // array.shape[0])
    for start in range(0, array.shape[0], rows or 1):
        yield from [array[start : start + rows]] if rows else _pieces(array[start])


def _torch_reader(torch: Any, tensor: Any) -> ArrayReader | None:
    if tensor.is_meta or tensor.is_nested:
        return None
    tensor = tensor.detach()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.layout is not torch.strided:
        if tensor.numel() > 16 * PIECE:
            return None
        tensor = tensor.to_dense()

    def convert(piece: Any, dtype: str) -> bytes:
        # A tensor of our own, since a subclass or a lazy conjugate has no usable pointer.
        plain = torch.empty(piece.shape, dtype=getattr(torch, dtype), device="cpu")
        plain.copy_(piece.cpu())
        return ctypes.string_at(plain.data_ptr(), plain.numel() * plain.element_size())

    return ArrayReader(tensor, _dtype_name(tensor), convert)


def _mlx_bytes(mx: Any, piece: Any, dtype: str) -> bytes:
    return memoryview(piece.astype(getattr(mx, dtype), stream=mx.cpu)).tobytes()


def _dtype_name(array: Any) -> str:
    return str(array.dtype).rpartition(".")[2]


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
