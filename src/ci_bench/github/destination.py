"""Where a report is published: the pull request, and the key of its comment and status."""

import re
from dataclasses import dataclass
from typing import Literal

from ci_bench.errors import UsageError
from ci_bench.git.command import web_address
from ci_bench.github.job import Job, PullRequest, has_summary

State = Literal["success", "pending", "failure", "error"]
"""The state of a commit status."""

DEFAULT_KEY = "default"
# A key stands in the comment's hidden marker, so it must not be able to close an HTML comment.
KEY = r"[A-Za-z0-9_.-]{1,64}"


def check_key(key: str) -> str:
    if not re.fullmatch(KEY, key):
        raise UsageError(f"a key is 1 to 64 letters, digits, '.', '_' or '-', not {key!r}")
    return key


@dataclass(frozen=True)
class Destination:
    job: Job
    key: str
    repository: str
    number: int | None
    """The pull request's number. Without one, the report goes only to the job summary."""
    run_id: int | None
    """The id of the workflow run that measured."""
    attempt: int = 1
    """Which attempt of that run it was."""
    head: str | None = None
    """The pull request's commit, if GitHub has told us which one was measured."""
    is_verdict: bool = True
    """Whether the report judges the pull request. A sweep's sets no status and has no label."""
    measured: bool = True
    """This is false for a run with no measuring job, which must not outrank an older run."""
    may_post: bool = True
    """Whether a comment may be created. An existing one is updated either way."""

    @classmethod
    def choose(
        cls, job: Job, key: str, repository: str | None = None, number: int | None = None
    ) -> "Destination":
        """Use the given repository and pull request, or by default the job's own."""
        if number is None and repository in (None, job.repository):
            number = job.event.pull_request_number
        if number is None and (repository is not None or not has_summary()):
            raise UsageError("there is no pull request to comment on: pass --repo and --pr")
        repository = job.repository if repository is None else repository
        if number is not None and not re.fullmatch(r"[\w-]+/(?!\.+$)[\w.-]+", repository, re.ASCII):
            found = f", not {repository!r}" if repository else ""
            raise UsageError(f"name the repository as --repo OWNER/NAME{found}")
        return cls(job, check_key(key), repository, number, job.run_id, job.run_attempt)

    @property
    def is_merge_queue(self) -> bool:
        """Whether the report is on a merge queue's commit, which gets a status but no comment."""
        event = self.job.event
        same = (self.job.repository, event.pull_request_number) == (self.repository, self.number)
        return event.merge_group is not None and same

    @property
    def repository_url(self) -> str | None:
        return web_address(f"{self.job.server_url}/{self.repository}")

    @property
    def run_url(self) -> str | None:
        return self.job.run_url(self.run_id)

    @property
    def triggering_pull_request(self) -> PullRequest | None:
        """The job's own pull request, if that is where the comment goes."""
        own = self.job.event.pull_request
        same = own and (self.job.repository, own.number) == (self.repository, self.number)
        return own if same else None

    def commit_to_show(self, measured: str | None) -> str | None:
        """Return the commit that the author knows: head, and not GitHub's merge commit."""
        if self.is_merge_queue:
            return self.head or measured or self.job.commit
        own = self.triggering_pull_request
        return self.head or (
            own.head.sha if own and measured in (None, self.job.commit) else measured
        )
