"""The remote `origin`: its web address, and fetching from it with `GITHUB_TOKEN` if that is set."""

import base64
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from ci_bench.git.command import GitError, git, web_address

Setting = tuple[str, str]

FETCH = (
    *("fetch", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head"),
    "--no-auto-gc",  # No ref points to the fetched commits, so garbage collection would drop them.
)


def repository_address(folder: Path, of_workflow: str | None) -> str | None:
    """Return the address for links: the workflow's, or else origin's. It holds no credentials."""
    if of_workflow:
        return web_address(of_workflow)
    try:
        return web_address(git(folder, "remote", "get-url", "origin"))
    except GitError:
        return None


def fetch(root: Path, wanted: Iterable[str], *options: str) -> None:
    git(root, *FETCH, *options, "origin", *wanted, env=environment_with_token())


def deepen(root: Path, commits: Iterable[str], depth: int) -> None:
    # --deepen, unlike --depth, never shortens the history that the user already has.
    fetch(root, commits, f"--deepen={depth}")


def commit_on_origin(root: Path, name: str) -> str | None:
    """Return the commit of a tag or a branch on origin, or None if it has neither."""
    branch = f"refs/heads/{name.removeprefix('origin/')}"
    refs = [name] if name.startswith("refs/") else [f"refs/tags/{name}", branch]
    # An annotated tag has an id of its own, and TAG^{} is the commit that it points to.
    wanted = [form for ref in refs for form in (f"{ref}^{{}}", ref)]
    listed = git(root, "ls-remote", "origin", *wanted, env=environment_with_token())
    ids = {ref: found for found, _, ref in (row.partition("\t") for row in listed.split("\n"))}
    return next((ids[ref] for ref in wanted if ref in ids), None)


def environment_with_token(settings: Sequence[Setting] = ()) -> dict[str, str]:
    """Return environment variables that give git these settings and the token.

    This keeps credentials off the disk and the command line. The token goes last, so it wins.
    """
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    environment = {}
    for index, (key, value) in enumerate([*settings, *_token_settings()], first):
        environment[f"GIT_CONFIG_KEY_{index}"] = key
        environment[f"GIT_CONFIG_VALUE_{index}"] = value
        environment["GIT_CONFIG_COUNT"] = str(index + 1)
    return environment


def _token_settings() -> list[Setting]:
    """Return the settings that send the token to GitHub, and to no other server."""
    token = os.environ.get("GITHUB_TOKEN")
    if not token:
        return []
    server = os.environ.get("GITHUB_SERVER_URL", "https://github.com").rstrip("/")
    key = f"http.{server}/.extraheader"
    credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    # The empty value drops a header that actions/checkout left; GitHub refuses two.
    return [(key, ""), (key, f"AUTHORIZATION: basic {credentials}")]
