"""Reading workflow runs, their jobs and their artifacts through the API."""

from collections.abc import Iterator
from itertools import islice

from pydantic import AwareDatetime

from ci_bench.errors import UsageError
from ci_bench.github.api import Api, Operation
from ci_bench.github.artifacts import MAX_PACKED_BYTES, too_large, unpack_results
from ci_bench.github.job import WorkflowRun
from ci_bench.model.record import Record

_READING = Operation("read the workflow run", "actions: read")
# A fork writes its own workflow, so without a limit it could make us list jobs or artifacts
# until the repository's hourly requests were used up.
_MAX_LISTED = 1000


class Step(Record):
    name: str
    conclusion: str | None = None


class RunJob(Record):
    """A job of a workflow run, as the API lists it."""

    id: int
    name: str
    status: str
    conclusion: str | None = None
    run_attempt: int = 1
    started_at: AwareDatetime | None = None
    """A job that a later attempt did not run again keeps its first time."""
    steps: list[Step] = []

    @property
    def ended(self) -> bool:
        return self.status == "completed"

    @property
    def failed_step(self) -> Step | None:
        failed = (step for step in self.steps if step.conclusion not in ("success", "skipped"))
        return next(failed, None)


class Artifact(Record):
    id: int
    name: str
    size_in_bytes: int
    created_at: AwareDatetime
    expired: bool = False

    def may_be_of(self, job: RunJob) -> bool:
        """One that is older than the job was left by an earlier attempt."""
        return job.started_at is None or self.created_at >= job.started_at


def fetch_run(api: Api, run_id: int) -> WorkflowRun:
    return api.get(f"actions/runs/{run_id}", WorkflowRun, _READING)


def sibling_runs(api: Api, run: WorkflowRun) -> Iterator[WorkflowRun]:
    """Yield the workflow's other runs for the same event, commit and branch, newest first.

    The list comes from an index that lags, so it can lack any of them.
    """
    runs = api.paginate(
        f"actions/workflows/{run.workflow_id}/runs",
        WorkflowRun,
        _READING,
        under="workflow_runs",
        head_sha=run.head_sha,
        event=run.event,
    )
    return (
        other
        for other in islice(runs, _MAX_LISTED)
        if other.id != run.id and other.source == run.source and other.conclusion != "skipped"
    )


def jobs_of(api: Api, run_id: int) -> list[RunJob]:
    """List the jobs of the run's latest attempt, which include those that were not run again."""
    jobs = api.paginate(f"actions/runs/{run_id}/jobs", RunJob, _READING, under="jobs")
    return list(islice(jobs, _MAX_LISTED))


def artifacts_of(api: Api, run_id: int) -> dict[str, Artifact]:
    """Return the run's artifacts by name. If several attempts left one, the newest counts."""
    listed = api.paginate(f"actions/runs/{run_id}/artifacts", Artifact, _READING, under="artifacts")
    # Ids do not always grow.
    oldest_first = sorted(islice(listed, _MAX_LISTED), key=lambda artifact: artifact.created_at)
    return {artifact.name: artifact for artifact in oldest_first}


def read_artifact(api: Api, artifact: Artifact) -> bytes:
    """Download the artifact, and return the content of its result file."""
    if artifact.expired:
        raise UsageError("the artifact has expired")
    if artifact.size_in_bytes > MAX_PACKED_BYTES:
        raise too_large(MAX_PACKED_BYTES)
    return unpack_results(_READING.attempt(lambda: _download(api, artifact)))


def _download(api: Api, artifact: Artifact) -> bytes:
    address = api.address(f"actions/artifacts/{artifact.id}/zip")
    with api.send("GET", address, stream=True) as response:
        content = bytearray()
        for chunk in response.iter_content(2**16):
            content += chunk
            if len(content) > MAX_PACKED_BYTES:
                raise too_large(MAX_PACKED_BYTES)
    return bytes(content)
