"""The one comment that a suite keeps on a pull request."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from github import Github, GithubException
from github.IssueComment import IssueComment
from github.NamedUser import NamedUser
from github.Organization import Organization

from ci_bench.errors import InfrastructureError
from ci_bench.github.marker import Marker
from ci_bench.github.retry import RefusedError, is_transient, with_retries

# GitHub counts characters, and no character is shorter than a byte.
COMMENT_LIMIT_BYTES = 65_536
_ACTIONS_BOT = "github-actions[bot]"
_ADVICE = {
    401: "GITHUB_TOKEN is wrong or has expired",
    403: "add `pull-requests: write` to the job's `permissions:`, or give the token that access",
    404: "check the repository and the number, and that the token can see them",
}


@dataclass(frozen=True)
class Posted:
    outcome: Literal["posted", "updated", "unchanged", "superseded"]
    url: str


class Thread:
    """The conversation of one pull request."""

    def __init__(self, client: Github, repository: str, number: int) -> None:
        self._client = client
        self._name = f"{repository}#{number}"
        self._issue = client.get_repo(repository).get_issue(number)
        self._pull_request = client.get_repo(repository).get_pull(number)

    def post(self, marker: Marker, markdown: str) -> Posted:
        """Create or update the comment with this marker's key, unless a newer run wrote it."""
        try:
            return with_retries(lambda: self._post_once(marker, marker.heading + markdown))
        except RefusedError as error:
            advice = _ADVICE.get(error.http_status)
            message = f"cannot comment on {self._name}: {error}" + (f"; {advice}" if advice else "")
            raise RefusedError(message, error.http_status) from error

    def _post_once(self, marker: Marker, body: str) -> Posted:
        for comment in self._comments():
            found = Marker.read(comment.body or "")
            if found is None or found.key != marker.key or not self._is_us(comment.user):
                continue
            if found.is_newer_than(marker, lambda: self._pull_request.head.sha):
                return Posted("superseded", comment.html_url)
            if comment.body.strip() == body.strip():
                return Posted("unchanged", comment.html_url)
            if _edit(comment, body):
                return Posted("updated", comment.html_url)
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

    def _is_us(self, author: NamedUser | Organization | None) -> bool:
        if author is None:  # A deleted account.
            return False
        if self._user_login is not None:
            return author.login == self._user_login
        return author.login == _ACTIONS_BOT or (
            author.type == "Bot" and author.login.removesuffix("[bot]") == self._app_name
        )

    @functools.cached_property
    def _user_login(self) -> str | None:
        """None for the token of Actions or of an app, which may not ask."""
        try:
            return self._client.get_user().login
        except GithubException as error:
            if error.status != 403 or is_transient(error):
                raise
            return None

    @functools.cached_property
    def _app_name(self) -> str | None:
        try:
            _, answer = self._client.requester.graphql_query("query { viewer { login } }", {})
        except GithubException as error:
            if is_transient(error):
                raise
            return None
        return str(answer["data"]["viewer"]["login"]).removesuffix("[bot]")


def _edit(comment: IssueComment, body: str) -> bool:
    """False if someone has just deleted it."""
    try:
        comment.edit(body)
    except GithubException as error:
        if error.status != 404:
            raise
        return False
    return True
