"""Time the small `ops` suite on torch's and MLX's CPU backends. Exits 1 past the target."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ci_bench.model.files import read_run

TARGET_SECONDS = 120
TARGET_ROWS = 182


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    arguments = ["run", "--suite", "ops", "--size", "small", "--backend", "cpu,mlx_cpu"]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "ci_bench", *arguments, "--output", "run.json"]
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        run = read_run(Path(folder, "run.json"))
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    timed = sum(bool(one.processes) for one in run.measurements)
    errors = sum(bool(one.error) for one in run.measurements)
    print(f"ci-bench {' '.join(arguments)}")
    print(f"{timed} rows with a time and {errors} with an error, in {seconds:.1f} s")
    print(f"CPU time: {usage.ru_utime + usage.ru_stime:.1f} s")
    for caveat in run.caveats:
        print(f"caveat: {caveat.message}")
    met = (timed, errors) == (TARGET_ROWS, 0) and seconds < TARGET_SECONDS
    print(f"target of {TARGET_ROWS} rows in {TARGET_SECONDS} s: {'met' if met else 'missed'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
