"""The stage that holds write permissions, and runs none of the project's code."""

from collections.abc import Sequence
from pathlib import Path

from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.flows.action.command import run_ci_bench
from ci_bench.github.job import Job
from ci_bench.results.files import read_run


def downloaded_results(folder: Path) -> list[Path]:
    """At any depth: an artifact gets a subfolder only when several are downloaded."""
    files = sorted(path for path in folder.rglob("*.json") if path.is_file())
    if not files:
        raise InfrastructureError(f"no results in {folder}: the measuring job's log says why")
    return files


def record_baseline(files: Sequence[Path], store: str, job: Job) -> None:
    for file in files:
        if (commit := read_run(file).commit) != job.commit:
            raise UsageError(
                f"{file} is of commit {commit}, not of this push, {job.commit}, "
                "so it cannot be a baseline"
            )
    if run_ci_bench(["record", f"--store={store}", "--", *map(str, files)]):
        advice = "; if the push was refused, add `contents: write` to the job's `permissions:`"
        raise InfrastructureError(
            f"the baseline was not recorded in {store}, and the log says why"
            + (advice if store.startswith("branch:") else "")
        )
