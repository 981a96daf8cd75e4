"""How far two numbers may lie apart: room for reordered sums, and no more."""

from dataclasses import dataclass

import numpy as np

from ci_bench.measure.outputs.parts import Part, Values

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
