"""What the suites need of a framework, and inputs that are the same in every framework.

Each input repeats a pool of seeded numbers, so a gigabyte costs a copy and not a billion draws.
"""

import enum
import functools
import importlib
import math
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, cast

from ci_bench.worker.devices.memory import available_host_bytes

Shape = tuple[int, ...]

POOL_LENGTH = 65_521
"""It is a prime, so that no axis meets the same number again before the pool is used up."""
BYTES = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8, "int64": 8}


class Dtype(enum.Enum):
    """It is an enum so that `--param dtype=...` accepts these and no others."""

    float32 = enum.auto()
    float16 = enum.auto()
    bfloat16 = enum.auto()
    float64 = enum.auto()


@dataclass(frozen=True)
class Uniform:
    low: float = -2.0
    high: float = 2.0


@dataclass(frozen=True)
class Integers:
    below: int


@dataclass(frozen=True)
class Input:
    shape: Shape
    numbers: Uniform | Integers = Uniform()
    batch: int | None = None
    """An axis, 0 or -1, whose slices give the same slices of the output, each by itself."""
    picked_by: "Input | None" = None
    """If these indices are given, the input is those rows of an array of `shape`."""

    @property
    def count(self) -> int:
        picked = (*self.picked_by.shape, *self.shape[1:]) if self.picked_by else self.shape
        return math.prod(picked)

    def dtype(self, floats: str) -> str:
        return "int64" if isinstance(self.numbers, Integers) else floats

    def size_in_bytes(self, floats: str) -> int:
        return self.count * BYTES[self.dtype(floats)]


@functools.cache
def pool(numbers: Uniform | Integers, seed: int) -> list[float]:
    # Only `random()` is promised to give the same in every version of Python.
    draw = random.Random(seed).random
    if isinstance(numbers, Integers):
        return [int(draw() * numbers.below) for _ in range(POOL_LENGTH)]
    low, width = numbers.low, numbers.high - numbers.low
    return [low + width * draw() for _ in range(POOL_LENGTH)]


def parse_shape(written: str | int) -> Shape:
    if not re.fullmatch(r"[1-9]\d*(x[1-9]\d*)*", str(written)):
        raise ValueError(f"{written!r} is not a shape, such as 64x128")
    return tuple(map(int, str(written).split("x")))


Product = Literal["matmul", "convolution"]


class Arrays(Protocol):
    """The modules `torch_arrays` and `mlx_arrays` each provide these."""

    package: Any

    def repeated_pool(
        self, numbers: Uniform | Integers, seed: int, times: int, dtype: str, device: Any
    ) -> Any: ...

    def take(self, array: Any, positions: Sequence[int], axis: int) -> Any: ...

    def to_torch(self, array: Any) -> Any:
        """Copy the array to a torch tensor on the CPU."""

    def uses_tf32(self, device: Any, product: Product) -> bool: ...

    def uses_host_memory(self, device: Any) -> bool: ...


def arrays_of(framework: str) -> Arrays:
    """Return a framework's functions for arrays, and import no other framework."""
    return cast(Arrays, importlib.import_module(f"{__package__}.{framework}_arrays"))


def make(arrays: Arrays, spec: Input, seed: int, floats: str, device: Any) -> Any:
    count = math.prod(spec.shape)
    # Indices are the same wherever they come, so that `picked_by` agrees with its input.
    seed = 0 if isinstance(spec.numbers, Integers) else seed + 1
    times = math.ceil(count / POOL_LENGTH)
    flat = arrays.repeated_pool(spec.numbers, seed, times, spec.dtype(floats), device)
    made = flat[:count].reshape(spec.shape)
    return made[make(arrays, spec.picked_by, seed, floats, device)] if spec.picked_by else made


def require_room(arrays: Arrays, device: Any, needed: int) -> None:
    """Raise MemoryError if the host lacks the room: Linux would kill, and a Mac would swap.

    A GPU with memory of its own raises by itself.
    """
    if arrays.uses_host_memory(device) and needed > (available := available_host_bytes()):
        raise MemoryError(
            f"the inputs and the output take {needed / 2**30:,.1f} GiB, "
            f"and {available / 2**30:,.1f} GiB is available"
        )
