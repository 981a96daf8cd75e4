"""A pull request with a real fault in each function, and what the check should say of each."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.accuracy.pull_request import PullRequest
from benchmarks.accuracy.scenarios import Scenario
from benchmarks.gpu_report.job import Job, device_time
from benchmarks.gpu_report.table import Line

_PROJECT = Path(__file__).with_name("project")
Row = Mapping[str, Any]


@dataclass(frozen=True)
class Fault:
    benchmark: str
    subject: str
    target: str
    is_seen: Callable[[Row], bool]
    backends: tuple[str, ...] = ("cuda", "mps", "cpu")
    depends_on_timing: bool = True


def _fails_as(kind: str) -> Callable[[Row], bool]:
    return lambda row: bool(row["error"]) and row["error"]["kind"] == kind


def _is_slower_for(diagnosis: str) -> Callable[[Row], bool]:
    return lambda row: row["verdict"] == "slower" and _diagnosis(row) == diagnosis


def _has_verdicts(wall: str, device: str) -> Callable[[Row], bool]:
    return lambda row: (row["verdict"], device_time(row)["verdict"]) == (wall, device)


def _is_quiet(row: Row) -> bool:
    alarms = {"slower", "faster"} & {metric["verdict"] for metric in row["metrics"]}
    return row["verdict"] == "same" and not (alarms or row["output_change"])


FAULTS = (
    # MPS does not check an index.
    Fault("lookup", "a device assert", "exception", _fails_as("exception"), ("cuda", "cpu"), False),
    Fault("workspace", "out of memory", "oom", _fails_as("oom"), depends_on_timing=False),
    Fault("decay", "an added .item()", "slower, and why", _is_slower_for("synchronisation")),
    Fault("attend", "a lost fused kernel", "slower, and why", _is_slower_for("lost fused kernel")),
    Fault("project", "a side stream", "both slower", _has_verdicts("slower", "slower"), ("cuda",)),
    Fault("step", "a heavier kernel", "device slower", _has_verdicts("same", "slower"), ("cuda",)),
    Fault("normalise", "no change", "same", _is_quiet),
)


def measure(job: Job) -> Iterator[Line]:
    faults = [fault for fault in FAULTS if job.backend in fault.backends]
    chosen = [option for fault in faults for option in ("-k", f"::{fault.benchmark}")]
    threshold = "50%" if job.short else "10%"
    project = _create(job.scratch / "project")
    check = ["check", "--base", "main", "--threshold", threshold, *chosen]
    rows = job.measure(project, job.log.with_suffix(".json"), *check)
    for fault in faults:
        row = rows[fault.benchmark]
        seen = fault.is_seen(row)
        yield Line(fault.subject, describe(row), fault.target, seen, fault.depends_on_timing)


def describe(row: Row) -> str:
    if row["error"]:
        return str(row["error"]["kind"])
    words = [_verdict(row), _diagnosis(row)]
    if (on_device := device_time(row))["verdict"] != "absent":
        words.insert(1, f"device {_verdict(on_device)}")
    return ", ".join(filter(None, words))


def _verdict(measure: Row) -> str:
    moved = measure["verdict"] in ("slower", "faster") and measure["ratio"]
    return str(measure["verdict"]) + (f" {measure['ratio'] - 1:+.0%}" if moved else "")


def _diagnosis(row: Row) -> str | None:
    return row["explanation"]["diagnosis"] if row["explanation"] else None


def _create(root: Path) -> Path:
    """Commit base's library, and leave head's in its place in the working tree."""
    (root / "benchmarks").mkdir(parents=True)
    shutil.copy(_PROJECT / "bench_model.py", root / "benchmarks")
    shutil.copy(_PROJECT / "base.py", root / "model.py")
    git = PullRequest(Scenario("faults", 1), [], root).git
    git("init", "--quiet", "--initial-branch=main")
    git("add", ".")
    git("commit", "--quiet", "--message", "Add the model")
    shutil.copy(_PROJECT / "head.py", root / "model.py")
    return root
