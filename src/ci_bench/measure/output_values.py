"""Comparing the numbers in one part of two outputs, a bounded piece at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ci_bench.results.output import OutputDifference
from ci_bench.worker.output_arrays import PIECE

TOLERANCES = {
    "float64": 1e-7,
    "complex128": 1e-7,
    "float32": 2e-4,
    "complex64": 2e-4,
    "float": 2e-4,  # One of Python's often comes out of a float32.
    "float16": 1e-2,
    "complex32": 1e-2,
    "bfloat16": 5e-2,
}
"""Shares of a value's size plus the typical size in its array: room for reordered sums."""
_FLOAT8_TOLERANCE = 0.25
_TF32_TOLERANCE = 2e-3
_FEW_VALUES = 16
"""So few may all have cancelled out, and tell nothing of the size of what was summed."""
_SMALLEST_SIZE = 0.01

Values = NDArray[Any]


@dataclass(frozen=True)
class Part:
    """An array, a number, a text or the length of a sequence, as a worker described it."""

    file: Path
    path: str
    optional: bool
    shape: list[int]
    dtype: str
    storage: str | None = None
    offset: int = 0
    count: int = 0
    digest: str = ""
    unwritten_non_finite: int = 0

    def pieces(self, count: int) -> Iterator[Values]:
        with self.file.open("rb") as values:
            values.seek(self.offset)
            for start in range(0, count, PIECE):
                yield np.fromfile(values, self.storage, min(PIECE, count - start))

    def element(self, index: int) -> str:
        if not self.shape:
            return self.path
        place = np.unravel_index(index % math.prod(self.shape), self.shape)
        return f"{self.path}[{', '.join(map(str, place))}]"


@dataclass(frozen=True)
class Tolerance:
    own: float | None = None
    """The benchmark's, in place of the dtype's."""
    tf32: bool = False
    """The device may round the inputs of a float32 product to ten bits."""
    share: float = 1.0

    def between(self, old: Part, new: Part, first: tuple[Values, Values]) -> float:
        if self.own is not None:
            return self.share * self.own
        dtypes = {old.dtype, new.dtype, _cast_from(np.concatenate(first))}
        usual = max(
            _FLOAT8_TOLERANCE if "float8" in one else TOLERANCES.get(one, 0) for one in dtypes
        )
        tf32 = self.tf32 and dtypes & {"float32", "float"}
        return self.share * max(usual, _TF32_TOLERANCE if tf32 else 0)


def compare_values(old: Part, new: Part, tolerance: Tolerance) -> Iterator[OutputDifference]:
    """The two have the same shape."""
    count = min(old.count, new.count)
    broken, changed = _Tally(), _Tally()
    share = size = None
    pieces = zip(old.pieces(count), new.pieces(count), strict=True)
    for start, (before, after) in zip(range(0, count, PIECE), pieces, strict=True):
        if np.array_equal(before, after):
            continue
        if share is None or size is None:
            share, size = tolerance.between(old, new, (before, after)), _typical_size(old)
        with np.errstate(all="ignore"):
            unequal = (before != after) & ~(np.isnan(before) & np.isnan(after))
            newly = unequal & (np.isnan(after) | (np.isinf(after) & np.isfinite(before)))
            gaps = np.abs(after.astype(np.float64) - before)
            within = np.isfinite(gaps) & (gaps <= share * (np.abs(before) + size)) & (share > 0)
        broken.add(newly, newly, start, before, after)
        changed.add(
            unequal & ~newly & ~within, np.nan_to_num(gaps, nan=math.inf), start, before, after
        )
    unwritten = max(new.unwritten_non_finite - old.unwritten_non_finite, 0)
    if broken.count or unwritten:
        example = f", as {new.element(broken.index)}: {broken.values}" if broken.count else ""
        counted = f"{broken.count + unwritten:,} of {max(count, math.prod(new.shape)):,}"
        message = f"{new.path} has a new NaN or infinity in {counted} values{example}"
        scalar = f"{new.path} has a new NaN or infinity: {broken.values}"
        yield OutputDifference(kind="non-finite", message=message if new.shape else scalar)
    if changed.count:
        message = f"largest difference {changed.largest:.3g}, at {new.element(changed.index)}: "
        counted = f"; {changed.count:,} of {count:,} values differ" if count > 1 else ""
        yield OutputDifference(
            kind="values", message=message + changed.values + counted, largest=changed.largest
        )


@dataclass
class _Tally:
    count: int = 0
    largest: float = -1.0
    index: int = 0
    values: str = ""

    def add(self, chosen: Values, sizes: Values, start: int, before: Values, after: Values) -> None:
        self.count += int(chosen.sum())
        at = int(np.where(chosen, sizes, -1).argmax())
        if chosen[at] and sizes[at] > self.largest:
            self.largest, self.index = float(sizes[at]), start + at
            self.values = " → ".join(_number(one[at].item()) for one in (before, after))


def _number(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.6g}"


def _typical_size(part: Part) -> float:
    """The mean magnitude, without the huge values that stand for minus infinity in a mask."""
    total, count = 0.0, 0
    for piece in part.pieces(part.count):
        sizes = np.abs(piece.astype(np.float64))
        usable = sizes[np.isfinite(sizes)]
        if usable.size and np.median(usable[:: max(usable.size // 1000, 1)]) < 1e4:
            usable = usable[usable < 1e8]
        total, count = total + float(usable.sum()), count + usable.size
    return max(total / max(count, 1), 1.0 if part.count < _FEW_VALUES else _SMALLEST_SIZE)


def _cast_from(values: Values) -> str:
    """The narrower dtype that these were computed in, as logits that were cast to float32."""
    if values.dtype.kind != "f" or values.size < 4 * _FEW_VALUES:
        return ""
    with np.errstate(all="ignore"):
        single = values.astype(np.float32)
        round_numbers = np.array_equal(values * 4, np.round(values * 4), equal_nan=True)
        if round_numbers or not np.array_equal(single, values, equal_nan=True):
            return ""
        bits = single.view(np.uint32)
    return (
        "float32" if (bits & 0x1FFF).any() else "float16" if (bits & 0xFFFF).any() else "bfloat16"
    )
