"""Where a report is published."""

import re
from dataclasses import dataclass
from typing import Literal

from ci_bench.errors import UsageError
from ci_bench.github.job import Job, PullRequest, has_summary

State = Literal["success", "pending", "failure", "error"]

# Nothing that could close an HTML comment.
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
    """Of the pull request. Without one, there is only the job summary."""
    run_id: int | None
    """Of the workflow run that measured."""
    head: str | None = None
    """The pull request's commit, where GitHub says which one was measured."""
    is_verdict: bool = True
    """A sweep is not: it sets no status, and has nothing to accept."""
    measured: bool = True
    """False for a run with no measuring job, whose word must not outrank an older run's results."""
    may_post: bool = True
    """Whether a comment is made where there is none."""

    @classmethod
    def choose(
        cls, job: Job, key: str, repository: str | None = None, number: int | None = None
    ) -> "Destination":
        own = job.event.pull_request
        if number is None and repository in (None, job.repository) and own is not None:
            number = own.number
        if number is None and (repository is not None or not has_summary()):
            raise UsageError("there is no pull request to comment on: pass --repo and --pr")
        repository = job.repository if repository is None else repository
        if number is not None and not re.fullmatch(r"[\w-]+/(?!\.+$)[\w.-]+", repository, re.ASCII):
            found = f", not {repository!r}" if repository else ""
            raise UsageError(f"name the repository as --repo OWNER/NAME{found}")
        return cls(job, check_key(key), repository, number, job.run_id)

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
        own = self.triggering_pull_request
        return self.head or (
            own.head.sha if own and measured in (None, self.job.commit) else measured
        )
