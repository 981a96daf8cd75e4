"""Downloading a run's artifacts. A pull request's code made them, so nothing in them is trusted."""

import io
import zipfile
import zlib
from itertools import islice

import requests
from github import GithubException

from ci_bench.errors import UsageError
from ci_bench.github.api import Api
from ci_bench.github.client import TIMEOUT_SECONDS
from ci_bench.github.workflow_run import MOST_LISTED, READING_RUNS
from ci_bench.results.record import Record

MOST_PACKED_BYTES = 64 * 2**20
MOST_UNPACKED_BYTES = 128 * 2**20
MOST_ENTRIES = 16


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
    """Its one JSON file, read in memory: no name in it ever becomes a path."""
    if artifact.expired:
        raise UsageError("the artifact has expired")
    if artifact.size_in_bytes > MOST_PACKED_BYTES:
        raise _too_large(MOST_PACKED_BYTES)
    return _unpack(READING_RUNS.attempt(lambda: _download(api, artifact)))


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
                raise _too_large(MOST_PACKED_BYTES)
    return bytes(content)


def _unpack(packed: bytes) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            entries = archive.infolist()
            results = [one for one in entries if one.filename.endswith(".json")]
            if len(results) != 1 or len(entries) > MOST_ENTRIES:
                raise UsageError("the artifact does not hold exactly one result file")
            # Only these two methods are unpacked a piece at a time.
            if results[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise UsageError("the artifact is packed by an unknown method")
            with archive.open(results[0]) as file:
                content = file.read(MOST_UNPACKED_BYTES + 1)  # The stated size can lie.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise UsageError("the artifact is not a sound zip file") from error
    if len(content) > MOST_UNPACKED_BYTES:
        raise _too_large(MOST_UNPACKED_BYTES)
    return content


def _too_large(limit: int) -> UsageError:
    return UsageError(f"the artifact is larger than the limit of {limit >> 20} MiB")
