"""The one comment that each key has on a pull request, and the hidden marker that starts it.

The marker is the only state that is kept between runs. It says which run wrote the comment, which
slowdowns the comment shows, and which of them a maintainer has accepted with the label.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from github import GithubException
from github.IssueComment import IssueComment
from pydantic import AwareDatetime, StringConstraints, ValidationError

from ci_bench.errors import InfrastructureError
from ci_bench.github.api import Api, Operation, TokenOwner
from ci_bench.github.destination import KEY
from ci_bench.github.pull_request import LabelEvent
from ci_bench.judge.acceptance import Slowdowns
from ci_bench.model.record import Record
from ci_bench.model.run import CommitId

# GitHub's limit is in characters. Counting bytes is safe, since a character takes at least one.
COMMENT_LIMIT_BYTES = 65_536


class Acceptance(Record):
    """The slowdowns that a maintainer accepted by adding the label."""

    labelling: int
    """The id of the event that added the label."""
    covers: Slowdowns
    """The slowdowns that the comment showed at that moment."""


class Marker(Record):
    key: Annotated[str, StringConstraints(pattern=f"^{KEY}$")]
    commit: CommitId | None = None
    run_id: int | None = None
    """The id of the workflow run. A later run has a higher one, and a re-run keeps its id."""
    measured_at: AwareDatetime | None = None
    shown: Slowdowns = Slowdowns()
    acceptance: Acceptance | None = None

    @classmethod
    def read(cls, body: str) -> "Marker | None":
        """Parse the marker at the very start of a comment. One further down has been quoted."""
        match = re.match(r"<!-- ci-bench (\{.*?\}) -->", body)
        try:
            return cls.model_validate_json(match[1]) if match else None
        except ValidationError:
            return None

    @property
    def heading(self) -> str:
        """The text with which the comment starts."""
        return f"<!-- ci-bench {self.model_dump_json(exclude_defaults=True)} -->\n\n"

    def with_acceptance(self, acceptance: Acceptance | None) -> "Marker":
        return self.model_copy(update={"acceptance": acceptance})

    def is_newer_than(self, other: "Marker", current_head: str | None) -> bool:
        """Prefer the pull request's current head, then the later run, then the later measurement.

        The time comes last because an old commit can be measured late.
        """
        commits = (self.commit, other.commit)
        if self.commit != other.commit and current_head and current_head in commits:
            return current_head == self.commit
        if self.run_id is not None and other.run_id is not None:
            return self.run_id > other.run_id
        if self.measured_at is not None and other.measured_at is not None:
            return self.measured_at > other.measured_at
        return False


@dataclass(frozen=True)
class PreviousComment:
    marker: Marker
    updated_at: datetime
    """This is by GitHub's clock, so it can be compared with the time of a label."""


def acceptance_by(label: LabelEvent | None, previous: PreviousComment | None) -> Acceptance | None:
    """Return what the label accepts: the slowdowns that the comment showed when it was added.

    The first publish that sees the label stores these in the marker, and later ones reuse them.
    """
    if label is None:
        return None
    stored = previous and previous.marker.acceptance
    if stored and stored.labelling == label.id:
        return stored
    if previous and previous.updated_at <= label.created_at:
        return Acceptance(labelling=label.id, covers=previous.marker.shown)
    return Acceptance(labelling=label.id, covers=Slowdowns())


Composer = Callable[[PreviousComment | None], str | None]
"""Takes the existing comment, if any, and returns the whole new body, or None to write nothing."""


@dataclass(frozen=True)
class PostResult:
    outcome: Literal["posted", "updated", "unchanged", "superseded", "withheld"]
    url: str


class Thread:
    """The comments of one pull request."""

    def __init__(self, api: Api, number: int) -> None:
        self._name = f"{api.repository}#{number}"
        self._token_owner = TokenOwner(api.client)
        self._issue = api.client.get_repo(api.repository).get_issue(number)

    def post(self, marker: Marker, compose: Composer, current_head: str | None) -> PostResult:
        """Create or update the comment with this marker's key, unless a newer run wrote it."""
        commenting = Operation(f"comment on {self._name}", "pull-requests: write")
        return commenting.attempt(lambda: self._post_once(marker, compose, current_head))

    def _post_once(self, marker: Marker, compose: Composer, current_head: str | None) -> PostResult:
        for comment in self._comments():
            existing = Marker.read(comment.body or "")
            if existing is None or existing.key != marker.key or not self._is_ours(comment):
                continue
            if existing.is_newer_than(marker, current_head):
                return PostResult("superseded", comment.html_url)
            body = compose(PreviousComment(existing, comment.updated_at))
            if body is None or comment.body.strip() == body.strip():
                return PostResult("unchanged", comment.html_url)
            if _edit(comment, body):
                return PostResult("updated", comment.html_url)
        body = compose(None)
        if body is None:
            return PostResult("withheld", "")
        created = self._issue.create_comment(body)
        if not created.html_url:
            # A write to a renamed repository gets a redirect, which PyGithub takes for success.
            raise InfrastructureError(
                f"GitHub did not create the comment on {self._name}: was the repository renamed?"
            )
        return PostResult("posted", created.html_url)

    def _comments(self) -> Iterator[IssueComment]:
        """Yield the comments, fetching each page only when it is reached."""
        try:
            yield from self._issue.get_comments()
        except (TypeError, KeyError) as error:  # PyGithub raises these if the response is no list.
            raise InfrastructureError(
                "GITHUB_API_URL did not answer with a list of comments: is it the API's address?"
            ) from error

    def _is_ours(self, comment: IssueComment) -> bool:
        # The comment of a deleted account has no user.
        return comment.user is not None and self._token_owner.has_login(comment.user.login)


def _edit(comment: IssueComment, body: str) -> bool:
    """Replace the comment's body. Return False if someone has just deleted the comment."""
    try:
        comment.edit(body)
    except GithubException as error:
        if error.status != 404:
            raise
        return False
    return True
