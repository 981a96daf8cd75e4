"""The client for one repository's REST API: requests, retries, and who owns the token."""

import functools
import itertools
import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from time import sleep, time
from typing import Any, TypeVar

import requests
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
# Replies have been stale for over a minute. These add up to three minutes.
_PAUSES_FOR_STALE_REPLIES = (2, 4, 8, 16, 30, 30, 30, 30, 30)
_ACTIONS_BOT = "github-actions[bot]"
_API_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[\w./-]*)?")


class ReplyError(Exception):
    """One request was answered with an error. `Operation.attempt` retries it or explains it."""

    def __init__(self, response: requests.Response) -> None:
        self.status, self._headers = response.status_code, response.headers
        try:
            self._message = str(response.json()["message"])
        except (ValueError, KeyError, TypeError):
            self._message = ""
        detail = f" ({self._message})" if self._message else ""
        super().__init__(f"GitHub answered {self.status}{detail}")

    @property
    def is_transient(self) -> bool:
        return self.status >= 500 or self.rate_limit_wait is not None

    @property
    def rate_limit_wait(self) -> float | None:
        """The seconds that a rate limit asks for, or None if the error is no rate limit."""
        if self.status not in (403, 429):
            return None
        if (seconds := self._headers.get("retry-after", "")).isdecimal():
            return int(seconds)
        reset = self._headers.get("x-ratelimit-reset", "")
        # Every response names a reset time, which matters only when no requests remain.
        if self._headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return max(0, int(reset) - time()) + 1
        if self.status == 429 or re.search(r"(?i)rate limit|wait a few minutes", self._message):
            return _UNSTATED_WAIT_SECONDS
        return None


class RefusedError(InfrastructureError):
    """GitHub refused a request, and trying again would not change that."""

    def __init__(self, message: str, http_status: int) -> None:
        super().__init__(message)
        self.http_status = http_status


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
            **dict.fromkeys((301, 307), "was the repository renamed?"),
            401: "GITHUB_TOKEN is wrong or has expired",
            403: f"add `{self.permission}` to the job's `permissions:`, "
            "or give the token that access",
            404: "check the repository and the number, and that the token can see them",
        }
        try:
            return _with_retries(send)
        except ReplyError as error:
            parts = [f"cannot {self.description}: {error}", advice.get(error.status)]
            raise RefusedError("; ".join(filter(None, parts)), error.status) from error


@dataclass(frozen=True)
class Api:
    """A path is relative to the repository's address, unless it starts with a slash."""

    url: str
    repository: str
    token: str = field(repr=False)
    _session: requests.Session = field(default_factory=requests.Session, repr=False)

    def get(self, path: str, model: type[Model], operation: Operation, **query: str) -> Model:
        document = operation.attempt(lambda: self.request("GET", path, query=query))
        return _validate(model, document, operation)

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
                    f"cannot {operation.description}: the answer is no list; "
                    "is GITHUB_API_URL the API's address?"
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
        return self.send(verb, self.address(path), params=query, json=body).json()

    def address(self, path: str) -> str:
        return self.url + (path if path.startswith("/") else f"/repos/{self.repository}/{path}")

    def send(self, verb: str, address: str, **options: Any) -> requests.Response:
        response = self._session.request(
            verb,
            address,
            headers={
                "Accept": "application/vnd.github+json",
                "User-Agent": f"ci-bench/{__version__}",
            },
            # As `auth`, because a .netrc would override a plain header. requests drops it on a
            # redirect to another host, such as the one that stores artifacts.
            auth=self._authorise,
            # A write that is redirected would be repeated as a read, and seem to succeed.
            allow_redirects=verb == "GET",
            timeout=TIMEOUT_SECONDS,
            **options,
        )
        if response.status_code >= 300:
            raise ReplyError(response)
        return response

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.token}"
        return request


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
    return Api(url, repository, token)


def poll(read: Callable[[], Result], is_current: Callable[[Result], object]) -> Result:
    """Read again while GitHub's answer lags behind what is known, for up to three minutes.

    The last answer is returned even if it is still stale.
    """
    for pause in _PAUSES_FOR_STALE_REPLIES:
        if is_current(answer := read()):
            return answer
        sleep(pause)
    return read()


class Account(BaseModel):
    login: str


class TokenOwner:
    """The account that the token writes as: a person, a GitHub App, or the Actions bot."""

    def __init__(self, api: Api) -> None:
        self._api = api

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
            return str(self._api.request("GET", "/user")["login"])
        except ReplyError as error:
            if error.status != 403 or error.is_transient:
                raise
            return None

    @functools.cached_property
    def _app_login(self) -> str | None:
        address = f"{self._api.url.removesuffix('/v3')}/graphql"
        try:
            answer = self._api.send("POST", address, json={"query": "query { viewer { login } }"})
        except ReplyError as error:
            if error.is_transient:
                raise
            return None
        viewer = (answer.json().get("data") or {}).get("viewer")
        return f"{viewer['login'].removesuffix('[bot]')}[bot]" if viewer else None


def _validate(model: type[Model], document: object, operation: Operation) -> Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        name = ".".join(map(str, error.errors()[0]["loc"])) or "form"
        message = f"cannot {operation.description}: GitHub's answer has an unexpected {name}"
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
        except ReplyError as error:
            if not error.is_transient:
                raise
            cause, wait = str(error), max(wait, error.rate_limit_wait or 0)
        except requests.RequestException as error:
            cause = f"the connection to GitHub's API failed ({type(error).__name__})"
        if attempt == ATTEMPTS:
            break
        if waited + wait > MAX_TOTAL_WAIT_SECONDS:
            raise InfrastructureError(f"{cause}; try again in {math.ceil(wait / 60)} min")
        sleep(wait)
        waited += wait
    raise InfrastructureError(f"{cause}; gave up after {ATTEMPTS} attempts")
