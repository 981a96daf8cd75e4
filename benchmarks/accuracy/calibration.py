"""Measures the true size of each kind of slowdown: base and head take turns in one process.

Run as a module, so that the framework is imported with the scenario's thread settings.
"""

import json
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.accuracy.cases import REPEATS, STALL, STALL_PERIOD, Case, draw_case, size_position
from benchmarks.accuracy.library import library_source
from benchmarks.accuracy.ops import POOLS
from benchmarks.accuracy.scenarios import Scenario

TURN_SECONDS = 0.001
FEWEST_ROUNDS = 5


def calibrate(framework: str, threads: bool, ops: str, seconds: float) -> list[dict[str, Any]]:
    finished = subprocess.run(
        [sys.executable, "-m", __name__, json.dumps([framework, threads, ops, seconds])],
        cwd=Path(__file__).parents[2],
        env=Scenario("calibration", 1, threads=threads).environment,
        stdout=subprocess.PIPE,
        check=True,
    )
    return list(json.loads(finished.stdout))


def _measure_pool(framework: str, threads: bool, ops: str, seconds: float) -> list[dict[str, Any]]:
    """Every op with every kind of change, each kind at sizes from the smallest to the largest."""
    generator, pool = random.Random(0), POOLS[framework, ops]
    cases: list[Case] = []
    for change in REPEATS:
        for rank, op in enumerate(generator.sample(pool, len(pool))):
            position = size_position(rank / (len(pool) - 1), threads)
            cases.append(draw_case(len(cases), op, change, position, generator))
    scenario = Scenario("calibration", 1, framework=framework)
    base: dict[str, Any] = {}
    head: dict[str, Any] = {}
    exec(library_source(scenario, cases, head=False), base)
    exec(library_source(scenario, cases, head=True), head)
    return [_measure_case(case, base, head, seconds / len(cases)) for case in cases]


def _measure_case(
    case: Case, base: dict[str, Any], head: dict[str, Any], seconds: float
) -> dict[str, Any]:
    inputs = base[f"{case.name}_inputs"]()
    before, after = base[case.name], head[case.name]
    warm_call = min(_time_calls(before, inputs, 1) for _ in range(5))
    calls, turns = max(1, round(TURN_SECONDS / warm_call)), 1
    if case.change == STALL:
        calls, turns = 1, STALL_PERIOD // 2  # exactly one stall in each round
    ratios: list[float] = []
    call_seconds = []
    start, cpu_start = time.perf_counter(), time.process_time()
    while len(ratios) < FEWEST_ROUNDS or time.perf_counter() - start < seconds:
        totals = {before: 0.0, after: 0.0}
        for function in (before, after, after, before) * turns:  # this order cancels a drift
            totals[function] += _time_calls(function, inputs, calls)
        ratios.append(totals[after] / totals[before])
        call_seconds.append(totals[before] / (2 * turns * calls))
    return {
        "name": case.name,
        "change": case.change,
        "true_ratio": case.true_ratio,
        "ratio": statistics.median(ratios),
        "seconds": statistics.median(call_seconds),
        "cores": (time.process_time() - cpu_start) / (time.perf_counter() - start),
    }


def _time_calls(function: Callable[..., object], inputs: Sequence[object], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        function(*inputs)
    return time.perf_counter() - start


if __name__ == "__main__":
    print(json.dumps(_measure_pool(*json.loads(sys.argv[1]))))
