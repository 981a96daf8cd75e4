"""`record` and `compare`, which work on saved runs."""

from collections.abc import Sequence
from pathlib import Path

from ci_bench.check.policy import policy_of
from ci_bench.config.project import Project
from ci_bench.errors import UsageError
from ci_bench.importers.rows import NO_PLACE
from ci_bench.judge.stored import compare_runs
from ci_bench.model.comparison import Comparison
from ci_bench.model.files import read_run
from ci_bench.model.run import Run
from ci_bench.store.store import open_store


def record(project: Project, files: Sequence[Path]) -> list[Run]:
    runs = [(str(file), read_run(file)) for file in files]
    record_runs(project, runs)
    return [run for _, run in runs]


def record_runs(project: Project, runs: Sequence[tuple[str, Run]]) -> None:
    """All of them, or none. Each comes with what to call it."""
    for name, run in runs:
        if run.commit is None:
            imported = any(one.case.framework == NO_PLACE for one in run.measurements)
            raise UsageError(
                f"{name} was measured outside a git commit, so it cannot be stored"
                + "; import it with --commit" * imported
            )
    with open_store(project.settings.store, project.home) as store:
        store.add([run for _, run in runs])


def compare(project: Project, base: Path, head: Path) -> Comparison:
    return compare_runs(read_run(base), read_run(head), policy_of(project.settings))
