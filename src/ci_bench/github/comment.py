"""The one comment that a suite keeps on a pull request."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from github import GithubException
from github.IssueComment import IssueComment

from ci_bench.errors import InfrastructureError
from ci_bench.github.api import Api, Purpose
from ci_bench.github.identity import Identity
from ci_bench.github.marker import Marker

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
