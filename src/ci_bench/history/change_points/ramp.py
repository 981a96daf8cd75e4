"""Fitting a ramp: flat, then a straight slope, then flat."""

from dataclasses import dataclass

import numpy as np

from ci_bench.history.change_points.noise import Floats

_ENDS_TRIED = 100


@dataclass(frozen=True)
class Ramp:
    start: int
    """The last point at `before`."""
    end: int
    """The first point at `after`."""
    before: float
    after: float
    squared_error: float


def fit_ramp(values: Floats, shortest: int) -> Ramp:
    """By least squares. The slope spans at least `shortest` points, or all that there are."""
    count, centred = len(values), values - values.mean()
    tried = np.unique(np.linspace(0, count - 1, _ENDS_TRIED).round().astype(int))
    firsts, seconds = np.nonzero(tried[None, :] - tried[:, None] >= min(shortest, count - 1))
    starts, ends = tried[firsts], tried[seconds]
    # Regress on a shape that rises from 0 to 1. Running sums give every fit at once.
    span, rest = ends - starts, count - 1 - ends
    sums, moments = np.cumsum(centred), np.cumsum(centred * np.arange(count))
    on_slope = (moments[ends] - moments[starts] - starts * (sums[ends] - sums[starts])) / span
    covariance = on_slope - sums[ends]
    total = (span + 1) / 2 + rest
    variance = (span + 1) * (2 * span + 1) / (6 * span) + rest - total**2 / count
    explained = covariance**2 / variance
    best = explained.argmax()
    rise = float(covariance[best] / variance[best])
    before = float(values.mean() - rise * total[best] / count)
    error = float(centred @ centred - explained[best])
    return Ramp(int(starts[best]), int(ends[best]), before, before + rise, error)
