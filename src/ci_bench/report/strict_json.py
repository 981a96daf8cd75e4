"""JSON that any parser reads, so with no NaN or Infinity."""

import json
import math
from typing import Any


def spelled_out(value: object) -> Any:
    """A norm's `p=inf` is a real parameter. It becomes a string, as in result files."""
    return json.loads(json.dumps(value), parse_constant=str)


def finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


def finite_range(ends: tuple[float, float] | None) -> tuple[float, float] | None:
    return ends if ends and all(map(math.isfinite, ends)) else None
