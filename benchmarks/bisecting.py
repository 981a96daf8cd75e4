"""Hide a 10% slowdown of a torch op among many commits, and see whether `bisect` names it.

Exits 1 if it does so less than 9 times in 10.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_SHARE = 0.9
BENCHMARK = """
import torch
from ci_bench import benchmark
from layers import project

@benchmark(framework="torch")
def projection(device):
    inputs, weights = torch.randn(2, 128, 128, device=device)
    return lambda: project(inputs, weights)
"""
# Every commit edits the library, and one makes it do 11 products where it did 10.
LIBRARY = """
REVISION = {revision}

def project(inputs, weights):
    for _ in range({products}):
        inputs @ weights
"""


def git(root: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=root, text=True).strip()


def make_history(root: Path, commits: int, culprit: int) -> list[str]:
    """Good, and the commits after it."""
    git(root, "init", "--quiet")
    for revision in range(commits + 1):
        products = 11 if revision >= culprit else 10
        (root / "layers.py").write_text(LIBRARY.format(revision=revision, products=products))
        git(root, "add", "layers.py")
        git(root, "commit", "--quiet", "--no-gpg-sign", "-m", f"Revision {revision}")
    (root / "benchmarks").mkdir()
    (root / "benchmarks/bench_layers.py").write_text(BENCHMARK)
    return git(root, "rev-list", "--reverse", "HEAD").split()


def trial(commits: int, culprit: int, threads: int) -> tuple[bool, float]:
    """Whether that commit was named as the whole cause, and the seconds that it took."""
    with tempfile.TemporaryDirectory() as folder:
        line = make_history(Path(folder), commits, culprit)
        ends = ["--good", line[0], "--bad", line[-1]]
        flags = ["-k", "projection", "--backend", "cpu", "--format", "json"]
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-m", "ci_bench", "bisect", *ends, *flags],
            cwd=folder,
            env=os.environ | {"OMP_NUM_THREADS": str(threads)},
            capture_output=True,
            text=True,
        )
        seconds = time.perf_counter() - started
    if not done.stdout:
        sys.exit(done.stderr)
    [row] = json.loads(done.stdout)["rows"]
    named = line.index(row["commit"]) if row["commit"] else None
    print(
        f"slowed at {culprit}, named {named} ({row['outcome'] or row['verdict']}); "
        f"bad over good {row['ratio']:.3f}; {seconds:.1f} s",
        flush=True,
    )
    return (named, row["outcome"]) == (culprit, "commit"), seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--commits", type=int, default=64)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if min(given.trials, given.commits, given.threads) < 1:
        parser.error("--trials, --commits and --threads must be at least 1")
    culprits = random.Random(given.seed).choices(range(1, given.commits + 1), k=given.trials)
    hits, seconds = zip(*(trial(given.commits, at, given.threads) for at in culprits), strict=True)
    print(f"named {sum(hits)} times in {given.trials}; median {statistics.median(seconds):.1f} s")
    met = sum(hits) >= TARGET_SHARE * given.trials
    print(f"target of 9 times in 10: {'met' if met else 'missed'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
