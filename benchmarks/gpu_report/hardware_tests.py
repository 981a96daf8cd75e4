"""The hardware tests. This is also pytest's plugin, which notes each outcome as it comes.

A run that is stopped at its time limit writes no summary, and those notes are all that is left.
"""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.gpu_report.job import Job, PartFailed
from benchmarks.gpu_report.table import Line

_NOTES = "GPU_REPORT_NOTES"
_NOT_REACHED = "not reached"
_SELECTIONS = {"cuda": "cuda", "mps": "mps or mlx_gpu", "cpu": "cuda"}
_PROCESSES = 6


def measure(job: Job) -> Iterator[Line]:
    notes = job.scratch / "outcomes.jsonl"
    variables = {_NOTES: str(notes), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    if not job.gpu:
        variables["CUDA_VISIBLE_DEVICES"] = ""  # The short form only shows that they load.
    pytest = [sys.executable, "-m", "pytest", "tests/hardware", "-k", _SELECTIONS[job.backend]]
    pytest += ["-v", "-rP", "-p", __name__, "-p", "no:cacheprovider"]
    job.run([*pytest, "-m", "hardware", "--collect-only", "-qq"], variables=variables).require(0)
    processes = min(_PROCESSES, os.cpu_count() or 1) if job.gpu else 0
    together = ["-m", "hardware and shares_gpu", "-p", "xdist.plugin", "-n", str(processes)]
    job.run([*pytest, *together], variables=variables)
    if job.gpu:
        job.run([*pytest, "-m", "hardware and not shares_gpu"], variables=variables)
    yield summarise(notes, on_gpu=bool(job.gpu))


def summarise(notes: Path, *, on_gpu: bool) -> Line:
    outcomes: dict[str, str] = {}
    for test, outcome in map(json.loads, notes.read_text(encoding="utf-8").splitlines()):
        # A test has an outcome for its set-up, its call and its teardown, and a failure stands.
        if outcomes.get(test, _NOT_REACHED) == _NOT_REACHED or outcome == "failed":
            outcomes[test] = outcome
    counts = Counter(outcomes.values())
    found = ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items()))
    if not on_gpu:
        if not counts["skipped"] or counts["failed"]:
            raise PartFailed(found)
        return Line("hardware tests", f"{len(outcomes)} load, and have no GPU to run on")
    all_pass = counts["passed"] > 0 and counts.keys() <= {"passed", "skipped"}
    return Line("hardware tests", found, "all pass", all_pass, depends_on_timing=False)


def pytest_collection_finish(session: Any) -> None:
    for item in session.items:
        _note(item.nodeid, _NOT_REACHED)


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" or not report.passed:
        _note(report.nodeid, report.outcome)
    if report.failed and "PYTEST_XDIST_WORKER" not in os.environ:
        print(f"\n{report.longreprtext}", flush=True)


def _note(test: str, outcome: str) -> None:
    with Path(os.environ[_NOTES]).open("a", encoding="utf-8") as notes:
        notes.write(json.dumps([test, outcome]) + "\n")
