"""The throwaway project that `doctor` times, and the smallest slowdown that would be caught."""

import bisect
import math
import random
from collections.abc import Sequence
from pathlib import Path

from ci_bench.git.command import git
from ci_bench.judge.rule import FALSE_ALARM_RATE, typical_log_ratio, usable_rounds
from ci_bench.judge.sequential import SequentialTest
from ci_bench.model.run import Measurement, ProcessSamples

BENCHMARK_FILE = "benchmarks/bench_doctor.py"
_BENCHMARKS = """\
from pathlib import Path

from amount import AMOUNT
from ci_bench import benchmark
from ci_bench.worker.frameworks.registry import FRAMEWORKS


def declare(framework):
    @benchmark(framework=framework, name=framework, params={{"doubled": [False, True]}})
    def work(device, doubled):
        return FRAMEWORKS[framework].known_work(device, AMOUNT if doubled else 1, Path({sizes}))


for framework in {frameworks}:
    declare(framework)
"""
_AUTHOR = {
    f"GIT_{role}_{part}": "ci-bench"
    for role in ("AUTHOR", "COMMITTER")
    for part in ("NAME", "EMAIL")
}


def write_trial_project(root: Path, frameworks: list[str]) -> None:
    """Write a project with a case whose work will be doubled, and one that stays the same.

    Both sides keep the size of their work in the folder above `root`.
    """
    (root / BENCHMARK_FILE).parent.mkdir(parents=True)
    source = _BENCHMARKS.format(frameworks=frameworks, sizes=ascii(str(root.parent)))
    (root / BENCHMARK_FILE).write_text(source)
    (root / "amount.py").write_text("AMOUNT = 1\n")


def commit_and_double(root: Path) -> str:
    """Commit the project as base, double the work in its working tree, and return the commit."""
    # Avoid `git commit`, which would run the user's hooks or ask for a signing key.
    git(root, "init", "--template=")
    git(root, "add", "--force", ".")
    tree = git(root, "write-tree")
    commit = git(root, "commit-tree", "--no-gpg-sign", "-m", "Base", tree, env=_AUTHOR)
    git(root, "-c", "core.hooksPath=/dev/null", "update-ref", "HEAD", commit)
    (root / "amount.py").write_text("AMOUNT = 2  # Twice the work.\n")
    return commit


CASES = 20
"""A suite's cases share the false alarm rate, so its size must be assumed."""
_REPLAYS = 30
_MISSES_ALLOWED = 3
_SLOWDOWNS = [round(0.001 * 1.1**step, 4) for step in range(73)]
"""From 0.1% to nearly 100%."""


def smallest_slowdown(base: Measurement, head: Measurement, threshold: float) -> float | None:
    """Return the smallest slowdown that, in this noise, is called `slower` nine times in ten.

    Return None if no slowdown under 100% is.
    """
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
