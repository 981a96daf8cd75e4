import math

import numpy as np
import pytest

from ci_bench.judge.noise_band import assumed_band, common_shift, largest_spike, measured_band


def noisy(seed, runs, noise=0.02):
    return np.exp(np.random.default_rng(seed).normal(0, noise, runs)).tolist()


@pytest.mark.parametrize("runs", [5, 10, 40])
def test_intervals_hold_the_true_ratio(runs):
    held = 0
    for seed in range(1000):
        head, *past = noisy(seed, runs + 1)
        low, high = measured_band(past).against_level(head).interval()
        held += low < 1 < high
    assert 930 <= held <= 980


def test_a_step_or_a_spike_leaves_the_noise_much_as_it_was():
    past = noisy(0, 40)
    stepped = [value * (2 if at < 20 else 1) for at, value in enumerate(past)]
    spiked = [value * (2 if at == 20 else 1) for at, value in enumerate(past)]
    for changed in (stepped, spiked):
        assert measured_band(changed).noise < 1.5 * measured_band(past).noise


def test_identical_values_still_have_a_band():
    for band in (measured_band([1.0] * 10), assumed_band([1.0], [[1.0, 1.0]], 0)):
        low, high = band.against_level(1.0).interval()
        assert low < 0.995 < 1.005 < high


def test_workers_that_disagree_widen_the_assumed_band():
    steady = assumed_band([1.0], [[1.0, 1.0, 1.0]] * 2, 0.05)
    scattered = assumed_band([1.0], [[0.7, 1.0, 1.4]] * 2, 0.05)
    assert steady.noise == pytest.approx(math.log(1.05))
    assert scattered.noise > 3 * steady.noise


def test_other_cases_widen_a_band_and_never_narrow_it():
    band = measured_band(noisy(0, 6))
    assert band.moderated(0.2).noise > 3 * band.noise
    assert band.moderated(0.001).noise == band.noise


def test_a_spike_has_a_direction_and_a_step_is_none():
    assert largest_spike([1, 1, 2, 1, 1], upward=True) == pytest.approx(math.log(2))
    assert largest_spike([1, 1, 1, 2, 1, 1, 1], upward=False) == 0
    assert largest_spike([1, 1, 1, 2, 2, 2], upward=True) == 0


@pytest.mark.parametrize(
    ("moves", "shift"),
    [
        ([0.2] * 8, 0.2),
        ([-0.2] * 8, -0.2),
        ([0.2] * 4, 0),
        ([0.2] * 5 + [0] * 3, 0),
        ([2.0] * 8, math.log(1.5)),
    ],
)
def test_common_shift_needs_many_benchmarks_and_nearly_all_of_them(moves, shift):
    assert common_shift(moves) == pytest.approx(shift)
