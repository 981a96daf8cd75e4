"""Evening out set-ups that take turns, as the machines behind one hosted runner label do."""

from collections import Counter, defaultdict
from statistics import median

import numpy as np
from numpy.typing import NDArray

from ci_bench.history.change_points.noise import Floats

_FEWEST_SWITCHES = 6


def evened_out(values: Floats, setups: NDArray[np.int32]) -> Floats:
    """As the commonest of those set-ups would have measured them. Other values stay as they are."""
    if values.min() <= 0:
        return values
    ratios: dict[int, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for at in np.flatnonzero(setups[1:] != setups[:-1]):
        old, new = int(setups[at]), int(setups[at + 1])
        ratios[old][new].append(values[at + 1] / values[at])
        ratios[new][old].append(values[at] / values[at + 1])
    factors: dict[int, float] = {}
    labels = setups.tolist()
    for commonest, _ in Counter(labels).most_common():
        if commonest in factors:
            continue
        factors[commonest], reached = 1.0, [commonest]
        for setup in reached:
            for other, seen in ratios[setup].items():
                if other not in factors and len(seen) >= _FEWEST_SWITCHES:
                    factors[other] = factors[setup] * median(seen)
                    reached.append(other)
    return values / np.array([factors[setup] for setup in labels], np.float64)
