"""Score the detector behind `history`, beside Apache Otava at its defaults, and time the command.

    python -m benchmarks.change_points SAMPLES [PART...]

SAMPLES holds `change-points/*.json` and `histories/*.csv`. The parts, all by default:

labelled  F1 against people's labels, as Van den Burg and Williams (2020) define it: a margin of 5
          points, precision against all annotators together, and recall averaged over them. They
          count the start of a series as a change that everybody finds; "strict" does not.
injected  A lasting 15% slowdown put into real series whose noise is under 3%, at least 5 points
          from either end. It is found if a step to slower is reported within one point.
flat      The share of made-up series with no change in which one is reported.
shapes    The share of made-up steps and drifts that are reported as such, and as nothing else.
scale     Time and peak memory of `ci-bench history` on 10,000 runs of 100 cases.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
from rich.console import Console
from rich.table import Table
from scipy.signal import lfilter

from benchmarks.big_store import make_store
from benchmarks.replay_histories import noise, read_history
from ci_bench.config.settings import Settings
from ci_bench.history.change_points.shifts import Shift, find_shifts

MARGIN = 5
STEP = 1.15
QUIET_NOISE = 0.03
EDGE = 5
INJECTIONS = 4
NOISE = 0.03
FLAT_LENGTHS = (30, 200, 1000)

Row = Sequence[str]
Random = np.random.Generator

# Logarithms of one run over its level, in units of NOISE.
NOISES: dict[str, Callable[[Random, int], np.ndarray]] = {
    "normal": lambda random, n: random.normal(size=n),
    "Student, 2 degrees": lambda random, n: random.standard_t(2, n),
    "Cauchy": lambda random, n: random.standard_cauchy(n).clip(-100, 100),
    "skewed": lambda random, n: random.lognormal(size=n),
    "10% spikes": lambda random, n: (
        random.normal(size=n) + (random.random(n) < 0.1) * random.uniform(5, 25, n)
    ),
    "two modes": lambda random, n: random.normal(size=n) / 3 + (random.random(n) < 0.3) * 5,
    "coarse clock": lambda random, n: (random.normal(size=n) / 2).round() * 2,
    "noise triples": lambda random, n: random.normal(size=n) * np.repeat([1, 3], n // 2),
    "correlated, 0.5": lambda random, n: lfilter([0.87], [1, -0.5], random.normal(size=n)),
    "correlated, 0.8": lambda random, n: lfilter([0.6], [1, -0.8], random.normal(size=n)),
}
# The ratio, and the points over which it comes about. Each is centred in 200 points.
SHAPES = [(1.03, 1), (1.06, 1), (1.15, 1), (1.1, 200), (1.2, 200), (1.2, 50), (2.0, 100)]


def shifts(values: Sequence[float]) -> list[Shift]:
    return find_shifts(np.array(values, float), Settings().threshold)[1]


def otava(values: Sequence[float]) -> list:
    from otava.analysis import compute_change_points

    return compute_change_points(list(values))[0]


def matched(labels: Collection[int], found: Collection[int]) -> int:
    """Each label takes the nearest free point within the margin."""
    free = set(found)
    for label in sorted(labels):
        if near := [one for one in sorted(free) if abs(one - label) <= MARGIN]:
            free.remove(min(near, key=lambda one: abs(one - label)))
    return len(found) - len(free)


def f1(annotators: Sequence[set[int]], found: set[int]) -> float:
    """Finding nothing is precise, and nothing to find is fully recalled."""
    precision = matched(set().union(*annotators), found) / len(found) if found else 1.0
    recall = fmean(matched(one, found) / len(one) if one else 1.0 for one in annotators)
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def labelled(options: argparse.Namespace) -> Iterator[Row]:
    yield "Series", "Changes", "Otava's", "F1", "Otava's", "Strict F1", "Otava's"
    scores = []
    for path in sorted(options.samples.glob("change-points/*.json")):
        series = json.loads(path.read_text())
        labels = [set(one) for one in series["labels"].values()]
        both = [{int(one.index) for one in find(series["values"])} for find in (shifts, otava)]
        usual = [f1([one | {0} for one in labels], found | {0}) for found in both]
        scores.append(usual + [f1(labels, found) for found in both])
        yield path.stem, *(str(len(one)) for one in both), *(f"{one:.3f}" for one in scores[-1])
    yield "mean", "", "", *(f"{one:.3f}" for one in np.mean(scores, axis=0))


def injected(options: argparse.Namespace) -> Iterator[Row]:
    yield "History", "Steps", "Found", "Otava found"
    random, everything = np.random.default_rng(options.seed), []
    for path in sorted(options.samples.glob("histories/*.csv")):
        runs, hits = read_history(path), []
        for name in sorted({name for run in runs for name in run}):
            values = np.array([run[name] for run in runs if name in run])
            if len(values) < 2 * EDGE or noise(values) >= QUIET_NOISE:
                continue
            for at in random.integers(EDGE, len(values) - EDGE, INJECTIONS, endpoint=True):
                slowed = np.append(values[:at], values[at:] * STEP)
                ours = [s.index for s in shifts(slowed) if not s.is_drift and s.after > s.before]
                its = [one.index for one in otava(slowed) if one.stats.mean_2 > one.stats.mean_1]
                hits.append([any(abs(one - at) <= 1 for one in found) for found in (ours, its)])
        everything += hits
        yield path.stem, str(len(hits)), *shares(hits)
    yield "all", str(len(everything)), *shares(everything)


def flat(options: argparse.Namespace) -> Iterator[Row]:
    yield "Noise", *(f"{length} points" for length in FLAT_LENGTHS), "Otava, 200 points"
    random = np.random.default_rng(options.seed)
    trials = [(shifts, length) for length in FLAT_LENGTHS] + [(otava, 200)]
    for name, draw in NOISES.items():
        alarms = [
            [bool(find(np.exp(NOISE * draw(random, length)))) for find, length in trials]
            for _ in range(options.series)
        ]
        yield name, *shares(alarms)


def shapes(options: argparse.Namespace) -> Iterator[Row]:
    yield "Change", "Over", "Reported", "As one of its kind"
    random = np.random.default_rng(options.seed)
    for ratio, span in SHAPES:
        shape = ratio ** np.clip((np.arange(200) - 99.5) / span + 0.5, 0, 1)
        found = [shifts(shape * random.lognormal(0, NOISE, 200)) for _ in range(options.series)]
        outcomes = [[bool(one), [s.is_drift for s in one] == [span > 1]] for one in found]
        yield f"{ratio - 1:+.0%}", f"{span} point(s)", *shares(outcomes)


def scale(options: argparse.Namespace) -> Iterator[Row]:
    yield "Store", "Seconds", "Peak MiB", "Steps put in", "Within one commit", "Other changes"
    for branch in (False, True):
        with TemporaryDirectory() as folder:
            big = make_store(Path(folder), options.runs, 100, options.seed, branch=branch)
            command = ["-m", "ci_bench", "history", "--format", "json", "--store", big.store]
            start = time.perf_counter()
            with subprocess.Popen(
                [sys.executable, *command], cwd=folder, stdout=subprocess.PIPE
            ) as process:
                changes = json.load(process.stdout)["changes"]
                peak = os.wait4(process.pid, 0)[2].ru_maxrss
            seconds = time.perf_counter() - start
        mebibytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
        places = {commit: at for at, commit in enumerate(big.commits)}
        found = {(one["id"], places[one["commit"]]) for one in changes}
        put_in = [(case, places[step.commit]) for step in big.steps for case in step.case_ids]
        hits = sum(any((case, at + by) in found for by in (-1, 0, 1)) for case, at in put_in)
        counts = len(put_in), hits, len(changes) - hits
        yield big.store, f"{seconds:.1f}", f"{mebibytes:.0f}", *map(str, counts)


def shares(outcomes: Sequence[Sequence[bool]]) -> list[str]:
    """Of each column."""
    return [f"{fmean(column):.1%}" for column in zip(*outcomes, strict=True)]


def main() -> None:
    parts = {part.__name__: part for part in (labelled, injected, flat, shapes, scale)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("samples", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--series", type=int, default=200, help="for each cell of flat and shapes")
    parser.add_argument("--runs", type=int, default=10_000, help="in the store of scale")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"{min(unknown)} is not one of {', '.join(parts)}")
    for name, files in (("labelled", "change-points/*.json"), ("injected", "histories/*.csv")):
        if name in (options.parts or parts) and not any(options.samples.glob(files)):
            parser.error(f"{options.samples} holds no {files}")
    for name in options.parts or parts:
        header, *rows = parts[name](options)
        table = Table(*header, title=name, box=None)
        for row in rows:
            table.add_row(*row)
        Console(width=120).print(table, "")


if __name__ == "__main__":
    main()
