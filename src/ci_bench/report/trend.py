"""A case's recent times as one line of text, since a comment can hold no image without a host."""

import math
from collections.abc import Sequence

_BARS = "▁▂▃▄▅▆▇█"
_FEWEST_RUNS = 3


def trend(past: Sequence[float], ratio: float | None) -> str:
    """Stored runs, oldest first, and then this change.

    Head is drawn at its ratio to the newest runs, since the machine's speed differs by the day.
    """
    usable = [value for value in past if 0 < value < math.inf]
    if len(usable) < _FEWEST_RUNS or ratio is None or not 0 < ratio < math.inf:
        return ""
    logs = [math.log(value) for value in usable]
    logs.append(sorted(logs[-3:])[1] + math.log(ratio))
    low, span = min(logs), max(logs) - min(logs)
    bars = [_BARS[round((len(_BARS) - 1) * (one - low) / span) if span else 0] for one in logs]
    return f"{''.join(bars[:-1])} → {bars[-1]}"
