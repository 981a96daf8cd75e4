"""A workflow run, its jobs and its artifacts."""

from collections.abc import Iterator
from itertools import islice

import requests
from github import GithubException

from ci_bench.errors import UsageError
from ci_bench.github.api import TIMEOUT_SECONDS, Api, Purpose
from ci_bench.github.artifacts import MOST_PACKED_BYTES, too_large, unpack
from ci_bench.github.job import WorkflowRun
from ci_bench.model.record import Record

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


class Artifact(Record):
    id: int
    name: str
    size_in_bytes: int
    expired: bool = False


def artifacts_of(api: Api, run_id: int) -> dict[str, Artifact]:
    """By name. Each attempt of a run can leave its own, and the newest counts."""
    path = f"actions/runs/{run_id}/artifacts"
    found = islice(api.listed(path, Artifact, READING_RUNS, under="artifacts"), MOST_LISTED)
    return {one.name: one for one in sorted(found, key=lambda one: one.id)}


def read_artifact(api: Api, artifact: Artifact) -> bytes:
    if artifact.expired:
        raise UsageError("the artifact has expired")
    if artifact.size_in_bytes > MOST_PACKED_BYTES:
        raise too_large(MOST_PACKED_BYTES)
    return unpack(READING_RUNS.attempt(lambda: _download(api, artifact)))


def _download(api: Api, artifact: Artifact) -> bytes:
    requester = api.client.requester

    # As `auth`, it beats a .netrc. requests drops it at the redirect to the storage host.
    def authorise(request: requests.PreparedRequest) -> requests.PreparedRequest:
        assert requester.auth
        request.headers["Authorization"] = f"Bearer {requester.auth.token}"
        return request

    url = f"{requester.base_url}/repos/{api.repository}/actions/artifacts/{artifact.id}/zip"
    with requests.get(url, auth=authorise, stream=True, timeout=TIMEOUT_SECONDS) as answer:
        if not answer.ok:
            headers = {name.lower(): value for name, value in answer.headers.items()}
            raise GithubException(answer.status_code, headers=headers)
        content = bytearray()
        for chunk in answer.iter_content(2**16):
            content += chunk
            if len(content) > MOST_PACKED_BYTES:
                raise too_large(MOST_PACKED_BYTES)
    return bytes(content)
