"""The current Actions job: its event and environment, and its log, outputs and summary.

The models of a pull request and a workflow run fit both an event and the API's responses.
"""

import os
import re
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, ValidationError

from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.model.files import read_limited
from ci_bench.model.record import Record
from ci_bench.model.run import CommitId

Level = Literal["notice", "warning", "error"]

SUMMARY_LIMIT_BYTES = 2**20


class EventRepository(Record):
    full_name: str = ""
    default_branch: str | None = None


class Label(Record):
    name: str

    def is_named(self, name: str) -> bool:
        return self.name.casefold() == name.casefold()


class BranchTip(Record):
    sha: CommitId
    ref: str = ""
    repo: EventRepository | None = None
    """This is None once a fork has been deleted."""


class PullRequest(Record):
    number: int
    head: BranchTip
    base: BranchTip
    draft: bool = False
    labels: list[Label] = []

    def has_label(self, name: str) -> bool:
        return any(label.is_named(name) for label in self.labels)

    @property
    def from_fork(self) -> bool:
        head, base = self.head.repo, self.base.repo
        return base is not None and (head is None or head.full_name != base.full_name)


class WorkflowRun(Record):
    id: int
    workflow_id: int
    event: str
    status: str | None = None
    conclusion: str | None = None
    head_sha: CommitId
    head_branch: str | None = None
    head_repository: EventRepository | None = None
    run_attempt: int = 1
    run_started_at: AwareDatetime | None = None
    """When its latest attempt started."""

    @property
    def source(self) -> tuple[str, str]:
        """The repository and the branch that the commit came from."""
        return (
            self.head_repository.full_name if self.head_repository else "",
            self.head_branch or "",
        )

    @property
    def is_under_way(self) -> bool:
        return self.status != "completed" and not self.awaits_approval

    @property
    def awaits_approval(self) -> bool:
        return "action_required" in (self.status, self.conclusion)


class MergeGroup(Record):
    """A pull request in a merge queue, on top of those that are ahead of it."""

    head_sha: CommitId
    head_ref: str = ""
    base_sha: CommitId

    @property
    def pull_request_number(self) -> int | None:
        """The event gives the number only in the name of the queue's branch."""
        named = re.search(r"/pr-(\d{1,10})-[0-9a-f]+$", self.head_ref)
        return int(named[1]) if named else None


class Event(Record):
    action: str = ""
    before: str | None = None
    """The commit that a push has replaced."""
    label: Label | None = None
    changes: dict[str, object] = {}
    pull_request: PullRequest | None = None
    merge_group: MergeGroup | None = None
    workflow_run: WorkflowRun | None = None
    repository: EventRepository = EventRepository()

    @property
    def pull_request_number(self) -> int | None:
        if self.merge_group:
            return self.merge_group.pull_request_number
        return self.pull_request.number if self.pull_request else None

    @property
    def changes_base(self) -> bool:
        return self.action == "edited" and "base" in self.changes

    @property
    def is_label_or_text(self) -> bool:
        """Whether only a pull request's labels, title or description changed."""
        return self.label is not None or (self.action == "edited" and not self.changes_base)

    def is_ahead_of(self, pull: PullRequest) -> bool:
        """Tell whether the API's pull request still lacks the change that this event announces."""
        if self.pull_request is None or self.pull_request.number != pull.number:
            return False
        if self.label:
            return pull.has_label(self.label.name) != (self.action == "labeled")
        if self.action == "ready_for_review":
            return pull.draft
        return pull.head.sha == self.before


@dataclass(frozen=True)
class Job:
    """What GitHub Actions tells the current job. Outside Actions, the fields are empty."""

    event_name: str
    event: Event
    repository: str
    ref: str
    commit: str
    """On a pull request this is the merge commit, which its author never sees."""
    run_id: int | None
    run_attempt: int
    server_url: str
    workflow_file: str
    """The path of the workflow's file, relative to the repository's root."""

    @classmethod
    def from_environment(cls) -> "Job":
        run_id = os.environ.get("GITHUB_RUN_ID", "")
        attempt = os.environ.get("GITHUB_RUN_ATTEMPT", "")
        return cls(
            event_name=os.environ.get("GITHUB_EVENT_NAME", ""),
            event=_read_event(),
            repository=os.environ.get("GITHUB_REPOSITORY", ""),
            ref=os.environ.get("GITHUB_REF", ""),
            commit=os.environ.get("GITHUB_SHA", ""),
            run_id=int(run_id) if run_id.isdecimal() else None,
            run_attempt=int(attempt) if attempt.isdecimal() else 1,
            server_url=_server_url(),
            # The variable has the form OWNER/NAME/PATH@REF.
            workflow_file=os.environ.get("GITHUB_WORKFLOW_REF", "")
            .split("/", 2)[-1]
            .partition("@")[0],
        )

    @property
    def repository_url(self) -> str | None:
        return f"{self.server_url}/{self.repository}" if self.repository else None

    def run_url(self, run_id: int | None) -> str | None:
        return (
            f"{self.repository_url}/actions/runs/{run_id}" if run_id and self.repository else None
        )

    @property
    def is_sweep(self) -> bool:
        """A sweep is a run that someone started by hand, with their own choice of what to run."""
        return self.event_name == "workflow_dispatch"

    @property
    def is_on_merge_commit(self) -> bool:
        """Whether `commit` is the merge commit that GitHub makes for an open pull request."""
        return self.ref.startswith("refs/pull/")

    @property
    def measures_default_branch(self) -> bool:
        """Whether this is a push to the default branch, or a schedule, which always runs there."""
        on_default = self.ref == f"refs/heads/{self.event.repository.default_branch}"
        return self.event_name == "schedule" or (self.event_name == "push" and on_default)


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


def new_folder(purpose: str) -> Path:
    """Create a temporary folder, which the runner removes when the job ends."""
    return Path(tempfile.mkdtemp(prefix=f"ci-bench-{purpose}.", dir=os.environ.get("RUNNER_TEMP")))


def has_summary() -> bool:
    return bool(os.environ.get("GITHUB_STEP_SUMMARY"))


def summary_room() -> int:
    """Return the bytes left in the step's summary. GitHub drops all of one that is too large."""
    path = Path(os.environ.get("GITHUB_STEP_SUMMARY") or os.devnull)
    return SUMMARY_LIMIT_BYTES - (path.stat().st_size if path.is_file() else 0)


def write_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown)


def set_output(name: str, value: object) -> None:
    delimiter = secrets.token_hex(16)
    _append("GITHUB_OUTPUT", f"{name}<<{delimiter}\n{value}\n{delimiter}\n")


def in_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def workflow_repository_url() -> str | None:
    """Return the address of the workflow's repository, without reading the job's event."""
    repository = os.environ.get("GITHUB_REPOSITORY")
    return f"{_server_url()}/{repository}" if repository else None


def _server_url() -> str:
    return (os.environ.get("GITHUB_SERVER_URL") or "https://github.com").rstrip("/")


def announce(level: Level, message: str, file: str = "", line: int | None = None) -> None:
    """Log a message. In Actions it also shows on the run's page, and on that line of the diff."""
    if not in_actions():
        print(f"ci-bench: {message}", file=sys.stderr)
        return
    place = f",file={_escaped(file).replace(':', '%3A').replace(',', '%2C')}" if file else ""
    if file and line:
        place += f",line={line}"
    print(f"::{level} title=ci-bench{place}::{_escaped(message)}", flush=True)


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


@contextmanager
def commands_stopped() -> Iterator[None]:
    """Keep the runner from obeying the workflow commands, `::name::`, that are printed meanwhile.

    This covers only stdout, because the runner does not read stderr in step with it.
    """
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        # A command must start its line, and a killed process may have left a line unfinished.
        print(f"\n::{token}::", flush=True)


def _append(variable: str, text: str) -> None:
    path = os.environ.get(variable)
    if not path:
        return
    try:
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InfrastructureError(f"cannot write {variable}, {path}: {error.strerror}") from error
