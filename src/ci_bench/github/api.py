"""The client for one repository's REST API."""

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

Result = TypeVar("Result")

ATTEMPTS = 5
MAX_TOTAL_WAIT_SECONDS = 180
# GitHub asks for at least this when a rate limit names no time.
_UNSTATED_WAIT_SECONDS = 60


class RefusedError(InfrastructureError):
    """An answer that another try would not change."""

    def __init__(self, message: str, http_status: int) -> None:
        super().__init__(message)
        self.http_status = http_status


def with_retries(operation: Callable[[], Result]) -> Result:
    """A failed write may still have been applied, so `operation` must look before it writes."""
    waited = 0.0
    for attempt in range(1, ATTEMPTS + 1):
        wait = 2.0**attempt
        try:
            return operation()
        except GithubException as error:
            cause = _describe(error)
            if not is_transient(error):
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


def is_transient(error: GithubException) -> bool:
    return error.status >= 500 or _rate_limit_wait(error) is not None


def _rate_limit_wait(error: GithubException) -> float | None:
    if error.status not in (403, 429):
        return None
    headers = error.headers or {}
    if (seconds := str(headers.get("retry-after", ""))).isdecimal():
        return int(seconds)
    reset = str(headers.get("x-ratelimit-reset", ""))
    # Every answer names a reset time; it matters only when nothing remains.
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0, int(reset) - time()) + 1
    if error.status == 429 or isinstance(error, RateLimitExceededException):
        return _UNSTATED_WAIT_SECONDS
    return None


def _describe(error: GithubException) -> str:
    message = error.data.get("message") if isinstance(error.data, dict) else None
    return f"GitHub answered {error.status}" + (f" ({message})" if message else "")


Answer = TypeVar("Answer", bound=BaseModel)

PAGE_SIZE = 100


class _Explained(RefusedError):
    """So that an attempt within an attempt gives its advice once."""


@dataclass(frozen=True)
class Purpose:
    doing: str
    """Follows "cannot" in a message."""
    permission: str
    """The line of `permissions:` that it needs."""

    def attempt(self, operation: Callable[[], Result]) -> Result:
        advice = {
            401: "GITHUB_TOKEN is wrong or has expired",
            403: f"add `{self.permission}` to the job's `permissions:`, "
            "or give the token that access",
            404: "check the repository and the number, and that the token can see them",
        }
        try:
            return with_retries(operation)
        except _Explained:
            raise
        except RefusedError as error:
            parts = [f"cannot {self.doing}: {error}", advice.get(error.http_status)]
            raise _Explained("; ".join(filter(None, parts)), error.http_status) from error


@dataclass(frozen=True)
class Api:
    client: Github
    repository: str

    def get(self, path: str, model: type[Answer], purpose: Purpose) -> Answer:
        return _validated(model, purpose.attempt(lambda: self.request("GET", path)), purpose)

    def listed(
        self, path: str, model: type[Answer], purpose: Purpose, *, under: str = "", **query: str
    ) -> Iterator[Answer]:
        """A page is fetched only when it is reached. `under` is the key of a wrapped list."""
        for number in itertools.count(1):
            paged = {**query, "per_page": PAGE_SIZE, "page": number}
            page = purpose.attempt(lambda: self.request("GET", path, query=paged))  # noqa: B023
            items = page.get(under) if under and isinstance(page, dict) else page
            if not isinstance(items, list):
                raise InfrastructureError(f"cannot {purpose.doing}: GitHub's answer is no list")
            yield from (_validated(model, item, purpose) for item in items)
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
        """One try."""
        address = f"/repos/{self.repository}/{path}"
        return self.client.requester.requestJsonAndCheck(verb, address, query, input=body)[1]


def _validated(model: type[Answer], document: object, purpose: Purpose) -> Answer:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"])) or "form"
        message = f"cannot {purpose.doing}: GitHub's answer has an unexpected {place}"
        raise InfrastructureError(message) from error


TIMEOUT_SECONDS = 30
_API_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[\w./-]*)?")


def connect(repository: str) -> Api:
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
        per_page=100,
        lazy=True,
        # PyGithub's own retry repeats a POST, which would double a comment.
        retry=None,
        seconds_between_requests=None,
        seconds_between_writes=None,
    )
    return Api(client, repository)


ACTIONS_BOT = "github-actions[bot]"


class Identity:
    def __init__(self, client: Github) -> None:
        self._client = client

    def is_us(self, login: str) -> bool:
        if self._user_login is not None:
            return login == self._user_login
        # No person's login holds a bracket.
        return login == ACTIONS_BOT or (login.endswith("[bot]") and login == self._app_login)

    @property
    def login(self) -> str:
        return self._user_login or self._app_login or ACTIONS_BOT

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
    def _app_login(self) -> str | None:
        try:
            _, answer = self._client.requester.graphql_query("query { viewer { login } }", {})
        except GithubException as error:
            if is_transient(error):
                raise
            return None
        return f"{answer['data']['viewer']['login'].removesuffix('[bot]')}[bot]"
