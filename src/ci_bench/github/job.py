"""What GitHub Actions tells the current job, and what the job tells it."""

import os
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


class EventRepository(Record):
    full_name: str = ""
    default_branch: str | None = None


class Label(Record):
    name: str


class BranchTip(Record):
    sha: CommitId
    ref: str = ""
    repo: EventRepository | None = None
    """None once a fork has been deleted."""


class PullRequest(Record):
    number: int
    head: BranchTip
    base: BranchTip
    draft: bool = False
    labels: list[Label] = []

    def has_label(self, name: str) -> bool:
        return any(label.name.casefold() == name.casefold() for label in self.labels)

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
    run_started_at: AwareDatetime | None = None
    """Of its latest attempt."""

    @property
    def source(self) -> tuple[str, str]:
        """The repository and the branch."""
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


class Event(Record):
    action: str = ""
    label: Label | None = None
    changes: dict[str, object] = {}
    pull_request: PullRequest | None = None
    workflow_run: WorkflowRun | None = None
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
    workflow_file: str
    """From the top of the repository."""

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
            # OWNER/NAME/PATH@REF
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
    def measures_default_branch(self) -> bool:
        """A schedule always runs there."""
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


Level = Literal["notice", "warning", "error"]

SUMMARY_LIMIT_BYTES = 2**20


def new_folder(purpose: str) -> Path:
    """The runner removes it when the job ends."""
    return Path(tempfile.mkdtemp(prefix=f"ci-bench-{purpose}.", dir=os.environ.get("RUNNER_TEMP")))


def has_summary() -> bool:
    return bool(os.environ.get("GITHUB_STEP_SUMMARY"))


def summary_room() -> int:
    """In bytes. GitHub drops the whole of a step's summary once it passes the limit."""
    path = Path(os.environ.get("GITHUB_STEP_SUMMARY") or os.devnull)
    return SUMMARY_LIMIT_BYTES - (path.stat().st_size if path.is_file() else 0)


def write_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown)


def set_output(name: str, value: object) -> None:
    end = secrets.token_hex(16)
    _append("GITHUB_OUTPUT", f"{name}<<{end}\n{value}\n{end}\n")


def in_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def announce(level: Level, message: str, file: str = "", line: int | None = None) -> None:
    """In Actions, the message also shows on the run's page, and on that line of the change."""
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
    """Keeps the runner from obeying `::` lines. Only for stdout: stderr is read out of step."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        # A command must start its line, and a killed process may have left one open.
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
