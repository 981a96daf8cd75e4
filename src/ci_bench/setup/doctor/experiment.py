"""The throwaway project that `doctor` times, and the smallest slowdown that would be caught."""

import bisect
import math
import random
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from ci_bench.git.command import git
from ci_bench.judge.rule import FALSE_ALARM_RATE, typical_log_ratio, usable_rounds
from ci_bench.judge.sequential import SequentialTest
from ci_bench.model.measures import WALL_TIME, Measure
from ci_bench.model.run import Measurement, ProcessSamples
from ci_bench.worker.known_work import PIECES, Trial

BENCHMARK_FILE = "benchmarks/bench_doctor.py"
_BENCHMARKS = """\
from pathlib import Path

from change import ADDED_PIECES
from ci_bench import benchmark
from ci_bench.worker.frameworks.registry import FRAMEWORKS
from ci_bench.worker.known_work import known_call


def declare(framework):
    @benchmark(framework=framework, name=framework, params={{"trial": {trials}}})
    def work(device, trial):
        return known_call(FRAMEWORKS[framework], device, trial, ADDED_PIECES, Path({sizes}))


for framework in {frameworks}:
    declare(framework)
"""
_THRESHOLDS_IN_A_SLOWDOWN = 2.5
_AUTHOR = {
    f"GIT_{role}_{part}": "ci-bench"
    for role in ("AUTHOR", "COMMITTER")
    for part in ("NAME", "EMAIL")
}


def write_trial_project(root: Path, frameworks: list[str]) -> None:
    """Write a project with a case for each trial.

    Both sides keep the size of their work in the folder above `root`.
    """
    (root / BENCHMARK_FILE).parent.mkdir(parents=True)
    sizes, trials = ascii(str(root.parent)), list(get_args(Trial))
    source = _BENCHMARKS.format(frameworks=frameworks, sizes=sizes, trials=trials)
    (root / BENCHMARK_FILE).write_text(source)
    (root / "change.py").write_text("ADDED_PIECES = 0\n")


def known_slowdown(threshold: float) -> float:
    """Return the slowdown that must be caught: 5%, unless that is too near the threshold."""
    return math.ceil(round(_THRESHOLDS_IN_A_SLOWDOWN * threshold * PIECES, 6) or 1) / PIECES


def commit_and_slow_down(root: Path, slowdown: float) -> str:
    """Commit the project as base, add work in its working tree, and return the commit."""
    # Avoid `git commit`, which would run the user's hooks or ask for a signing key.
    git(root, "init", "--template=")
    git(root, "add", "--force", ".")
    tree = git(root, "write-tree")
    commit = git(root, "commit-tree", "--no-gpg-sign", "-m", "Base", tree, env=_AUTHOR)
    git(root, "-c", "core.hooksPath=/dev/null", "update-ref", "HEAD", commit)
    (root / "change.py").write_text(f"ADDED_PIECES = {round(slowdown * PIECES)}  # More work.\n")
    return commit


CASES = 20
"""A suite's cases share the false alarm rate, so its size must be assumed."""
_REPLAYS = 30
_MISSES_ALLOWED = 3
_SLOWDOWNS = [round(0.001 * 1.1**step, 4) for step in range(73)]
"""From 0.1% to nearly 100%."""


def smallest_slowdown(
    base: Measurement, head: Measurement, threshold: float, measure: Measure = WALL_TIME
) -> float | None:
    """Return the smallest slowdown that, in this noise, is called `slower` nine times in ten.

    Return None if no slowdown under 100% is.
    """
    pairs = zip(base.processes, head.processes, strict=True)
    rounds = (usable_rounds(old.values(measure), new.values(measure)) for old, new in pairs)
    noise = [typical_log_ratio(one) for one in rounds if one]
    if not noise:
        return None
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
    """Draw pairs with head slowed until the rule of `check` stops, and tell if it said slower."""
    on_base: list[ProcessSamples] = []
    on_head: list[ProcessSamples] = []
    while True:
        base, head = (case.model_copy(update={"processes": one}) for one in (on_base, on_head))
        test = SequentialTest(base, head, threshold, FALSE_ALARM_RATE / CASES)
        if test.need() is None:
            return test.verdict().verdict == "slower"
        ratio = (1 + slowdown) * math.exp(rng.choice(noise))
        on_base.append(ProcessSamples(calls=1, seconds=[1.0], pair=len(on_base)))
        on_head.append(ProcessSamples(calls=1, seconds=[ratio], pair=len(on_head)))
