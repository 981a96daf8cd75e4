"""The client for one repository's REST API: requests, retries, and who owns the token.

Importing this loads PyGithub, which a job that only measures should not have to wait for.
"""

import functools
import itertools
import json
import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import sleep, time
from typing import Any, TypeVar

import requests
from github import Auth, Github, GithubException, RateLimitExceededException
from pydantic import BaseModel, ValidationError

from ci_bench import __version__
from ci_bench.errors import InfrastructureError, UsageError

Model = TypeVar("Model", bound=BaseModel)
Result = TypeVar("Result")

TIMEOUT_SECONDS = 30
PAGE_SIZE = 100
ATTEMPTS = 5
MAX_TOTAL_WAIT_SECONDS = 180
# GitHub asks clients to wait at least this long when a rate limit names no time.
_UNSTATED_WAIT_SECONDS = 60
_ACTIONS_BOT = "github-actions[bot]"
_API_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[\w./-]*)?")


class RefusedError(InfrastructureError):
    """GitHub refused a request, and trying again would not change that."""

    def __init__(self, message: str, http_status: int) -> None:
        super().__init__(message)
        self.http_status = http_status


class _AdvisedError(RefusedError):
    """A refusal whose message already holds advice, which an outer operation must not repeat."""


@dataclass(frozen=True)
class Operation:
    """Something that ci-bench does through the API, as an error message describes it."""

    description: str
    """The words that follow "cannot" in the message."""
    permission: str
    """The line that the job's `permissions:` needs for it."""

    def attempt(self, send: Callable[[], Result]) -> Result:
        """Call `send` with retries. If GitHub refuses, the error says what the user can do."""
        advice = {
            401: "GITHUB_TOKEN is wrong or has expired",
            403: f"add `{self.permission}` to the job's `permissions:`, "
            "or give the token that access",
            404: "check the repository and the number, and that the token can see them",
        }
        try:
            return _with_retries(send)
        except _AdvisedError:
            raise
        except RefusedError as error:
            parts = [f"cannot {self.description}: {error}", advice.get(error.http_status)]
            raise _AdvisedError("; ".join(filter(None, parts)), error.http_status) from error


@dataclass(frozen=True)
class Api:
    client: Github
    repository: str

    def get(self, path: str, model: type[Model], operation: Operation) -> Model:
        return _validate(model, operation.attempt(lambda: self.request("GET", path)), operation)

    def paginate(
        self, path: str, model: type[Model], operation: Operation, *, under: str = "", **query: str
    ) -> Iterator[Model]:
        """Yield the items of a list, fetching each page only when it is reached.

        Some endpoints wrap their list in an object, and `under` is then its key.
        """
        for number in itertools.count(1):
            paged = {**query, "per_page": PAGE_SIZE, "page": number}
            page = operation.attempt(functools.partial(self.request, "GET", path, query=paged))
            items = page.get(under) if under and isinstance(page, dict) else page
            if not isinstance(items, list):
                raise InfrastructureError(
                    f"cannot {operation.description}: GitHub's answer is no list"
                )
            yield from (_validate(model, item, operation) for item in items)
            if len(items) < PAGE_SIZE:
                return

    def request(
        self,
        verb: str,
        path: str,
        *,
        query: dict[str, Any] | None = None,
        body: dict[str, Any] | None = None,
    ) -> Any:
        """Send one request, with no retry, and return the JSON of the response."""
        address = f"/repos/{self.repository}/{path}"
        return self.client.requester.requestJsonAndCheck(verb, address, query, input=body)[1]


def connect(repository: str) -> Api:
    """Make a client from GITHUB_TOKEN and GITHUB_API_URL. This sends no request."""
    token = os.environ.get("GITHUB_TOKEN", "").strip()
    if not token:
        raise UsageError("GITHUB_TOKEN is not set, and commenting needs it")
    if not re.fullmatch(r"[!-~]+", token):
        # Otherwise requests would refuse the header, and print the token as it did so.
        raise UsageError("GITHUB_TOKEN holds a space or another character that no token has")
    url = (os.environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")
    if not _API_URL.fullmatch(url):
        raise UsageError("GITHUB_API_URL must look like https://HOST or https://HOST/api/v3")
    client = Github(
        auth=Auth.Token(token),
        base_url=url,
        user_agent=f"ci-bench/{__version__}",
        timeout=TIMEOUT_SECONDS,
        per_page=PAGE_SIZE,
        lazy=True,
        # PyGithub's own retry repeats a POST, which would double a comment.
        retry=None,
        seconds_between_requests=None,
        seconds_between_writes=None,
    )
    return Api(client, repository)


class TokenOwner:
    """The account that the token writes as: a person, a GitHub App, or the Actions bot."""

    def __init__(self, client: Github) -> None:
        self._client = client

    def has_login(self, login: str) -> bool:
        if self._user_login is not None:
            return login == self._user_login
        # Only a bot's login holds a bracket, so a person's comment costs no request.
        return login == _ACTIONS_BOT or (login.endswith("[bot]") and login == self._app_login)

    @property
    def login(self) -> str:
        return self._user_login or self._app_login or _ACTIONS_BOT

    @functools.cached_property
    def _user_login(self) -> str | None:
        """This is None for the token of Actions or of an app, to which `GET /user` answers 403."""
        try:
            return self._client.get_user().login
        except GithubException as error:
            if error.status != 403 or _is_transient(error):
                raise
            return None

    @functools.cached_property
    def _app_login(self) -> str | None:
        try:
            _, response = self._client.requester.graphql_query("query { viewer { login } }", {})
        except GithubException as error:
            if _is_transient(error):
                raise
            return None
        return f"{response['data']['viewer']['login'].removesuffix('[bot]')}[bot]"


def _validate(model: type[Model], document: object, operation: Operation) -> Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"])) or "form"
        message = f"cannot {operation.description}: GitHub's answer has an unexpected {field}"
        raise InfrastructureError(message) from error


def _with_retries(send: Callable[[], Result]) -> Result:
    """Call `send` again after a server error, a rate limit or a lost connection.

    A write that failed may still have been applied, so `send` must look before it writes.
    """
    waited = 0.0
    for attempt in range(1, ATTEMPTS + 1):
        wait = 2.0**attempt
        try:
            return send()
        except GithubException as error:
            cause = _describe(error)
            if not _is_transient(error):
                raise RefusedError(cause, error.status) from error
            wait = max(wait, _rate_limit_wait(error) or 0)
        except (requests.RequestException, json.JSONDecodeError) as error:
            cause = f"the connection to GitHub's API failed ({type(error).__name__})"
        if attempt == ATTEMPTS:
            break
        if waited + wait > MAX_TOTAL_WAIT_SECONDS:
            raise InfrastructureError(f"{cause}; try again in {math.ceil(wait / 60)} min")
        sleep(wait)
        waited += wait
    raise InfrastructureError(f"{cause}; gave up after {ATTEMPTS} attempts")


def _is_transient(error: GithubException) -> bool:
    return error.status >= 500 or _rate_limit_wait(error) is not None


def _rate_limit_wait(error: GithubException) -> float | None:
    """Return the seconds that a rate limit asks for, or None if the error is no rate limit."""
    if error.status not in (403, 429):
        return None
    headers = error.headers or {}
    if (seconds := str(headers.get("retry-after", ""))).isdecimal():
        return int(seconds)
    reset = str(headers.get("x-ratelimit-reset", ""))
    # Every response names a reset time, which matters only when no requests remain.
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0, int(reset) - time()) + 1
    if error.status == 429 or isinstance(error, RateLimitExceededException):
        return _UNSTATED_WAIT_SECONDS
    return None


def _describe(error: GithubException) -> str:
    message = error.data.get("message") if isinstance(error.data, dict) else None
    return f"GitHub answered {error.status}" + (f" ({message})" if message else "")
