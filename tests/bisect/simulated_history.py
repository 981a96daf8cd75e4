"""A seeded stand-in for building and timing commits, which are named by their number."""

import functools
import math
import random

from ci_bench.bisect.model import MeasuredChange, gives_a_level, gives_verdicts
from ci_bench.bisect.search import Unusable, search
from ci_bench.judge.sequential import SequentialTest
from ci_bench.model.measures import WALL_TIME
from ci_bench.model.run import ProcessSamples
from tests.judge.simulated_pairs import measurement

THRESHOLD = 0.02


class SimulatedHistory:
    """`steps` holds the ratio of each commit that has an effect. The stopping rules are real.

    `wrong` replaces the true ratio in some comparisons, by their number; the first is 0.
    """

    def __init__(self, steps, *, commits=64, broken=(), noise=0.0, seed=0, wrong=None):
        self.line = [str(number) for number in range(commits + 1)]
        self.steps, self.broken, self.wrong = steps, set(broken), wrong or {}
        self.noise, self.chance = noise, random.Random(seed)
        self.comparisons = self.most_held = 0
        self.built, self._held = [], set()

    def bisect(self, hints=()):
        total = self.judge(self.line[0], self.line[-1])
        assert total.result.verdict == "slower"
        return search(self.line, self, total, THRESHOLD, hints)

    def estimate(self, before, after, margin):
        return self._compare(before, after, margin)

    def judge(self, before, after):
        return self._compare(before, after, None)

    def keep(self, commits):
        self._held &= set(commits)

    def _compare(self, before, after, margin):
        for commit in (before, after):
            if commit not in self._held:
                self.built.append(int(commit))
            if int(commit) in self.broken:
                raise Unusable(commit, "it does not build")
            self._held.add(commit)
        self.most_held = max(self.most_held, len(self._held))
        true = math.prod(size for at, size in self.steps.items() if int(before) < at <= int(after))
        ratio = self.wrong.get(self.comparisons, true)
        self.comparisons += 1
        if not self.noise:
            return _exact_reading(ratio, margin)
        return _reading(lambda: ratio * math.exp(self.chance.gauss(0, self.noise)), margin)


@functools.cache
def _exact_reading(ratio, margin):
    return _reading(lambda: ratio, margin)


def _reading(draw_pair, margin):
    """A level within `margin`, or without one a verdict."""
    base, head = measurement([]), measurement([])
    while True:
        for side, seconds in ((base, 1), (head, draw_pair())):
            pair = len(side.processes)
            side.processes.append(ProcessSamples(calls=1, seconds=[seconds], pair=pair))
        evidence = SequentialTest(base, head, THRESHOLD, 0.02)
        if (
            gives_a_level(evidence, WALL_TIME, margin)
            if margin
            else gives_verdicts(evidence, [WALL_TIME])
        ):
            return MeasuredChange.of(evidence.verdict())
