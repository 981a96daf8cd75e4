"""The search for cuts and the running medians, against the libraries that first did them."""

import numpy as np
import pytest
from ruptures import KernelCPD
from scipy.ndimage import median_filter

from ci_bench.history.change_points.least_squares import best_stops
from ci_bench.history.change_points.noise import _medians


@pytest.mark.parametrize("length", [6, 7, 20, 120, 500])
def test_the_cuts_are_those_of_ruptures(length):
    random = np.random.default_rng(length)
    for _ in range(20):
        steps = random.normal(0, 6, length) * (random.random(length) < random.choice([0.02, 0.3]))
        series = np.cumsum(steps) + random.standard_t(3, length)
        expected = KernelCPD("linear", min_size=3).fit_predict(series, pen=10)
        assert best_stops(series, 3, 10) == expected


@pytest.mark.parametrize(
    ("length", "width", "ours", "theirs"),
    [(1, 9, "edge", "nearest"), (40, 5, "edge", "nearest"), (63, 61, "reflect", "mirror")],
)
def test_the_medians_are_those_of_scipy(length, width, ours, theirs):
    series = np.random.default_rng(0).random(length)
    assert (_medians(series, width, ours) == median_filter(series, width, mode=theirs)).all()
