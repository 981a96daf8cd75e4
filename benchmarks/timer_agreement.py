"""Compare the times of `ci-bench run` with torch.utils.benchmark's. Exits 1 past a target.

Times: a shared machine's speed swings by more than the target from one second to the next. So
torch's timer runs inside each worker, right after our samples of the same call.
Wall time: the two take turns, each in fresh processes and with its default effort.
Everything runs on one thread.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from ci_bench.measure.plan import PROCESSES_ALONE
from ci_bench.model.files import read_run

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
BOTH = """
from torch.utils.benchmark import Timer
from bench_ops import OPS, SIZES, case
from ci_bench import Call, benchmark

@benchmark(framework="torch", params={"op": list(OPS), "n": SIZES})
def both(device, op, n):
    call = case(device, op, n)

    def theirs():
        timer = Timer("call()", globals={"call": call})
        seconds = timer.timeit(max(3, round(0.01 / timer.timeit(1).median))).median
        with open(f"{__file__}.{op}.{n}", "a") as file:
            print(seconds, file=file)

    return Call(call, teardown=theirs)
"""
THEIRS = """
from torch.utils.benchmark import Timer
from bench_ops import OPS, SIZES, case

for op in OPS:
    for n in SIZES:
        Timer("call()", globals={"call": case(None, op, n)}).blocked_autorange()
"""


def timed_python(folder: str, *arguments: str) -> float:
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, check=True, capture_output=True
    )
    return time.perf_counter() - start


def ci_bench(folder: str, file: str) -> float:
    arguments = ["run", file, "--backend", "cpu", "--output", "run.json"]
    return timed_python(folder, "-m", "ci_bench", *arguments)


def times_agree(folder: str, rounds: int) -> bool:
    samples = defaultdict(list)
    for _ in range(rounds):
        ci_bench(folder, "bench_both.py")
        for one in read_run(Path(folder, "run.json")).measurements:
            noted = Path(folder, "bench_both.py.{op}.{n}".format(**one.case.params))
            theirs = map(float, noted.read_text().split())
            samples[one.case.title] += zip(one.process_medians(), theirs, strict=True)
            noted.unlink()
    differences = []
    for title, pairs in samples.items():
        if (seconds := statistics.median(theirs for _, theirs in pairs)) > SHORTEST_SECONDS:
            differences.append(statistics.median(ours / theirs for ours, theirs in pairs) - 1)
            print(f"{title:28}{seconds * 1e6:7.0f} µs{differences[-1]:+8.1%}")
    agreeing = sum(abs(one) <= TARGET_DIFFERENCE for one in differences)
    print(
        f"within {TARGET_DIFFERENCE:.0%}: {agreeing} of {len(differences)} cases; median "
        f"{statistics.median(differences):+.1%}, largest {max(differences, key=abs):+.1%}"
    )
    return agreeing == len(differences)


def takes_less_time(folder: str, rounds: int) -> bool:
    walls = [
        (ci_bench(folder, "bench_ops.py"), timed_python(folder, "-c", THEIRS))
        for _ in range(rounds)
    ]
    ours, theirs = map(statistics.median, zip(*walls, strict=True))
    print(f"ci-bench, in {PROCESSES_ALONE} processes: {ours:.1f} s")
    print(f"torch.utils.benchmark, in one: {theirs:.1f} s")
    return ours < theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bench_ops.py").write_text(BENCHMARKS)
        Path(folder, "bench_both.py").write_text(BOTH)
        return 0 if all([times_agree(folder, rounds), takes_less_time(folder, rounds)]) else 1


if __name__ == "__main__":
    sys.exit(main())
