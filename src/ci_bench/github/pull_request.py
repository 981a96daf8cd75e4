"""Reading a pull request through the API, and setting the status of its commit.

An event holds the pull request as it was when the run started. The API gives it as it is now.
"""

from pydantic import AwareDatetime

from ci_bench.github.api import Account, Api, Operation, poll
from ci_bench.github.destination import DEFAULT_KEY, State
from ci_bench.github.job import Event, Label, PullRequest, WorkflowRun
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


class LabelEvent(Record):
    id: int
    event: str
    created_at: AwareDatetime
    label: Label | None = None
    actor: Account | None = None


def fetch_pull_request(api: Api, number: int, event: Event) -> PullRequest:
    """Read the pull request, once the API has caught up with the event that started the job."""
    return poll(
        lambda: api.get(f"pulls/{number}", PullRequest, _READING),
        lambda pull: not event.is_ahead_of(pull),
    )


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
    """Find the event that last added this label, which the pull request is known to have."""

    def last_addition() -> LabelEvent | None:
        additions = (
            event
            for event in api.paginate(f"issues/{number}/events", LabelEvent, _READING)
            if event.event == "labeled" and event.label and event.label.is_named(label)
        )
        return max(additions, key=lambda event: event.id, default=None)

    return poll(last_addition, bool)


def shortened(description: str, ending: str = "") -> str:
    """Join the two into text that a status can hold. Only the description is ever cut."""
    # GitHub refuses a description that holds a character of four bytes.
    text = "".join(char if ord(char) <= 0xFFFF else "?" for char in one_line(description))
    room = _MAX_DESCRIPTION_LENGTH - len(ending)
    return (text if len(text) <= room else text[: room - 1] + "…") + ending


def set_status(
    api: Api, commit: str, key: str, state: State, description: str, url: str | None
) -> None:
    """Set the commit status of this key, which a branch's rules can require."""
    text = shortened(description)
    context = "ci-bench" if key == DEFAULT_KEY else f"ci-bench/{key}"
    body = {"state": state, "context": context, "description": text, "target_url": url}
    # Only the newest status of a context counts, so a retry that repeats it does no harm.
    _SETTING_STATUS.attempt(lambda: api.request("POST", f"statuses/{commit}", body=body))
