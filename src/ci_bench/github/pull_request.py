"""A pull request and its commit status."""

from ci_bench.github.api import Api, Purpose
from ci_bench.github.destination import State
from ci_bench.github.job import PullRequest, WorkflowRun
from ci_bench.model.record import Record
from ci_bench.report.wording import one_line

READING_PULLS = Purpose("read the pull request", "pull-requests: read")
# The API lists no more.
_MOST_FILES = 3000


class _ChangedFile(Record):
    filename: str
    previous_filename: str | None = None


def fetch_pull_request(api: Api, number: int) -> PullRequest:
    return api.get(f"pulls/{number}", PullRequest, READING_PULLS)


def pull_request_of(api: Api, run: WorkflowRun, default_branch: str | None) -> PullRequest | None:
    """By its head, since a fork's run names none. None once it has closed or moved on."""
    source, branch = run.source
    head = f"{source.partition('/')[0]}:{branch}"
    matching = [
        one
        for one in api.listed("pulls", PullRequest, READING_PULLS, head=head, state="open")
        if one.head.sha == run.head_sha and one.head.repo and one.head.repo.full_name == source
    ]
    # One branch can be proposed to several.
    return min(matching, key=lambda one: one.base.ref != default_branch, default=None)


def changed_paths(api: Api, number: int) -> list[str] | None:
    """With the old names of renamed files. None where there are too many to list."""
    files = list(api.listed(f"pulls/{number}/files", _ChangedFile, READING_PULLS))
    if len(files) >= _MOST_FILES:
        return None
    return [name for one in files for name in (one.filename, one.previous_filename) if name]


_LONGEST_DESCRIPTION = 140


def set_status(
    api: Api, commit: str, key: str, state: State, description: str, url: str | None
) -> None:
    # GitHub refuses a description that holds a character of four bytes.
    text = "".join(char if ord(char) <= 0xFFFF else "?" for char in one_line(description))
    if len(text) > _LONGEST_DESCRIPTION:
        text = text[: _LONGEST_DESCRIPTION - 1] + "…"
    context = "ci-bench" if key == "default" else f"ci-bench/{key}"
    body = {"state": state, "context": context, "description": text, "target_url": url}
    setting = Purpose("set the commit status", "statuses: write")
    # The newest status of a context counts, so a repeat does no harm.
    setting.attempt(lambda: api.request("POST", f"statuses/{commit}", body=body))
