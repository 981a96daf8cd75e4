"""Time `ci-bench check` on a real project, in turns with another commit of ci-bench.

The project's working tree holds the change, and the arguments after `--` are those of `check`. Each
tool has a cache of its own, which its first check fills. That check is shown, but not counted.
"""

import argparse
import compileall
import json
import os
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.accuracy.tools.other_commit import REPOSITORY, OtherCommit
from benchmarks.accuracy.tools.tool import run_command

CI_BENCH = [sys.executable, "-m", "ci_bench"]


def timed_check(source: Path, scratch: Path, project: Path, arguments: list[str]) -> float:
    environment = os.environ | {"PYTHONPATH": str(source), "XDG_CACHE_HOME": str(scratch / "cache")}
    saved, started = scratch / "comparison.json", time.perf_counter()
    run_command(
        [*CI_BENCH, "check", *arguments, "--output", str(saved)], project, environment, (0, 1, 4)
    )
    seconds = time.perf_counter() - started
    report = run_command(
        [*CI_BENCH, "report", str(saved), "--format", "json"], project, environment, (0,)
    )
    verdicts = Counter(row["verdict"] for row in json.loads(report.stdout)["rows"])
    phases = json.loads(saved.read_bytes())["head"].get("duration", {}).get("phases", {})
    spent = ", ".join(f"{name} {one:.0f} s" for name, one in phases.items())
    print(f"{scratch.name}: {seconds:.1f} s, {dict(verdicts)} {spent}", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.project_time", description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--against", type=OtherCommit.resolve, required=True, metavar="REF")
    parser.add_argument("--checks", type=int, default=3, help="counted; default: %(default)s")
    parser.add_argument("arguments", nargs="+")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        other = options.against
        sources = {"working tree": REPOSITORY / "src", other.id: other.export(Path(folder))}
        times: dict[str, list[float]] = {name: [] for name in sources}
        for name, source in sources.items():
            Path(folder, name).mkdir()
            compileall.compile_dir(source, quiet=2)
        for _ in range(1 + options.checks):
            for name, source in sources.items():
                scratch = Path(folder, name)
                times[name].append(timed_check(source, scratch, options.project, options.arguments))
    ours, theirs = (statistics.median(one[1:]) for one in times.values())
    print(f"with warm caches: {ours:.1f} s against {theirs:.1f} s, a ratio of {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
