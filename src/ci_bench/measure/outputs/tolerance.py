"""Comparing the numbers in one part of two outputs, with room for reordered sums and no more."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ci_bench.measure.outputs.parts import Part, Values
from ci_bench.model.run import OutputDifference
from ci_bench.worker.output_arrays import PIECE

_SHARES = {
    **dict.fromkeys(("float64", "complex128", "float128"), 1e-7),
    # One of Python's often comes out of a float32.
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
    """A few values may move by this many times as much."""
    may_vanish: bool = True
    """Whether all of them may become zero, if that is within the rest."""


@dataclass(frozen=True)
class Tolerance:
    own: float | None = None
    """The benchmark's, in place of the dtype's."""
    tf32: bool = False
    """The device may round the inputs of a float32 product to ten bits."""
    working_dtypes: tuple[str, ...] = ()
    """Base's. A float32 loss is no more precise than the bfloat16 logits behind it."""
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
    """The mean magnitude, and whether there are values of both signs."""
    total, count, low, high = 0.0, 0, 0.0, 0.0
    for piece in part.pieces(part.count):
        usable = _without_masks(piece[np.isfinite(piece)].astype(np.float64))
        total, count = total + float(np.abs(usable).sum()), count + usable.size
        low, high = usable.min(initial=low), usable.max(initial=high)
    return total / max(count, 1), bool(low < 0 < high)


def _without_masks(values: Values) -> Values:
    """Huge values beside ordinary ones stand for minus infinity."""
    sample = np.abs(values[:: max(values.size // 1000, 1)])
    return values[values > -1e4] if sample.size and np.quantile(sample, 0.1) < 100 else values


_SHARE_OF_OUTLIERS = 0.1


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


def compare_values(old: Part, new: Part, tolerance: Tolerance) -> Iterator[OutputDifference]:
    """The two have the same shape."""
    count = min(old.count, new.count)
    allowance = functools.cache(lambda: tolerance.allowance(old, new))
    broken, moved, beyond = _Tally(), _Tally(), _Tally()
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
            # Not a number, and so exceeded, where nothing is allowed.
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


def _non_finite(broken: _Tally, old: Part, new: Part) -> OutputDifference | None:
    count = broken.count + max(new.unwritten_non_finite - old.unwritten_non_finite, 0)
    if not count:
        return None
    example = f", as {new.element(broken.index)}: {broken.values}" if broken.count else ""
    where = f" in {count:,} of {math.prod(new.shape):,} values{example}"
    message = f"{new.path} has a new NaN or infinity{where if new.shape else f': {broken.values}'}"
    return OutputDifference(kind="non-finite", message=message)


def _other_values(found: _Tally, new: Part, count: int) -> OutputDifference:
    message = f"largest difference {found.largest:.3g}, at {new.element(found.index)}: "
    counted = f"; {found.count:,} of {count:,} values differ" if count > 1 else ""
    return OutputDifference(
        kind="values", message=message + found.values + counted, largest=found.largest
    )


def _number(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.6g}"
