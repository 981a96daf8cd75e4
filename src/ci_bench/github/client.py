"""A PyGithub client that leaves retrying to us."""

import os
import re

from github import Auth, Github

from ci_bench import __version__
from ci_bench.errors import UsageError
from ci_bench.github.api import Api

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
