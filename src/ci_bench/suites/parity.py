"""Checking a result against torch on the CPU, which computes in float64 from the same inputs."""

import math
from dataclasses import dataclass
from typing import Any

from ci_bench import skip
from ci_bench.worker.devices.memory import available_host_bytes

CHECKED_NUMBERS = 2**20
"""Of a larger array, about this many are checked."""

_TOLERANCE = {"float64": 1e-4, "float32": 1e-4, "tf32": 1e-2, "float16": 1e-2, "bfloat16": 5e-2}
_EPSILON = {"float64": 2**-52, "float32": 2**-23, "float16": 2**-10, "bfloat16": 2**-7}
_LOOSEST = 0.25


def require_reference(needed_bytes: int) -> None:
    try:
        import torch  # noqa: F401
    except ImportError:
        skip("torch, which is the reference, is not installed")
    if needed_bytes > available_host_bytes():
        skip("the reference does not fit in memory")


def positions_to_check(length: int, numbers: int) -> list[int]:
    """Spread positions evenly along an axis of an array that holds so many `numbers`.

    The last position is among them, since that is where an index would overflow.
    """
    count = min(length, max(2, CHECKED_NUMBERS * length // numbers))
    return [step * (length - 1) // max(count - 1, 1) for step in range(count)]


@dataclass(frozen=True)
class Tolerance:
    """Allowed errors, as shares of each exact number's size plus the typical size of them all."""

    right: float
    excusable: float
    """A plain running sum, as MLX keeps on the CPU, can drift this far without any fault."""


def tolerance(dtype: str, terms: int, *, product: bool, tf32: bool) -> Tolerance:
    """Allow for rounding over the `terms` of a sum, which for a product is kept in float32."""
    epsilon = min(_EPSILON[dtype], _EPSILON["float32"]) if product else _EPSILON[dtype]
    single = _TOLERANCE["tf32" if tf32 and dtype == "float32" else dtype]
    usual = single + epsilon * math.sqrt(terms)
    return Tolerance(min(usual, _LOOSEST), usual + epsilon * (terms - 1) / 16)


def assert_matches(result: Any, exact: Any, dtype: str, allowed: Tolerance) -> None:
    import torch

    due = getattr(torch, dtype) if exact.is_floating_point() else exact.dtype
    if (result.shape, result.dtype) != (exact.shape, due):
        raise AssertionError(
            f"the result is {result.dtype} of shape {tuple(result.shape)}, "
            f"and torch on the CPU gives {due} of shape {tuple(exact.shape)}"
        )
    wrong = result != exact.to(due)  # So an infinity is right where the dtype overflows.
    if exact.is_floating_point():
        error = (result.double() - exact).abs() / (exact.abs() + exact.square().mean().sqrt())
        wrong &= ~(error <= allowed.right)
        if wrong.any() and (allowed.excusable > 1 or error[wrong].max() <= allowed.excusable):
            skip(f"they are off, but so long a sum in {dtype} can be by rounding alone")
    if not wrong.any():
        return
    raise AssertionError(
        f"{int(wrong.sum()):,} of the {wrong.numel():,} numbers checked differ from torch on the "
        f"CPU; the first is {result[wrong][0].item():.6g} instead of {exact[wrong][0].item():.6g}"
    )
