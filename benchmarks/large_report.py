"""Time merging and rendering 10,000 rows: four runners' files, as a publishing job reads them."""

import random
import statistics
import time

from ci_bench.cli.main import collect_garbage_seldom
from ci_bench.github.comment import COMMENT_LIMIT_BYTES
from ci_bench.github.job import SUMMARY_LIMIT_BYTES
from ci_bench.judge.acceptance import Slowdowns
from ci_bench.model.comparison import Comparison, Row
from ci_bench.model.files import parse, serialise
from ci_bench.model.run import Case, Measurement, ProcessSamples, Run
from ci_bench.report.comment import render_markdown
from ci_bench.report.view import build_report

RUNNERS, ROWS_EACH, PAIRS, ROUNDS = 4, 2500, 6, 8
TARGET_SECONDS = 3


def result_file(runner: str, generator: random.Random) -> bytes:
    rows, measurements = [], []
    for number in range(ROWS_EACH):
        file, name = f"benchmarks/bench_{number % 40}.py", f"op_{number // 10}"
        case = Case(id=f"{file}::{name}[n={number}]", file=file, benchmark=name)
        seconds, ratio = generator.uniform(1e-6, 1e-2), generator.lognormvariate(0, 0.03)
        verdict = "slower" if ratio > 1.05 else "faster" if ratio < 0.95 else "same"
        interval = (ratio * 0.99, ratio * 1.01)
        numbers = {"value": seconds * ratio, "base_value": seconds, "ratio": ratio}
        judged = {"verdict": verdict, "interval": interval, "method": "paired", "pairs": PAIRS}
        rows.append(Row(case=case, backend="cuda", **numbers, **judged))
        samples = ProcessSamples(calls=10, seconds=[seconds] * ROUNDS, first_call_seconds=seconds)
        measurements.append(Measurement(case=case, backend="cuda", processes=[samples] * PAIRS))
    side = Run(runner=runner, measurements=measurements)
    return serialise(Comparison(method="paired", head=side, base=side, rows=rows))


def time_once(files: list[bytes]) -> tuple[float, float]:
    started = time.perf_counter()
    results = [parse(file, "a result", Comparison) for file in files]
    read = time.perf_counter()
    Slowdowns.of(results)
    report = build_report(results)
    for limit in COMMENT_LIMIT_BYTES, SUMMARY_LIMIT_BYTES:
        render_markdown(report, limit=limit)
    return read - started, time.perf_counter() - read


def main() -> None:
    collect_garbage_seldom()  # As the command does.
    generator = random.Random(0)
    files = [result_file(f"runner-{number}", generator) for number in range(RUNNERS)]
    reading, rest = map(statistics.median, zip(*(time_once(files) for _ in range(3)), strict=True))
    print(f"{RUNNERS * ROWS_EACH:,} rows in {sum(map(len, files)) >> 20} MiB, median of 3")
    print(f"reading: {reading:.2f} s")
    print(f"merging, the comment and the summary: {rest:.2f} s (target: {TARGET_SECONDS} s)")


if __name__ == "__main__":
    main()
