"""An estimated ratio and its uncertainty."""

import math
from dataclasses import dataclass

_LARGEST_LOG = 50.0


@dataclass(frozen=True)
class Estimate:
    """The logarithm of a ratio, with a standard error that follows Student's t."""

    log_ratio: float
    standard_error: float
    degrees_of_freedom: float

    @property
    def ratio(self) -> float:
        return _bounded_exp(self.log_ratio)

    def interval(self, miss_rate: float = 0.05) -> tuple[float, float]:
        """The ratio lies outside it, on either side, with probability `miss_rate`."""
        from scipy.special import stdtrit  # Half a second, which most commands never need.

        margin = -float(stdtrit(self.degrees_of_freedom, miss_rate / 2)) * self.standard_error
        return _bounded_exp(self.log_ratio - margin), _bounded_exp(self.log_ratio + margin)

    def inverted(self) -> "Estimate":
        return Estimate(-self.log_ratio, self.standard_error, self.degrees_of_freedom)


def _bounded_exp(logarithm: float) -> float:
    # A corrected interval on one degree of freedom can overflow a float.
    return math.exp(max(-_LARGEST_LOG, min(_LARGEST_LOG, logarithm)))
