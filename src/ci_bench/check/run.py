"""`run`, which measures the working tree, and `record` and `compare`, which use its files."""

from collections.abc import Sequence
from pathlib import Path

from ci_bench.check.request import Request, policy_of
from ci_bench.config.project import Project
from ci_bench.errors import UsageError
from ci_bench.judge.stored import compare_runs
from ci_bench.measure.session import Interrupted, Session
from ci_bench.model.comparison import Comparison
from ci_bench.model.files import read_run
from ci_bench.model.run import Run
from ci_bench.store.store import open_store


def run(request: Request) -> Run:
    with Session(request.project, request.selection) as session:
        measured = session.measure_head(session.new_states())
        if session.signal_status:
            raise Interrupted(session.signal_status, measured)
        return measured


def record(project: Project, files: Sequence[Path]) -> list[Run]:
    runs = [(str(file), read_run(file)) for file in files]
    record_runs(project, runs)
    return [run for _, run in runs]


def record_runs(project: Project, runs: Sequence[tuple[str, Run]]) -> None:
    """Store all the runs, or none. Each comes with the name that an error calls it by."""
    for name, run in runs:
        if run.commit is None:
            imported = any(one.case.is_imported for one in run.measurements)
            raise UsageError(
                f"{name} was measured outside a git commit, so it cannot be stored"
                + "; import it with --commit" * imported
            )
    with open_store(project.settings.store, project.home) as store:
        store.add([run for _, run in runs])


def compare(project: Project, base: Path, head: Path) -> Comparison:
    return compare_runs(read_run(base), read_run(head), policy_of(project.settings))
