"""Comparing what two workers returned, with room for reordered sums and no more."""

import filecmp
import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ci_bench.model.run import OutputCheck, OutputDifference
from ci_bench.worker.arrays import PIECE
from ci_bench.worker.protocol import Message

Values = NDArray[Any]


@dataclass(frozen=True)
class Part:
    """One part of an output: an array, a number, a text, None, or the length of a sequence."""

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
class Output:
    """What a call returned, as `worker.outputs` wrote it down."""

    file: Path
    description: Message
    working_dtypes: tuple[str, ...] = ()
    """The dtypes that the call computes in. It is empty until the worker has been asked."""

    @property
    def parts(self) -> list[Part]:
        return [Part(self.file, **one) for one in self.description["parts"]]

    @property
    def tf32(self) -> bool:
        """Whether its device may round the inputs of a float32 product to ten bits."""
        return bool(self.description.get("tf32"))

    def discard(self) -> None:
        self.file.unlink(missing_ok=True)


_SHARES = {
    **dict.fromkeys(("float64", "complex128", "float128"), 1e-7),
    # A Python float often comes out of a float32.
    **dict.fromkeys(("float32", "complex64", "float"), 2e-4),
    **dict.fromkeys(("float16", "complex32"), 1e-2),
    "bfloat16": 5e-2,
}
_FLOAT8_SHARE = 0.25
_TF32_SHARE = 2e-3
_FEW_VALUES = 16
_OUTLIER = 4


@dataclass(frozen=True)
class Allowance:
    """A value may move by `share` of its own size, plus `amount`."""

    share: float
    amount: float
    outlier: float = 1
    """A few values may move by this many times the allowance."""
    may_vanish: bool = True
    """Whether all the values may become zero, provided that each stays within the allowance."""


@dataclass(frozen=True)
class Tolerance:
    own: float | None = None
    """The benchmark's own tolerance, which replaces that of the dtype."""
    tf32: bool = False
    """The device may round the inputs of a float32 product to ten bits."""
    working_dtypes: tuple[str, ...] = ()
    """The dtypes that base computes in. A float32 loss is no more precise than bfloat16 logits."""
    scale: float = 1.0

    def allowance(self, old: Part, new: Part) -> Allowance:
        size, has_both_signs = _typical_size(old)
        share = self._share_of({old.dtype, new.dtype}) if self.own is None else self.own
        if self.own is not None or not share:
            return Allowance(self.scale * share, self.scale * share * size)
        if old.count < _FEW_VALUES:
            # So few may be sums that cancelled out, and tell nothing of the size of their terms.
            share = max(share, 5 * min(share, _SHARES["float32"]))
            return Allowance(self.scale * share, self.scale * (share * size + min(share, 0.01)))
        rounding = 0.01 * share if has_both_signs else 0.005 * min(share, _SHARES["float32"])
        amount = self.scale * max(share * size, rounding)
        return Allowance(self.scale * share, amount, _OUTLIER, may_vanish=False)

    def _share_of(self, dtypes: set[str]) -> float:
        if not any(map(_dtype_share, dtypes)):
            return 0
        share = max(map(_dtype_share, dtypes.union(self.working_dtypes)))
        return max(share, _TF32_SHARE) if self.tf32 and share >= _SHARES["float32"] else share


def _dtype_share(dtype: str) -> float:
    return _FLOAT8_SHARE if "float8" in dtype.lower() else _SHARES.get(dtype, 0)


def _typical_size(part: Part) -> tuple[float, bool]:
    """Return the mean magnitude, and whether there are values of both signs."""
    total, count, low, high = 0.0, 0, 0.0, 0.0
    for piece in part.pieces(part.count):
        usable = _without_masks(piece[np.isfinite(piece)].astype(np.float64))
        total, count = total + float(np.abs(usable).sum()), count + usable.size
        low, high = usable.min(initial=low), usable.max(initial=high)
    return total / max(count, 1), bool(low < 0 < high)


def _without_masks(values: Values) -> Values:
    """Drop huge negative values among ordinary ones: they stand for minus infinity."""
    sample = np.abs(values[:: max(values.size // 1000, 1)])
    return values[values > -1e4] if sample.size and np.quantile(sample, 0.1) < 100 else values


_SHARE_OF_OUTLIERS = 0.1


@dataclass
class _ChosenValues:
    """Counts the values that differ in some way, and remembers the largest difference."""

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


def compare_values(old: Part, new: Part, tolerance: Tolerance) -> Iterator[OutputDifference]:
    """Yield the differences between the numbers of two parts of the same shape."""
    count = min(old.count, new.count)
    allowance = functools.cache(lambda: tolerance.allowance(old, new))
    broken, moved, beyond = _ChosenValues(), _ChosenValues(), _ChosenValues()
    has_outlier = has_non_zero = False
    pieces = zip(old.pieces(count), new.pieces(count), strict=True)
    for start, (before, after) in zip(range(0, count, PIECE), pieces, strict=True):
        has_non_zero |= bool(after.any())
        if np.array_equal(before, after):
            continue
        with np.errstate(all="ignore"):
            unequal = (before != after) & ~(np.isnan(before) & np.isnan(after))
            newly = unequal & (np.isnan(after) | (np.isinf(after) & np.isfinite(before)))
            unequal &= ~newly
            gaps = np.abs(after.astype(np.float64) - before)
            gaps[np.isnan(gaps)] = math.inf
            # With no allowance this may be NaN, which the tests below count as exceeded.
            excess = gaps / (allowance().share * np.abs(before) + allowance().amount)
        broken.add(newly, newly, start, before, after)
        moved.add(unequal, gaps, start, before, after)
        beyond.add(unequal & ~(excess <= 1), gaps, start, before, after)
        has_outlier |= bool((unequal & ~(excess <= allowance().outlier)).any())
    if non_finite := _non_finite(broken, old, new):
        yield non_finite
    if has_outlier or beyond.count > _SHARE_OF_OUTLIERS * count:
        yield _other_values(beyond, new, count)
    elif moved.count > count / 2 and not (has_non_zero or allowance().may_vanish):
        yield _other_values(moved, new, count)


def _non_finite(broken: _ChosenValues, old: Part, new: Part) -> OutputDifference | None:
    count = broken.count + max(new.unwritten_non_finite - old.unwritten_non_finite, 0)
    if not count:
        return None
    example = f", as {new.element(broken.index)}: {broken.values}" if broken.count else ""
    where = f" in {count:,} of {math.prod(new.shape):,} values{example}"
    message = f"{new.path} has a new NaN or infinity{where if new.shape else f': {broken.values}'}"
    return OutputDifference(kind="non-finite", message=message)


def _other_values(found: _ChosenValues, new: Part, count: int) -> OutputDifference:
    message = f"largest difference {found.largest:.3g}, at {new.element(found.index)}: "
    counted = f"; {found.count:,} of {count:,} values differ" if count > 1 else ""
    return OutputDifference(
        kind="values", message=message + found.values + counted, largest=found.largest
    )


def _number(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.6g}"


def compare_outputs(old: Output, new: Output, tolerance: Tolerance) -> OutputCheck:
    """Match the parts of two outputs, and find the worst difference of each kind."""
    whole = old.description["whole"] and new.description["whole"]
    if old.description == new.description and filecmp.cmp(old.file, new.file, shallow=False):
        return OutputCheck(whole=whole)
    worst: dict[str, OutputDifference] = {}
    for one in _differences(old.parts, new.parts, tolerance, whole):
        if one.kind not in worst or (one.largest or 0) > (worst[one.kind].largest or 0):
            worst[one.kind] = one
    return OutputCheck(differences=list(worst.values()), whole=whole)


def _differences(
    old: list[Part], new: list[Part], tolerance: Tolerance, whole: bool
) -> Iterator[OutputDifference]:
    none_paths = tuple(one.path for one in new if one.dtype == "None")
    for before, after in _matched_parts(_joined_like(old, new), _joined_like(new, old)):
        if before.dtype == "None":
            continue
        if after is None or after.dtype == "None":
            if now_none := next((one for one in none_paths if _is_within(before.path, one)), None):
                # An attribute that nobody reads may well be left unfilled.
                is_field = before.optional and now_none != "result"
                message = f"{now_none} is now None"
                yield OutputDifference(kind="values" if is_field else "shape", message=message)
            elif whole and not before.optional:
                yield OutputDifference(kind="shape", message=f"{before.path} is no longer returned")
        elif before.shape != after.shape:
            message = f"{before.path} has shape {tuple(after.shape)}, not {tuple(before.shape)}"
            yield OutputDifference(kind="shape", message=message)
        elif (
            before.storage
            and after.storage
            and ("complex" in before.dtype) == ("complex" in after.dtype)
        ):
            yield from compare_values(before, after, tolerance)
        elif before.storage and after.storage:
            message = f"{before.path} is {after.dtype}, not {before.dtype}"
            yield OutputDifference(kind="values", message=message)
        elif before.digest != after.digest:
            yield OutputDifference(kind="values", message=f"{before.path} differs")


def _matched_parts(old: list[Part], new: list[Part]) -> list[tuple[Part, Part | None]]:
    by_path = {one.path: one for one in new}
    old_data, new_data = (
        [one for one in side if one.dtype not in ("sequence", "None")] for side in (old, new)
    )
    same_shapes = [one.shape for one in old_data] == [one.shape for one in new_data]
    if old_data and same_shapes and not any(one.path in by_path for one in old_data):
        # The same things in another container, as when a tuple becomes a dataclass.
        return list(zip(old_data, new_data, strict=True))
    return [(one, by_path.get(one.path)) for one in old]


def _joined_like(parts: list[Part], others: list[Part]) -> list[Part]:
    """Join nested lists into one array where the other side has an array of as many numbers."""
    arrays = {one.path: one for one in others if one.storage and one.shape}
    for outer in [one for one in parts if one.dtype == "sequence" and one.path in arrays]:
        inner = [one for one in parts if one.storage and _is_within(one.path, outer.path)]
        count, shape = sum(one.count for one in inner), arrays[outer.path].shape
        if outer.shape != shape[:1] or count != math.prod(shape) or not inner:
            continue
        parts = [one for one in parts if not _is_within(one.path, outer.path)]
        if len({one.storage for one in inner}) == 1:  # Then their numbers lie in a row in the file.
            parts.append(replace(inner[0], path=outer.path, shape=shape, count=count))
        else:
            parts.append(replace(outer, shape=shape))
    return parts


def _is_within(path: str, parent: str) -> bool:
    return path == parent or path.startswith((f"{parent}[", f"{parent}."))
