"""What outputs, memory and profiles add to a check.

Two checks of one change differ in how many pairs they need, by far more than that. So this clocks
the added steps within a check, and sets them against the rest of the same check.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from benchmarks.causes.changes import BAD
from benchmarks.causes.repository import changed_repository
from ci_bench.check import check
from ci_bench.check.request import make_request
from ci_bench.measure.inspection import Inspector
from ci_bench.measure.sampling import CaseSampler

_THREE = ("a stray .contiguous()", "hand-written attention", "a Python loop over the batch")
_CHECKS = {"clean": [], "three regressions": [one for one in BAD if one.name in _THREE]}


def clocked_check(folder: Path) -> tuple[float, float, int]:
    """Seconds in all, seconds in the added steps, and how many rows were explained."""
    added = []

    def clocked(step: Callable) -> Callable:
        def run(*args, **kwargs):
            started = time.perf_counter()
            try:
                return step(*args, **kwargs)
            finally:
                added.append(time.perf_counter() - started)

        return run

    flags = {"backend": ["cpu,mlx_cpu"], "traces": str(folder / "traces")}
    with (
        mock.patch.object(CaseSampler, "_inspect", clocked(CaseSampler._inspect)),
        mock.patch.object(Inspector, "compare", clocked(Inspector.compare)),
        mock.patch.object(check, "explain_worst", clocked(check.explain_worst)),
    ):
        started = time.perf_counter()
        rows = check.check(make_request([], [], None, flags), "main").rows
    return time.perf_counter() - started, sum(added), sum(bool(row.explanation) for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=3)
    trials, home = parser.parse_args().trials, Path.cwd()
    for name, changes in _CHECKS.items():
        shares = []
        for _ in range(trials):
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(changed_repository(Path(folder), changes))
                total, added, explained = clocked_check(Path(folder))
                os.chdir(home)
            shares.append(added / (total - added))
            print(f"{name}: {added:.2f} s of {total:.1f} s, {explained} explained", flush=True)
        print(f"{name}: adds {statistics.median(shares):.1%}, at most {max(shares):.1%}\n")


if __name__ == "__main__":
    main()
