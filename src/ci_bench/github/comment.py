"""The one comment that each key has on a pull request, and the hidden marker that starts it.

The marker is the only state that is kept between runs. It says which run wrote the comment, which
slowdowns the comment shows, and which of them a maintainer has accepted with the label.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, StringConstraints, ValidationError

from ci_bench.github.api import Account, Api, Operation, RefusedError, ReplyError, TokenOwner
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
    attempt: int = 1
    waiting: bool = False
    """Whether the report still awaits a runner."""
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

        The time comes last because an old commit can be measured late. Within one attempt of a
        run, a report that awaits a runner is the older one, whenever it arrives.
        """
        commits = (self.commit, other.commit)
        if self.commit != other.commit and current_head and current_head in commits:
            return current_head == self.commit
        if self.run_id is not None and other.run_id is not None:
            return self._progress > other._progress
        if self.measured_at is not None and other.measured_at is not None:
            return self.measured_at > other.measured_at
        # A run that measured nothing never replaces the verdict of its commit.
        return self.commit == other.commit and self._has_measured and not other._has_measured

    @property
    def _progress(self) -> tuple[int, int, bool]:
        return self.run_id or 0, self.attempt, not self.waiting

    @property
    def _has_measured(self) -> bool:
        return self.run_id is not None or self.measured_at is not None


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


class _Comment(Record):
    id: int
    html_url: str
    updated_at: AwareDatetime
    body: str | None = None
    user: Account | None = None
    """The comment of a deleted account has no user."""


class Thread:
    """The comments of one pull request."""

    def __init__(self, api: Api, number: int) -> None:
        self._api, self._path = api, f"issues/{number}/comments"
        self._commenting = Operation(
            f"comment on {api.repository}#{number}", "pull-requests: write"
        )
        self._token_owner = TokenOwner(api)
        self._ids_by_key: dict[str, int] = {}

    def read(self, key: str) -> PreviousComment | None:
        """Return what our comment with this key says of itself, if there is one."""
        found = self._commenting.attempt(lambda: self._find(key))
        return found and PreviousComment(found[1], found[0].updated_at)

    def post(self, marker: Marker, compose: Composer, current_head: str | None) -> PostResult:
        """Create or update the comment with this marker's key, unless a newer run wrote it."""
        return self._commenting.attempt(lambda: self._post_once(marker, compose, current_head))

    def _post_once(self, marker: Marker, compose: Composer, current_head: str | None) -> PostResult:
        if found := self._find(marker.key):
            comment, existing = found
            if existing.is_newer_than(marker, current_head):
                return PostResult("superseded", comment.html_url)
            body = compose(PreviousComment(existing, comment.updated_at))
            if body is None or (comment.body or "").strip() == body.strip():
                return PostResult("unchanged", comment.html_url)
            if self._edit(comment, body):
                return PostResult("updated", comment.html_url)
        body = compose(None)
        if body is None:
            return PostResult("withheld", "")
        created = self._api.request("POST", self._path, body={"body": body})
        return PostResult("posted", str(created.get("html_url", "")))

    def _find(self, key: str) -> tuple[_Comment, Marker] | None:
        for comment in self._comments(self._ids_by_key.get(key)):
            marker = Marker.read(comment.body or "")
            if marker and marker.key == key and self._is_ours(comment):
                self._ids_by_key[key] = comment.id
                return comment, marker
        return None

    def _comments(self, likely: int | None) -> Iterator[_Comment]:
        """Yield the likely comment first, since a long thread takes many requests to list."""
        try:
            if likely:
                yield self._api.get(f"issues/comments/{likely}", _Comment, self._commenting)
        except RefusedError as error:
            if error.http_status != 404:
                raise
        yield from self._api.paginate(self._path, _Comment, self._commenting)

    def _is_ours(self, comment: _Comment) -> bool:
        return comment.user is not None and self._token_owner.has_login(comment.user.login)

    def _edit(self, comment: _Comment, body: str) -> bool:
        """Replace the comment's body. Return False if someone has just deleted the comment."""
        try:
            self._api.request("PATCH", f"issues/comments/{comment.id}", body={"body": body})
        except ReplyError as error:
            if error.status != 404:
                raise
            return False
        return True
