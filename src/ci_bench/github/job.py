"""What GitHub Actions tells a job about itself."""

import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from ci_bench.errors import UsageError
from ci_bench.results.files import read_limited
from ci_bench.results.record import CommitId, Record


class EventRepository(Record):
    full_name: str = ""
    default_branch: str | None = None


class BranchTip(Record):
    sha: CommitId
    repo: EventRepository | None = None
    """None once a fork has been deleted."""


class PullRequest(Record):
    number: int
    head: BranchTip
    base: BranchTip

    @property
    def from_fork(self) -> bool:
        head, base = self.head.repo, self.base.repo
        return base is not None and (head is None or head.full_name != base.full_name)


class Event(Record):
    pull_request: PullRequest | None = None
    repository: EventRepository = EventRepository()


@dataclass(frozen=True)
class Job:
    """Outside Actions, every field is empty."""

    event_name: str
    event: Event
    repository: str
    ref: str
    commit: str
    """On a pull request this is the merge commit, which its author never sees."""
    run_id: int | None
    server_url: str

    @classmethod
    def from_environment(cls) -> "Job":
        run_id = os.environ.get("GITHUB_RUN_ID", "")
        return cls(
            event_name=os.environ.get("GITHUB_EVENT_NAME", ""),
            event=_read_event(),
            repository=os.environ.get("GITHUB_REPOSITORY", ""),
            ref=os.environ.get("GITHUB_REF", ""),
            commit=os.environ.get("GITHUB_SHA", ""),
            run_id=int(run_id) if run_id.isdecimal() else None,
            server_url=(os.environ.get("GITHUB_SERVER_URL") or "https://github.com").rstrip("/"),
        )

    @property
    def run_url(self) -> str | None:
        if self.run_id is None or not self.repository:
            return None
        return f"{self.server_url}/{self.repository}/actions/runs/{self.run_id}"

    @property
    def is_push_to_default_branch(self) -> bool:
        branch = self.event.repository.default_branch
        return self.event_name == "push" and self.ref == f"refs/heads/{branch}"


def _read_event() -> Event:
    path = os.environ.get("GITHUB_EVENT_PATH")
    if not path:
        return Event()
    try:
        return Event.model_validate_json(read_limited(Path(path)))
    except ValidationError as error:
        first = error.errors()[0]
        cause = " ".join([*map(str, first["loc"]), first["msg"]])
        raise UsageError(f"GITHUB_EVENT_PATH, {path}, is not a GitHub event: {cause}") from error
