"""Our tails of distributions, against scipy's."""

import itertools
import math

import pytest
from scipy import special

from ci_bench.judge.distributions import binomial_tail, f_tail, t_distance, t_tail

FREEDOMS = [0.5, 1, 1.37, 2, 3, 7.5, 30, 1000, 100_000]


def close_to(expected):
    return pytest.approx(float(expected), rel=1e-8, abs=1e-300)


@pytest.mark.parametrize("freedom", FREEDOMS)
def test_students_t(freedom):
    for distance in 0, 1e-3, 0.3, 1, 1.7, 2, 5, 30, 1e4, math.inf:
        assert t_tail(freedom, distance) == close_to(special.stdtr(freedom, -distance))
    for tail in 1e-12, 1e-7, 1e-3, 0.025, 0.2, 0.499, 0.9:
        assert t_distance(freedom, tail) == close_to(-special.stdtrit(freedom, tail))


def test_the_limits_of_students_t():
    assert t_distance(math.inf, 0.025) == pytest.approx(1.959964)
    assert [t_distance(3, tail) for tail in (0, 0.5, 1)] == [math.inf, 0, -math.inf]
    assert t_distance(1, 1e-200) > 1e150
    assert all(map(math.isnan, [t_distance(0, 0.1), t_distance(3, 2), t_tail(3, math.nan)]))


def test_the_f_distribution():
    for case in itertools.product([1, 2, 5, 40], [1, 3, 12, 500], [0, 0.01, 1, 2.5, 80, 1e9]):
        assert f_tail(*case) == close_to(special.fdtrc(*case))


def test_the_binomial_distribution():
    for tries, chance in itertools.product([1, 3, 10, 400], [0, 1e-4, 0.02, 0.5, 0.97, 1]):
        for at_least in {0, 1, tries // 3, tries // 2, tries, tries + 1}:
            expected = special.bdtrc(at_least - 1, tries, chance)
            assert binomial_tail(at_least, tries, chance) == close_to(expected)
