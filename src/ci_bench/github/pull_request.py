"""Reading a pull request through the API, and setting the status of its commit.

An event holds the pull request as it was when the run started. The API gives it as it is now.
"""

from pydantic import AwareDatetime

from ci_bench.github.api import Api, Operation
from ci_bench.github.destination import DEFAULT_KEY, State
from ci_bench.github.job import Label, PullRequest, WorkflowRun
from ci_bench.model.record import Record
from ci_bench.report.wording import one_line

_READING = Operation("read the pull request", "pull-requests: read")
_SETTING_STATUS = Operation("set the commit status", "statuses: write")
# Both limits are GitHub's.
_MAX_LISTED_FILES = 3000
_MAX_DESCRIPTION_LENGTH = 140


class _ChangedFile(Record):
    filename: str
    previous_filename: str | None = None


class Account(Record):
    login: str


class LabelEvent(Record):
    id: int
    event: str
    created_at: AwareDatetime
    label: Label | None = None
    actor: Account | None = None


def fetch_pull_request(api: Api, number: int) -> PullRequest:
    return api.get(f"pulls/{number}", PullRequest, _READING)


def pull_request_of(api: Api, run: WorkflowRun, default_branch: str | None) -> PullRequest | None:
    """Find the open pull request whose head is the run's commit, if there still is one.

    It is looked up by its branch, because the run of a fork lists no pull requests.
    """
    repository, branch = run.source
    head = f"{repository.partition('/')[0]}:{branch}"
    matching = [
        pull
        for pull in api.paginate("pulls", PullRequest, _READING, head=head, state="open")
        if pull.head.sha == run.head_sha
        and pull.head.repo
        and pull.head.repo.full_name == repository
    ]
    # One branch can have pull requests into several others. Prefer that into the default branch.
    return min(matching, key=lambda pull: pull.base.ref != default_branch, default=None)


def changed_paths(api: Api, number: int) -> list[str] | None:
    """List the changed files, with both names of a renamed one, or None if there are too many."""
    files = list(api.paginate(f"pulls/{number}/files", _ChangedFile, _READING))
    if len(files) >= _MAX_LISTED_FILES:
        return None
    return [name for file in files for name in (file.filename, file.previous_filename) if name]


def last_label_event(api: Api, number: int, label: str) -> LabelEvent | None:
    """Find the event that last added this label to the pull request."""
    additions = (
        event
        for event in api.paginate(f"issues/{number}/events", LabelEvent, _READING)
        if event.event == "labeled" and event.label and event.label.is_named(label)
    )
    return max(additions, key=lambda event: event.id, default=None)


def set_status(
    api: Api, commit: str, key: str, state: State, description: str, url: str | None
) -> None:
    """Set the commit status of this key, which a branch's rules can require."""
    # GitHub refuses a description that holds a character of four bytes.
    text = "".join(char if ord(char) <= 0xFFFF else "?" for char in one_line(description))
    if len(text) > _MAX_DESCRIPTION_LENGTH:
        text = text[: _MAX_DESCRIPTION_LENGTH - 1] + "…"
    context = "ci-bench" if key == DEFAULT_KEY else f"ci-bench/{key}"
    body = {"state": state, "context": context, "description": text, "target_url": url}
    # Only the newest status of a context counts, so a retry that repeats it does no harm.
    _SETTING_STATUS.attempt(lambda: api.request("POST", f"statuses/{commit}", body=body))
