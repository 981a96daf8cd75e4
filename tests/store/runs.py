"""Made-up runs, and a repository to keep them in."""

import hashlib
from pathlib import Path

from ci_bench.git.command import git
from ci_bench.model.run import Case, Failure, Measurement, ProcessSamples, Run

FILE = "benchmarks/bench_ops.py"
TARGET = "cpu/python"


def commit_id(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def measured(name="add", seconds=1.0, *, source="v1", threshold=None, metrics=(), **fields):
    """`seconds` is one number, or one for each worker. `metrics` holds (spec, value) pairs."""
    workers = seconds if isinstance(seconds, list) else [seconds]
    values = {spec.name: [value] for spec, value in metrics}
    case = Case(
        id=f"{FILE}::{name}", file=FILE, benchmark=name, source_hash=source, threshold=threshold
    )
    return Measurement(
        case=case,
        backend=fields.pop("backend", "cpu"),
        metrics=[spec for spec, _ in metrics],
        processes=[ProcessSamples(calls=1, seconds=[one], metrics=values) for one in workers],
        **fields,
    )


def failed(name="add", kind="exception", message="ValueError: bad shape"):
    return measured(name, [], error=Failure(kind=kind, message=message, details="Traceback"))


def failed_import():
    error = Failure(kind="exception", message="ImportError: no kernels")
    return Measurement(case=Case(id=FILE, file=FILE, benchmark=FILE), backend="cpu", error=error)


def run_at(number, *measurements, runner="box", torch="2.8", **fields):
    return Run(
        commit=commit_id(number),
        runner=runner,
        fingerprints={TARGET: {"cpu": "M4", "torch": torch}},
        measurements=list(measurements or [measured()]),
        **fields,
    )


def ancestors_of(number):
    return [commit_id(one) for one in range(number, -1, -1)]


def new_repository(folder: Path) -> Path:
    folder.mkdir()
    git(folder, "init", "--initial-branch=main")
    (folder / "code.py").write_text("pass\n")
    git(folder, "add", "code.py")
    git(folder, "-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-m", "Start")
    return folder
