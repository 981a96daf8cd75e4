import numpy as np
import pytest

from benchmarks.change_points import NOISES, f1
from ci_bench.history.change_points.shifts import find_shifts, fit_ramp
from tests.history.series import noisy


def shifts(values):
    return find_shifts(np.array(values, float), 0.02)[1]


def steps(values):
    return [None if one.is_drift else one.index for one in shifts(values)]


def test_a_step_has_its_place_its_size_and_a_band_on_each_side():
    values = noisy((1, 200), (1.15, 200))
    plateaus, [step] = find_shifts(values, 0.02)
    assert (step.last_before, step.index, step.first_after) == (199, 200, 200)
    assert step.after / step.before == pytest.approx(1.15, abs=0.005)
    for one in plateaus:
        own = values[one.start : one.stop]
        assert 0.9 < np.mean((one.low < own) & (own < one.high)) < 0.99


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([(1, 30), (3, 1), (1, 30)], []),
        ([(1, 30), (3, 4), (1, 30)], []),
        ([(1, 30), (0.3, 4), (1, 30)], []),
        ([(1, 30), (1.3, 6), (1, 30)], [30, 36]),
        ([(1, 5), (1.3, 5)] * 3, [5, 10, 15, 20, 25]),
        ([(1, 30), (3, 4), (1.3, 30)], [30]),
        ([(1, 30), (3, 2)], []),
        ([(3, 2), (1, 30)], []),
        ([(1, 30), (3, 3), (1, 1)], []),
        ([(1, 30), (1.3, 3)], [30]),
        ([(1, 4), (1.3, 4)], [4]),
        ([(1, 30), (9, 1), (1, 1), (1.3, 30)], [32]),
        ([(1, 20), (1.2, 20), (1.5, 20), (1.8, 20)], [20, 40, 60]),
        ([(1, 499), (1.2, 501), (1, 500)], [499, 1000]),
    ],
)
def test_only_what_lasts_is_a_step(levels, expected):
    assert steps(noisy(*levels)) == expected


@pytest.mark.parametrize("length", range(1, 12))
def test_short_and_constant_series_have_one_level(length):
    for values in (noisy((1, length)), np.ones(length), np.zeros(length)):
        plateaus, found = find_shifts(values, 0.02)
        assert ([(one.start, one.stop) for one in plateaus], found) == ([(0, length)], [])


def test_a_step_under_the_threshold_is_a_level_and_no_change():
    plateaus, found = find_shifts(noisy((1, 50), (1.01, 50), noise=0.001), 0.02)
    assert (len(plateaus), found) == (2, [])


def test_noise_widens_the_range_of_a_step():
    found = [shifts(noisy((1, 100), (1.05, 100), noise=0.03, seed=seed)) for seed in range(10)]
    ranges = [(one.last_before, one.first_after) for [one] in found]
    assert sum(last < 100 <= first for last, first in ranges) >= 9
    assert sum(first - last > 1 for last, first in ranges) >= 8


@pytest.mark.parametrize(("length", "noise"), [(100, 0.01), (100, 0), (3000, 0.02)])
def test_a_slope_is_one_drift(length, noise):
    slope = np.concatenate([np.ones(length), np.geomspace(1, 1.2, length), np.full(length, 1.2)])
    [drift] = shifts(slope * noisy((1, 3 * length), noise=noise))
    assert drift.is_drift
    assert drift.after / drift.before == pytest.approx(1.2, abs=0.01)
    assert (drift.last_before, drift.index) == pytest.approx((length, 2 * length), abs=length / 8)


@pytest.mark.parametrize("length", [20, 45, 60, 150, 700])
def test_a_slope_with_no_noise_and_no_flat_end_is_one_drift(length):
    [drift] = shifts(np.geomspace(1, 1.7, length))
    assert (drift.is_drift, drift.after / drift.before) == (True, pytest.approx(1.7, abs=0.05))


def test_small_steps_add_up_to_a_drift():
    [drift] = shifts(noisy(*((1.01**n, 20) for n in range(6)), noise=0.001))
    assert drift.is_drift
    assert drift.after / drift.before == pytest.approx(1.05, abs=0.01)


def test_a_step_stands_out_of_a_drift():
    found = shifts(np.geomspace(1, 1.3, 300) * noisy((1, 150), (1.3, 150)))
    assert [one.index for one in found if not one.is_drift] == [150]
    assert any(one.is_drift for one in found)


def test_a_count_may_leave_zero():
    [step] = shifts([0] * 10 + [3] * 10)
    assert (step.index, step.before, step.after) == (10, 0, pytest.approx(3))


def test_extreme_values_do_not_overflow():
    assert steps([1e-300] * 10 + [1e300] * 10) == steps([-1e300] * 10 + [1e300] * 10) == [10]


@pytest.mark.parametrize("kind", [kind for kind in NOISES if "0.8" not in kind])
def test_flat_noise_hardly_ever_raises_an_alarm(kind):
    random = np.random.default_rng(1)
    assert sum(bool(shifts(np.exp(0.03 * NOISES[kind](random, 200)))) for _ in range(25)) <= 1


def test_a_ramp_is_fitted_exactly():
    ramp = fit_ramp(np.interp(np.arange(60), [12, 40], [2, 5]), shortest=10)
    assert (ramp.start, ramp.end) == (12, 40)
    assert (ramp.before, ramp.after, ramp.squared_error) == pytest.approx((2, 5, 0), abs=1e-9)


def test_f1_counts_a_found_point_once_and_averages_recall():
    assert f1([{10, 12}, {50}], {11, 90}) == pytest.approx(2 * 0.5 * 0.25 / 0.75)
