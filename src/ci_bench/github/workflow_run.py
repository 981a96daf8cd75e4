"""A workflow run and its jobs."""

from collections.abc import Iterator
from itertools import islice

from ci_bench.github.api import Api, Purpose
from ci_bench.github.job import WorkflowRun
from ci_bench.model.run import Record

READING_RUNS = Purpose("read the workflow run", "actions: read")
# A fork writes its own workflow, and must not use up the repository's requests.
MOST_LISTED = 1000


class Step(Record):
    name: str
    conclusion: str | None = None


class RunJob(Record):
    id: int
    name: str
    status: str
    conclusion: str | None = None
    steps: list[Step] = []

    @property
    def ended(self) -> bool:
        return self.status == "completed"

    @property
    def last_step(self) -> Step | None:
        """Where it went wrong."""
        return next(
            (one for one in self.steps if one.conclusion not in ("success", "skipped")), None
        )


def fetch_run(api: Api, run_id: int) -> WorkflowRun:
    return api.get(f"actions/runs/{run_id}", WorkflowRun, READING_RUNS)


def jobs_of(api: Api, run_id: int) -> list[RunJob]:
    """Of the latest attempt, which repeats the jobs that were not run again."""
    jobs = api.listed(f"actions/runs/{run_id}/jobs", RunJob, READING_RUNS, under="jobs")
    return list(islice(jobs, MOST_LISTED))


def runs_beside(api: Api, run: WorkflowRun) -> Iterator[WorkflowRun]:
    """The workflow's other runs for the same head, newest first."""
    runs = api.listed(
        f"actions/workflows/{run.workflow_id}/runs",
        WorkflowRun,
        READING_RUNS,
        under="workflow_runs",
        head_sha=run.head_sha,
        event=run.event,
    )
    return (one for one in runs if one.id != run.id and one.source == run.source)
