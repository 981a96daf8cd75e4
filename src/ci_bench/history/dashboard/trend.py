"""The small pictures in lists: heights from 0 to 100, with None where there is no value."""

import numpy as np
from numpy.typing import NDArray

from ci_bench.history.timeline import Change, Timeline

_POINTS = 40
_AROUND_CHANGE = 15
# Of the largest value. Stretched to the full height, a steady case would look wild.
_LEAST_SPAN = 0.2


def recent_trend(timeline: Timeline) -> dict[str, object]:
    return {"heights": _heights(timeline.values[-_POINTS:]), "mark": None}


def trend_around(change: Change) -> dict[str, object]:
    """`mark` is the first height at the new level."""
    values = change.timeline.values
    first = max(0, change.last_before - _AROUND_CHANGE)
    last = min(len(values) - 1, change.first_after + _AROUND_CHANGE)
    picked = np.linspace(first, last, min(_POINTS, last - first + 1)).round().astype(int)
    mark = int(np.searchsorted(picked, change.index)) if change.kind == "step" else None
    return {"heights": _heights(values[picked]), "mark": mark}


def _heights(values: NDArray[np.float64]) -> list[int | None]:
    finite = values[np.isfinite(values)]
    if not finite.size:
        return []
    low, high = finite.min(), finite.max()
    span = max(high - low, _LEAST_SPAN * np.abs(finite).max()) or 1.0
    heights = 50 + 100 * (values - (low + high) / 2) / span
    return [round(height) if np.isfinite(height) else None for height in heights.tolist()]
