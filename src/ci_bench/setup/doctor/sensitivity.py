"""The smallest slowdown that `check` would catch, given real pairs of unchanged code."""

import bisect
import math
import random
from collections.abc import Sequence

from ci_bench.judge.rule import FALSE_ALARM_RATE, typical_log_ratio, usable_rounds
from ci_bench.judge.sequential import SequentialTest
from ci_bench.model.run import Measurement, ProcessSamples

CASES = 20
"""A suite's cases share the false alarm rate, so its size must be assumed."""
_REPLAYS = 30
_MISSES_ALLOWED = 3
_SLOWDOWNS = [round(0.001 * 1.1**step, 4) for step in range(73)]
"""From 0.1% to nearly 100%."""


def smallest_slowdown(base: Measurement, head: Measurement, threshold: float) -> float | None:
    """Called `slower` nine times in ten. None where no slowdown under 100% would be."""
    pairs = zip(base.processes, head.processes, strict=True)
    noise = [typical_log_ratio(usable_rounds(old.seconds, new.seconds)) for old, new in pairs]
    # The two sides are alike, so each pair could as well have fallen the other way.
    noise += [-one for one in noise]
    candidates = [one for one in _SLOWDOWNS if one > threshold]

    def is_caught_reliably(slowdown: float) -> bool:
        misses = 0
        for replay in range(_REPLAYS):
            misses += not _is_caught(head, noise, slowdown, threshold, random.Random(replay))
            if misses > _MISSES_ALLOWED:
                return False
        return True

    first = bisect.bisect_left(candidates, True, key=is_caught_reliably)
    return candidates[first] if first < len(candidates) else None


def _is_caught(
    case: Measurement, noise: Sequence[float], slowdown: float, threshold: float, rng: random.Random
) -> bool:
    """Draws pairs, with head slowed, for as long as the rule of `check` asks for more."""
    on_base: list[ProcessSamples] = []
    on_head: list[ProcessSamples] = []
    while True:
        base, head = (case.model_copy(update={"processes": one}) for one in (on_base, on_head))
        evidence = SequentialTest(base, head, threshold, FALSE_ALARM_RATE / CASES)
        if evidence.need() is None:
            return evidence.finding(None).verdict == "slower"
        ratio = (1 + slowdown) * math.exp(rng.choice(noise))
        on_base.append(ProcessSamples(calls=1, seconds=[1.0], pair=len(on_base)))
        on_head.append(ProcessSamples(calls=1, seconds=[ratio], pair=len(on_head)))
