"""Check a pull request that slows a cold `torch.compile` down, and count the compiles.

On head, a pass over the graph makes the whole cold call take `--factor` times as long. Every call
and every compile of the model leaves a line in a log, whichever part of the check asked for it.
With `--simulate`, seeded noise stands in for the workers, and the real scheduler runs many checks.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from scripts.run_example import CI_BENCH, git, report

MOST_COMPILES = 16
_COMPILES_OF_THE_TEST_OP = 1
"""The check proves the backend with one small op, which the log does not see."""

_LIBRARY = """
import time

import torch
from torch._inductor import compile_fx

FACTOR = {factor}
_compile = compile_fx.compile_fx


def _compile_slowly(*args, **kwargs):
    compile_fx.compile_fx = _compile  # Inductor calls this function again from within.
    try:
        return _compile(*args, **kwargs)
    finally:
        compile_fx.compile_fx = _compile_slowly
        with open({log!r}, "a") as log:
            print("compile", file=log)
        until = started + FACTOR * (time.perf_counter() - started)
        while time.perf_counter() < until:
            pass


def model():
    global started
    layers = torch.nn.Linear(64, 64), torch.nn.GELU(), torch.nn.LayerNorm(64)
    compile_fx.compile_fx, started = _compile_slowly, time.perf_counter()
    return torch.nn.Sequential(*layers).requires_grad_(False)
"""
_BENCHMARK = """
import library
import torch

from ci_bench import Call, benchmark


@benchmark(framework="torch", cold=True)
def compile_model(device):
    return Call(library.model(), args=(torch.randn(8, 64),))
"""


def real_check(factor: float) -> bool:
    """Print the report and the count, and tell whether both are as they should be."""
    with tempfile.TemporaryDirectory() as folder:
        root, log, saved = (Path(folder, name) for name in ("project", "log", "check.json"))
        (root / "benchmarks").mkdir(parents=True)
        (root / "benchmarks/bench_compile.py").write_text(_BENCHMARK)
        (root / "library.py").write_text(_LIBRARY.format(factor=1.0, log=str(log)))
        git(root, "init", "--quiet", "--initial-branch=main")
        git(root, "add", ".")
        git(root, "commit", "--quiet", "--message=Add the model")
        head = _LIBRARY.format(factor=factor, log=str(log))
        (root / "library.py").write_text(f"{head}\nCHANGED = True\n")

        started, flags = time.monotonic(), ["--backend", "cpu_compile", "--output", str(saved)]
        subprocess.run([*CI_BENCH, "check", "--base", "main", *flags], cwd=root)
        seconds = time.monotonic() - started
        [row] = json.loads(report(saved, "json"))["rows"]
        compiles = len(log.read_text().splitlines()) + _COMPILES_OF_THE_TEST_OP
    print(
        f"{factor:g} times as long: {row['verdict']}, with {compiles} compiles in {seconds:.0f} s"
    )
    return compiles <= MOST_COMPILES and (row["verdict"] == "slower") == (factor > 1)


def simulate(factor: float, checks: int) -> None:
    from tests.measure.simulation import Side, check, normal

    print(f"{checks} checks of 20 cold cases for each line")
    for spread in (0.03, 0.05, 0.1, 0.2):
        for ratio in (1, factor):
            rng, sides = random.Random(0), [Side(one, normal(spread)) for one in (1, ratio)]
            rows = [row for _ in range(checks) for row in check(*sides, rng=rng, cold=True)[0]]
            verdicts = dict(Counter(row.verdict for row in rows).most_common())
            calls = 2 * max(row.pairs for row in rows)
            print(f"noise {spread:.0%}, {ratio:g} times as long: {verdicts}, at most {calls} calls")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--factor", type=float, default=1.5, help="1 for a harmless change")
    parser.add_argument("--simulate", type=int, metavar="CHECKS")
    options = parser.parse_args()
    if options.simulate:
        simulate(options.factor, options.simulate)
        return 0
    return 0 if real_check(options.factor) else 1


if __name__ == "__main__":
    sys.exit(main())
