"""Listing and downloading a run's artifacts."""

from itertools import islice

import requests
from github import GithubException

from ci_bench.errors import UsageError
from ci_bench.github.api import Api
from ci_bench.github.artifacts import MOST_PACKED_BYTES, too_large, unpack
from ci_bench.github.client import TIMEOUT_SECONDS
from ci_bench.github.workflow_run import MOST_LISTED, READING_RUNS
from ci_bench.model.run import Record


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
