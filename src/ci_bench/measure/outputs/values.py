"""Comparing the numbers in one part of two outputs, a bounded piece at a time."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ci_bench.measure.outputs.parts import Part, Values
from ci_bench.measure.outputs.tolerance import Tolerance
from ci_bench.model.output import OutputDifference
from ci_bench.worker.output_arrays import PIECE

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
