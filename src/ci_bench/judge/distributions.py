"""The tails of Student's t, the F and the binomial distribution, which are all beta functions.

scipy has them too, and the tests compare with it. But it would be most of what a job installs.
"""

import functools
import math
from statistics import NormalDist

_MOST_TERMS = 10_000
_MOST_STEPS = 100
_PRECISION = 1e-15
# Newton's method doubles the correct digits with each step, so the next would change nothing.
_LAST_STEP = 1e-8
# Beyond this Student's t is normal to six digits, and the logarithms below would lose as many.
_NEARLY_NORMAL = 1e8
# Beyond this logarithm, the square of a number overflows.
_LARGEST_LOG = 350.0


def t_tail(freedom: float, distance: float) -> float:
    """Return the chance that Student's t exceeds `distance`, which is not negative."""
    if freedom > _NEARLY_NORMAL:
        return math.erfc(distance / math.sqrt(2)) / 2
    return _beta_share(freedom / 2, 0.5, freedom, distance * distance) / 2


@functools.lru_cache(maxsize=4096)
def t_distance(freedom: float, tail: float) -> float:
    """Return the value that Student's t exceeds with the chance `tail`."""
    if not (freedom > 0 and 0 <= tail <= 1):
        return math.nan
    if tail >= 0.5:
        return 0.0 if tail == 0.5 else -t_distance(freedom, 1 - tail)
    if tail == 0:
        return math.inf
    distance = -NormalDist().inv_cdf(tail)
    if freedom > _NEARLY_NORMAL:
        return distance
    # On logarithmic axes the tail is nearly straight, so Newton's method needs few steps.
    scale = -math.log(freedom) / 2 - _log_beta(freedom / 2, 0.5)
    for _ in range(_MOST_STEPS):
        log_tail = math.log(t_tail(freedom, distance))
        log_density = scale - (freedom + 1) / 2 * math.log1p(distance * distance / freedom)
        step = (log_tail - math.log(tail)) * math.exp(log_tail - log_density) / distance
        if math.log(distance) + step > _LARGEST_LOG:
            return math.inf
        distance *= math.exp(step)
        if abs(step) < _LAST_STEP:
            break
    return distance


def f_tail(freedom_above: float, freedom_below: float, ratio: float) -> float:
    """Return the chance that a ratio of two variances, with these freedoms, exceeds `ratio`."""
    return _beta_share(freedom_below / 2, freedom_above / 2, freedom_below, freedom_above * ratio)


def binomial_tail(at_least: int, tries: int, chance: float) -> float:
    """Return the chance of at least so many successes."""
    if not 0 < at_least <= tries:
        return float(at_least <= 0)
    return _beta_share(at_least, tries - at_least + 1, chance, 1 - chance)


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _beta_share(a: float, b: float, below: float, above: float) -> float:
    """Return the regularised incomplete beta function at x = below / (below + above).

    With x given as two parts, neither x nor 1 - x loses digits when it is tiny.
    """
    if below <= 0 or above == math.inf:
        return 0.0
    if above <= 0:
        return 1.0
    if below * (b + 1) > above * (a + 1):  # The fraction converges only on the near side.
        return 1 - _beta_share(b, a, above, below)
    x = below / (below + above)
    log_front = -a * math.log1p(above / below) - b * math.log1p(below / above) - _log_beta(a, b)
    # This is the continued fraction 1 + d1 / (1 + d2 / (1 + ...)), evaluated from its front.
    fraction, upper, lower = 1.0, 1.0, 0.0
    for index in range(1, _MOST_TERMS):
        half = index // 2
        factor = -(a + half) * (a + b + half) if index % 2 else half * (b - half)
        term = factor * x / ((a + index - 1) * (a + index))
        upper, lower = 1 + term / upper, 1 / (1 + term * lower)
        fraction *= upper * lower
        if not abs(upper * lower - 1) > _PRECISION:
            break
    return math.exp(log_front) / (a * fraction)
