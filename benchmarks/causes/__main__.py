"""Makes each change to a small project, runs `ci-bench check` on it, and scores the report."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.causes.changes import BAD, HARMLESS, Change
from benchmarks.causes.repository import changed_repository
from ci_bench.errors import ExitStatus

_CI_BENCH = [sys.executable, "-m", "ci_bench"]


def checked(change: Change, folder: Path) -> tuple[int, dict, list[dict]]:
    """The exit status, the row and the caveats."""
    root, result = changed_repository(folder, [change]), folder / "result.json"
    file = "bench_mlx.py" if change.backend.startswith("mlx") else "bench_torch.py"
    chosen = [f"benchmarks/{file}", "--backend", change.backend, "-k", f"::{change.benchmark}"]
    command = [*_CI_BENCH, "check", "--base", "main", "--output", str(result), *chosen]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    if not result.exists():
        sys.exit(done.stderr)
    report = subprocess.check_output([*_CI_BENCH, "report", str(result), "--format", "json"])
    [row] = json.loads(report)["rows"]
    return done.returncode, row, json.loads(result.read_text())["caveats"]


def names_the_cause(change: Change, explanation: dict | None) -> bool:
    if not (explanation and explanation["causes"]):
        return False
    first = explanation["causes"][0]["name"]
    return explanation["diagnosis"] == change.diagnosis and bool(re.fullmatch(change.first, first))


def flags_of(status: int, row: dict, caveats: list[dict]) -> list[str]:
    """Anything that is held against the change. An `unclear` time is counted apart."""
    return [
        *([f"exit status {status}"] if status not in (0, ExitStatus.INCONCLUSIVE) else []),
        *(["slower"] if row["verdict"] == "slower" else []),
        *(one["name"] for one in row["metrics"] if one["verdict"] in ("slower", "faster")),
        *(one["message"] for one in (row["error"], row["output_change"]) if one),
        *(one["message"] for one in caveats if one["kind"] != "device"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="only changes whose name matches this pattern")
    parser.add_argument("--only", choices=["bad", "harmless"])
    options = parser.parse_args()
    for kind, changes in (("bad", BAD), ("harmless", HARMLESS)):
        chosen = [one for one in changes if re.search(options.k, one.name)]
        if options.only not in (None, kind):
            continue
        passed = unclear = 0
        for change in chosen:
            with tempfile.TemporaryDirectory() as folder:
                status, row, caveats = checked(change, Path(folder))
            explanation, flags = row["explanation"], flags_of(status, row, caveats)
            good = names_the_cause(change, explanation) if kind == "bad" else not flags
            passed, unclear = passed + good, unclear + (row["verdict"] == "unclear")
            ratio = f"{row['ratio']:.2f}x" if row["ratio"] else ""
            print(f"{'ok  ' if good else 'MISS'} {change.name}: {row['verdict']} {ratio} {flags}")
            if explanation:
                print(f"     {explanation['summary']}", flush=True)
        outcome = "named the true cause first" if kind == "bad" else "raised no flag"
        print(
            f"{passed} of {len(chosen)} {kind} changes {outcome}; {unclear} unclear\n", flush=True
        )


if __name__ == "__main__":
    main()
