"""The cuts that fit a series best with constant levels, when each cut has a price.

The search is PELT, by Killick, Fearnhead and Eckley (2012). The tests compare it with that of
ruptures, which has no wheel for every Python that the Action runs on.
"""

import numpy as np

from ci_bench.history.change_points.noise import Floats


def best_stops(series: Floats, shortest: int, penalty: float) -> list[int]:
    """Return where each level stops. The last stop is the length of the series."""
    count = len(series)
    sums = np.append(0.0, np.cumsum(series))
    positions = np.arange(count + 1.0)
    # The cost of the best fit up to each point. The series' own squares are the same for every
    # fit, so they are left out.
    best = np.append(0.0, np.full(count, np.inf))
    last_start = [0] * (count + 1)
    earliest = 0
    for stop in range(shortest, count + 1):
        starts = slice(earliest, stop - shortest + 1)
        costs = best[starts] - (sums[stop] - sums[starts]) ** 2 / (stop - positions[starts])
        cheapest = int(costs.argmin())
        best[stop], last_start[stop] = costs[cheapest] + penalty, earliest + cheapest
        # A start that is a whole penalty behind will not catch up.
        earliest += int((costs < best[stop]).argmax())
    stops = [count]
    while start := last_start[stops[-1]]:
        stops.append(start)
    return stops[::-1]
