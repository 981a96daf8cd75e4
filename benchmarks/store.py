"""Measure the store against its targets. Exits 1 if one is missed.

    python -m benchmarks.store [--runs 10000] [--cases 100] [--folder DIR]

- Writers: 8 processes record 25 runs each, one at a time, to one branch. All must be kept.
- Lookup: what `check` does to find its baseline, in a new clone each time, with nothing of the
  store in it. It must take under 2 s, and at most twice as long as with a tenth of the runs.
  The remote is on this machine, so no network is in the figure. A shallow clone, such as
  actions/checkout makes, has to be deepened first, and that is counted.
- Scan: reading every summary, as `history` and `dashboard` do.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.big_store import BigStore, make_store
from ci_bench.check.check import ANCESTORS
from ci_bench.git.command import git
from ci_bench.git.repository import Repository
from ci_bench.model.run import Measurement, ProcessSamples, Run
from ci_bench.model.summary import Summary
from ci_bench.store.baseline import WINDOW, find_baseline
from ci_bench.store.store import open_store

LOOKUP_SECONDS, LOOKUP_GROWTH = 2.0, 2.0
CLONES = {"full clone": [], "shallow clone": ["--depth=1"]}


def clone(big: BigStore, target: Path, *flags: str) -> Path:
    git(big.root, "clone", "--quiet", "--single-branch", *flags, big.root.as_uri(), str(target))
    return target


def record_runs(big: BigStore, root: Path, runner: str) -> list[str]:
    samples = [ProcessSamples(calls=1, seconds=[0.001] * 20)] * 5
    measured = [Measurement(case=case, backend="cuda", processes=samples) for case in big.cases]
    runs = [Run(commit=commit, runner=runner, measurements=measured) for commit in big.commits]
    for run in runs:
        with open_store("branch:raced", root) as store:
            store.add([run])
    return [run.id for run in runs]


def race(folder: Path, writers: int, runs: int, cases: int) -> bool:
    big = make_store(folder / "origin", runs, cases)
    roots = [clone(big, folder / f"writer-{number}") for number in range(writers)]
    start = time.perf_counter()
    with ProcessPoolExecutor(writers) as pool:
        jobs = [pool.submit(record_runs, big, root, root.name) for root in roots]
        recorded = {run_id for job in jobs for run_id in job.result()}
    seconds = time.perf_counter() - start
    with open_store("branch:raced", clone(big, folder / "reader")) as store:
        kept = recorded & {found.id for found in store.scan() if isinstance(found, Summary)}
    print(f"{writers} writers: {len(kept)} of {writers * runs} runs kept, in {seconds:.0f} s")
    return len(kept) == writers * runs


def lookup_seconds(big: BigStore, root: Path) -> float:
    head = big.head()
    start = time.perf_counter()
    with open_store(big.store, root) as store:
        baseline = find_baseline(
            store, Repository(root).ancestors(big.commits[-1], ANCESTORS), head
        )
    seconds = time.perf_counter() - start
    found = [len(past) for past in baseline.history.values()]
    if found != [min(WINDOW, len(big.commits))] * len(big.cases):
        sys.exit(f"the lookup did not find every baseline: {baseline.caveats}")
    return seconds


def lookups(folder: Path, small: BigStore, large: BigStore, repeats: int) -> bool:
    times: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for _ in range(repeats):  # The sizes take turns, so that a busy spell hits both.
        for name, flags in CLONES.items():
            for big, seconds in zip((small, large), times[name], strict=True):
                with tempfile.TemporaryDirectory(dir=folder) as target:
                    seconds.append(lookup_seconds(big, clone(big, Path(target), *flags)))
    met = True
    for name, both in times.items():
        few, many = map(statistics.median, both)
        print(
            f"lookup in a {name}: {few:.2f} s with {len(small.commits):,} runs, {many:.2f} s with "
            f"{len(large.commits):,} ({many / few:.2f} times); medians of {repeats}"
        )
        met &= many < LOOKUP_SECONDS and many <= LOOKUP_GROWTH * few
    return met


def scan(big: BigStore) -> None:
    start = time.perf_counter()
    with open_store(big.store, big.root) as store:
        count = sum(isinstance(found, Summary) for found in store.scan())
    print(f"scan of {big.store}: {count:,} summaries in {time.perf_counter() - start:.1f} s")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--writers", type=int, default=8)
    parser.add_argument("--runs-each", type=int, default=25)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--folder", help="for temporary files, about 700 MB of them")
    options = parser.parse_args()
    runs, cases = options.runs, options.cases
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name).resolve()
        met = race(folder, options.writers, options.runs_each, cases)
        small = make_store(folder / "small", runs // 10, cases, branch=True)
        large = make_store(folder / "large", runs, cases, branch=True)
        met &= lookups(folder, small, large, options.repeats)
        scan(large)
        scan(make_store(folder / "folder", runs, cases))
    print(f"targets: {'met' if met else 'missed'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
