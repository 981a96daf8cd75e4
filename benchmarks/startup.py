"""Time `ci-bench --help`, beside an interpreter that does nothing. Exits 1 past the target."""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

TARGET_SECONDS = 0.3


def seconds_to_run(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def median_seconds(label: str, command: list[str], runs: int) -> float:
    seconds_to_run(command)  # writes the bytecode, which a user pays for only once
    times = [seconds_to_run(command) for _ in range(runs)]
    median = statistics.median(times)
    print(f"{label}: median {median:.3f} s, {min(times):.3f} to {max(times):.3f} s in {runs} runs")
    return median


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    runs = parser.parse_args().runs
    if runs < 1:
        parser.error("--runs must be at least 1")
    median_seconds("python -c pass", [sys.executable, "-c", "pass"], runs)
    program = str(Path(sys.executable).with_name("ci-bench"))
    met = median_seconds("ci-bench --help", [program, "--help"], runs) < TARGET_SECONDS
    print(f"target of {TARGET_SECONDS} s: {'met' if met else 'missed'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
