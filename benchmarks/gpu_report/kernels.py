"""Device time of single ops, beside CUPTI's sum of their kernels and Triton's `do_bench`.

Only CUDA has any of the three. The short form puts wall time and the profiler's sum of operators
through the same steps.
"""

import json
import sys
from collections.abc import Iterator, Mapping

from benchmarks.accuracy.cases import UNCHANGED, Case
from benchmarks.accuracy.ops import POOLS, sized_for_a_gpu
from benchmarks.accuracy.pull_request import PullRequest
from benchmarks.accuracy.scenarios import Scenario
from benchmarks.accuracy.tools.ci_bench_check import CiBenchCheck
from benchmarks.gpu_report.job import Job, device_time
from benchmarks.gpu_report.table import Line

SHORTEST_SECONDS = 20e-6
TOLERANCE = 0.05
_SUBJECT = "device time against CUPTI's sum, from 20 µs"


def measure(job: Job) -> Iterator[Line]:
    if job.backend == "mps":
        yield Line(_SUBJECT, "Metal has no device time")
        return
    cases = _cases(job)
    project = PullRequest(Scenario("kernels", 1, gpu=job.gpu), cases, job.scratch / "project")
    project.create(CiBenchCheck().benchmark_files(project))
    rows = job.measure(project.path, job.scratch / "run.json", "run")
    ours = {
        name: device_time(row)["value"] if job.gpu else row["seconds"] for name, row in rows.items()
    }
    command = [sys.executable, "-m", f"{__package__}.references", job.backend]
    finished = job.run([*command, project.path / "workloads.py", *ours]).require(0)
    references = json.loads(finished.stdout.splitlines()[-1])
    _log_each_case(job, {"ci-bench": ours, **references})
    sums = references["profiler"]
    subject = _SUBJECT if job.gpu else "wall time against the profiler's sum"
    found, agrees = agreement(ours, sums)
    yield Line(subject, found, f"all within {TOLERANCE:.0%}", agrees)
    if job.gpu:
        theirs = references.get("do_bench")
        found = agreement(theirs, sums)[0] if theirs else f"it failed: see {job.log.name}"
        yield Line("do_bench against the same", found)


def agreement(times: Mapping[str, float | None], sums: Mapping[str, float]) -> tuple[str, bool]:
    """Say how near the times are to the sums that are long enough, and whether all are near."""
    if not all(sums.values()):
        return "the profiler recorded nothing for some cases", False
    counted = [name for name, seconds in sums.items() if seconds >= SHORTEST_SECONDS]
    errors = [seconds / sums[name] - 1 for name in counted if (seconds := times.get(name))]
    near = sum(abs(error) <= TOLERANCE for error in errors)
    found = f"{near}/{len(counted)}"
    if errors:
        found += f", {min(errors):+.1%} to {max(errors):+.1%}"
    if len(errors) < len(counted):
        found += f", {len(counted) - len(errors)} without a time"
    return found, 0 < near == len(counted)


def _cases(job: Job) -> list[Case]:
    pool = POOLS["torch", "held-out"]
    ops, divisors = (sized_for_a_gpu(pool), (1, 3)) if job.gpu else (pool[:2], (1,))
    return [
        Case(f"{op.name}_{op.largest // divisor}", op, op.largest // divisor, 1, UNCHANGED)
        for op in ops
        for divisor in divisors
    ]


def _log_each_case(job: Job, times: Mapping[str, Mapping[str, float | None]]) -> None:
    with job.log.open("a", encoding="utf-8") as log:
        print(f"{'µs':<20}", *(f"{tool:>10}" for tool in times), file=log)
        for name in times["ci-bench"]:
            values = (one.get(name) for one in times.values())
            cells = (f"{value * 1e6:10.1f}" if value else f"{'-':>10}" for value in values)
            print(f"{name:<20}", *cells, file=log)
