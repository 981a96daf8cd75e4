"""Seeded stand-ins for measuring: they give the real stopping rule the pairs that it asks for."""

import math

from ci_bench.judge.sequential import SequentialTest
from ci_bench.measure.plan import brief_after
from ci_bench.model.run import Case, Measurement, ProcessSamples

CASE = Case(id="bench_a.py::a", file="bench_a.py", benchmark="a")
ROUNDS = {"screening": (55, 55), "long": (75, 150), "brief": (5, 5)}


def normal(spread):
    return lambda chance: chance.gauss(0, spread)


def heavy_tailed(spread):
    """One process in ten has an unlucky layout."""
    return lambda chance: chance.gauss(0, spread * (6 if chance.random() < 0.1 else 1))


def measurement(processes, **fields):
    """`processes` holds each worker's seconds."""
    samples = [ProcessSamples(calls=1, seconds=one, pair=i) for i, one in enumerate(processes)]
    return Measurement(**{"case": CASE, "backend": "cpu", "processes": samples} | fields)


def settle(chance, ratio, bias, *, cases=20, stall=(0, 0), interruptions=0.0, set_ups=False):
    """`bias` draws a process's own log error. `stall` is base's and head's, in calls.

    With `set_ups`, the error is drawn for each set-up that the real plan asks for.
    """
    base, head = measurement([]), measurement([])
    while need := SequentialTest(base, head, 0.02, 0.02 / cases).need():
        rounds, pair = chance.randint(*ROUNDS[need]), len(head.processes)
        for side, level, stalled in zip((base, head), (1, ratio), stall, strict=True):
            count = brief_after(pair).set_ups if set_ups and need == "brief" else 1
            levels = [level * math.exp(bias(chance)) for _ in range(count)]
            seconds = [
                own * (1 + stalled * (call % 50 == 45) + 4 * (chance.random() < interruptions))
                for own in levels
                for call in range(rounds)
            ]
            samples = ProcessSamples(calls=1, seconds=seconds, pair=pair, set_ups=count)
            side.processes.append(samples)
    return SequentialTest(base, head, 0.02, 0.02 / cases)
