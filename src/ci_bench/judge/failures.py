"""Whether one side of a case fails more often than the other, beyond what chance allows."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Tally:
    """How a side has fared in fresh workers. The counts of a forecast need not be whole."""

    failures: float = 0
    passes: float = 0

    @property
    def tries(self) -> float:
        return self.failures + self.passes

    def extended(self, tries: float, *, rate: float) -> "Tally":
        """Add some tries, of which the share `rate` fails."""
        return Tally(self.failures + tries * rate, self.passes + tries * (1 - rate))


def evidence(worse: Tally, better: Tally) -> float:
    """Return the logarithm of the odds that `worse` always fails, or that `better` never does.

    They are odds against the best explanation in which both sides fail at one rate. Whatever that
    rate is, they ever reach 1/alpha with a chance of at most alpha (Ville's inequality). So the
    tries may be spread over the sides in any way, and may stop at any time.
    """
    always, never = not worse.passes, not better.failures
    likelihood = (
        always * never / 2 + never * _at_any_rate(worse) / 4 + always * _at_any_rate(better) / 4
    )
    if not likelihood:
        return -math.inf
    counts = worse.failures + better.failures, worse.passes + better.passes
    at_one_rate = sum(count * math.log(count / sum(counts)) for count in counts if count)
    return math.log(likelihood) - at_one_rate


def _at_any_rate(tally: Tally) -> float:
    """Return the chance of these very outcomes, averaged over all rates of failure."""
    orders = math.lgamma(tally.failures + 1) + math.lgamma(tally.passes + 1)
    return math.exp(orders - math.lgamma(tally.tries + 2))
