"""Compare the times of `ci-bench run` with torch.utils.benchmark's. Exits 1 past a target.

The two take turns, each in fresh processes, on one thread and with their default effort.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ci_bench.flows.planning import PROCESSES_ALONE
from ci_bench.results.files import read_run

TARGET_DIFFERENCE = 0.05
SHORTEST_SECONDS = 100e-6

BENCHMARKS = """
import torch
from torch.nn import functional
from ci_bench import benchmark

def inputs(*shapes):
    return [torch.randn(shape) for shape in shapes]

OPS = {
    "mm": lambda n: (torch.mm, inputs((192 * n, 192), (192, 192))),
    "gelu": lambda n: (functional.gelu, inputs(250_000 * n)),
    "softmax": lambda n: (lambda x: x.softmax(-1), inputs((2000 * n, 64))),
    "conv2d": lambda n: (functional.conv2d, inputs((n, 16, 48, 48), (16, 16, 3, 3))),
    "sort": lambda n: (torch.sort, inputs((100 * n, 64))),
    "logsumexp": lambda n: (lambda x: x.logsumexp(-1), inputs((1000 * n, 64))),
}
SIZES = [1, 2, 4, 16]

@benchmark(framework="torch", params={"op": list(OPS), "n": SIZES})
def case(device, op, n):
    function, arguments = OPS[op](n)
    return lambda: function(*arguments)
"""
THEIRS = """
import json
from torch.utils.benchmark import Timer
from bench_ops import OPS, SIZES, case

def seconds(call):
    return Timer("call()", globals={"call": call}).blocked_autorange().median

print(json.dumps({f"{op} {n}": seconds(case(None, op, n)) for op in OPS for n in SIZES}))
"""

Times = dict[str, float]


def timed_python(folder: str, *arguments: str) -> tuple[str, float]:
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    start = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, *arguments], cwd=folder, env=environment, text=True
    )
    return output, time.perf_counter() - start


def ours(folder: str) -> tuple[Times, float]:
    arguments = ["run", "bench_ops.py", "--backend", "cpu", "--output", "run.json"]
    _, wall = timed_python(folder, "-m", "ci_bench", *arguments)
    measurements = read_run(Path(folder, "run.json")).measurements
    return {"{op} {n}".format(**one.case.params): one.median() for one in measurements}, wall


def theirs(folder: str) -> tuple[Times, float]:
    output, wall = timed_python(folder, "-c", THEIRS)
    return json.loads(output), wall


def medians(rounds: list[tuple[Times, float]]) -> tuple[Times, float]:
    times = {name: statistics.median(one[name] for one, _ in rounds) for name in rounds[0][0]}
    return times, statistics.median(wall for _, wall in rounds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    count = parser.parse_args().rounds
    if count < 1:
        parser.error("--rounds must be at least 1")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bench_ops.py").write_text(BENCHMARKS)
        rounds = [(ours(folder), theirs(folder)) for _ in range(count)]
    our_times, our_wall = medians([one for one, _ in rounds])
    their_times, their_wall = medians([one for _, one in rounds])
    differences = []
    print(f"{'case':14}{'torch':>12}{'ci-bench':>12}{'difference':>12}")
    for name, seconds in their_times.items():
        if seconds > SHORTEST_SECONDS:
            differences.append(change := our_times[name] / seconds - 1)
            print(f"{name:14}{seconds * 1e6:9.0f} µs{our_times[name] * 1e6:9.0f} µs{change:+12.1%}")
    agreeing = sum(abs(one) <= TARGET_DIFFERENCE for one in differences)
    print(
        f"within {TARGET_DIFFERENCE:.0%}: {agreeing} of {len(differences)} cases; median "
        f"{statistics.median(differences):+.1%}, largest {max(differences, key=abs):+.1%}"
    )
    print(f"ci-bench, in {PROCESSES_ALONE} processes: {our_wall:.1f} s")
    print(
        f"torch.utils.benchmark: {their_wall:.1f} s in one process, "
        f"so {PROCESSES_ALONE * their_wall:.1f} s in {PROCESSES_ALONE}"
    )
    targets = {
        "agreement": agreeing == len(differences),
        "less wall time than one process": our_wall < their_wall,
        "less wall time for as many processes": our_wall < PROCESSES_ALONE * their_wall,
    }
    for name, met in targets.items():
        print(f"target of {name}: {'met' if met else 'missed'}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
