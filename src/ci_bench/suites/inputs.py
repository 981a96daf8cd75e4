"""Inputs that are the same in every framework, whichever of them is installed.

Each repeats a pool of seeded numbers, so a gigabyte costs a copy and not a billion draws.
"""

import enum
import functools
import math
import random
import re
from dataclasses import dataclass

Shape = tuple[int, ...]

POOL_LENGTH = 65_521
"""A prime, so that no axis meets the same number again before the pool is used up."""
BYTES = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8, "int64": 8}


class Dtype(enum.Enum):
    """An enum, so that `--param dtype=...` accepts these and no others."""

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
    """Indices. The input is then these rows of an array of `shape`."""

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
