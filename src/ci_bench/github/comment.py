"""The pull request comment."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from github import GithubException
from github.IssueComment import IssueComment
from pydantic import AwareDatetime, StringConstraints, ValidationError

from ci_bench.errors import InfrastructureError
from ci_bench.github.api import Api, Identity, Purpose
from ci_bench.github.destination import KEY
from ci_bench.github.job import Label
from ci_bench.github.pull_request import READING_PULLS
from ci_bench.judge.acceptance import Slowdowns
from ci_bench.model.record import Record
from ci_bench.model.run import CommitId


class Acceptance(Record):
    labelling: int
    """The id of the event that added the label."""
    covers: Slowdowns
    """What the comment showed at that moment."""


class Marker(Record):
    key: Annotated[str, StringConstraints(pattern=f"^{KEY}$")]
    commit: CommitId | None = None
    run_id: int | None = None
    """Of the workflow run. It grows with each run, and a re-run keeps it."""
    measured_at: AwareDatetime | None = None
    shown: Slowdowns = Slowdowns()
    acceptance: Acceptance | None = None

    @classmethod
    def read(cls, body: str) -> "Marker | None":
        """Only at the very start: anywhere else, it has been quoted."""
        found = re.match(r"<!-- ci-bench (\{.*?\}) -->", body)
        try:
            return cls.model_validate_json(found[1]) if found else None
        except ValidationError:
            return None

    @property
    def heading(self) -> str:
        return f"<!-- ci-bench {self.model_dump_json(exclude_defaults=True)} -->\n\n"

    def is_newer_than(self, other: "Marker", head: str | None) -> bool:
        """`head` is the pull request's. The clock is last: an old commit can be measured late."""
        if self.commit != other.commit and head and head in (self.commit, other.commit):
            return head == self.commit
        if self.run_id is not None and other.run_id is not None:
            return self.run_id > other.run_id
        if self.measured_at is not None and other.measured_at is not None:
            return self.measured_at > other.measured_at
        return False


# GitHub counts characters, and no character is shorter than a byte.
COMMENT_LIMIT_BYTES = 65_536


@dataclass(frozen=True)
class Previous:
    marker: Marker
    written: datetime
    """By GitHub's clock."""


Composer = Callable[[Previous | None], str | None]
"""From the comment that is there, the whole new one. None posts nothing."""


@dataclass(frozen=True)
class Posted:
    outcome: Literal["posted", "updated", "unchanged", "superseded", "withheld"]
    url: str


class Thread:
    """The conversation of one pull request."""

    def __init__(self, api: Api, number: int) -> None:
        self._name = f"{api.repository}#{number}"
        self._identity = Identity(api.client)
        self._issue = api.client.get_repo(api.repository).get_issue(number)

    def post(self, marker: Marker, compose: Composer, current_head: str | None) -> Posted:
        """Create or update the comment with this marker's key, unless a newer run wrote it."""
        purpose = Purpose(f"comment on {self._name}", "pull-requests: write")
        return purpose.attempt(lambda: self._post_once(marker, compose, current_head))

    def _post_once(self, marker: Marker, compose: Composer, current_head: str | None) -> Posted:
        for comment in self._comments():
            found = Marker.read(comment.body or "")
            if found is None or found.key != marker.key or not self._is_ours(comment):
                continue
            if found.is_newer_than(marker, current_head):
                return Posted("superseded", comment.html_url)
            body = compose(Previous(found, comment.updated_at))
            if body is None or comment.body.strip() == body.strip():
                return Posted("unchanged", comment.html_url)
            if _edit(comment, body):
                return Posted("updated", comment.html_url)
        body = compose(None)
        if body is None:
            return Posted("withheld", "")
        created = self._issue.create_comment(body)
        if not created.html_url:
            # PyGithub takes the redirect that answers a write to a renamed repository for success.
            raise InfrastructureError(
                f"GitHub did not create the comment on {self._name}: was the repository renamed?"
            )
        return Posted("posted", created.html_url)

    def _comments(self) -> Iterator[IssueComment]:
        """A page is fetched only when it is reached."""
        try:
            yield from self._issue.get_comments()
        except (TypeError, KeyError) as error:  # PyGithub's way of saying "not a list".
            raise InfrastructureError(
                "GITHUB_API_URL did not answer with a list of comments: is it the API's address?"
            ) from error

    def _is_ours(self, comment: IssueComment) -> bool:
        # A deleted account leaves no user.
        return comment.user is not None and self._identity.is_us(comment.user.login)


def _edit(comment: IssueComment, body: str) -> bool:
    """False if someone has just deleted it."""
    try:
        comment.edit(body)
    except GithubException as error:
        if error.status != 404:
            raise
        return False
    return True


class Account(Record):
    login: str


class Labelling(Record):
    id: int
    event: str
    created_at: AwareDatetime
    label: Label | None = None
    actor: Account | None = None


def last_labelling(api: Api, number: int, label: str) -> Labelling | None:
    added = (
        one
        for one in api.listed(f"issues/{number}/events", Labelling, READING_PULLS)
        if one.event == "labeled" and one.label and one.label.name.casefold() == label.casefold()
    )
    return max(added, key=lambda one: one.id, default=None)


def acceptance_by(labelling: Labelling | None, previous: Previous | None) -> Acceptance | None:
    """A label is bound, by the first publish that meets it, to what the comment showed before."""
    if labelling is None:
        return None
    bound = previous and previous.marker.acceptance
    if bound and bound.labelling == labelling.id:
        return bound
    in_sight = previous and previous.written <= labelling.created_at
    shown = previous.marker.shown if previous and in_sight else Slowdowns()
    return Acceptance(labelling=labelling.id, covers=shown)
