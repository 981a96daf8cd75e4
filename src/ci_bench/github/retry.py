"""Which failures of the API are worth another try, and what to tell the user about the rest."""

import json
import math
from collections.abc import Callable
from time import sleep, time
from typing import TypeVar

import requests
from github import GithubException, RateLimitExceededException

from ci_bench.errors import InfrastructureError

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
