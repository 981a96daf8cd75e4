"""Runs git, and keeps the credentials in a remote's address out of messages and links."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, urlsplit

from ci_bench.errors import InfrastructureError

_SCP_STYLE = re.compile(r"([^/@]+@)?([^/:@]+):(?!//)/?(.+)")
_HOST = re.compile(r"[\w.-]+")


def web_address(remote: str) -> str | None:
    """Return a remote's web address without credentials, or None if it names no web server."""
    remote = remote.strip()
    if short := _SCP_STYLE.fullmatch(remote):
        remote = f"ssh://{short[2]}/{short[3]}"
    try:
        parts = urlsplit(remote)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return None
    path = quote(parts.path.rstrip("/").removesuffix(".git"), safe="/%", errors="replace")
    # An @ past the host means that a password held a slash, and would be taken for the path.
    if not path or "@" in parts.path + parts.query + parts.fragment or not _HOST.fullmatch(host):
        return None
    if parts.scheme in ("http", "https"):
        return f"{parts.scheme}://{host}{f':{port}' if port else ''}{path}"
    # A host with no dot is an alias from the user's SSH settings.
    if parts.scheme in ("ssh", "git", "git+ssh") and "." in host:
        return f"https://{host}{path}"
    return None


def without_credentials(text: str) -> str:
    """Remove the user name and password from every address in the text."""
    return re.sub(r"://[^/@\s]+@", "://", text)


_TIMEOUT_SECONDS = 600
# A hook's environment would point git at another repository than the one we name.
_LOCATING = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}


class GitError(InfrastructureError):
    def __init__(self, message: str, stderr: str = "") -> None:
        super().__init__(message)
        self.stderr = stderr


def git(folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
    return os.fsdecode(git_bytes(folder, *args, stdin=stdin, env=env)).removesuffix("\n")


def git_bytes(
    folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    inherited = {key: value for key, value in os.environ.items() if key not in _LOCATING}
    name = next(arg for arg in args if re.fullmatch(r"[a-z][a-z-]*", arg))
    quiet = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
    try:
        done = subprocess.run(
            ["git", *args],
            cwd=folder,
            input=stdin,
            capture_output=True,
            env=inherited | quiet | dict(env or {}),
            timeout=_TIMEOUT_SECONDS,
        )
    except OSError as error:
        raise GitError(f"cannot run git in {folder}: {error.strerror}") from error
    except subprocess.TimeoutExpired as error:
        raise GitError(f"git {name} took more than {_TIMEOUT_SECONDS} s") from error
    if done.returncode:
        stderr = without_credentials(done.stderr.decode(errors="replace"))
        lines = [line for line in stderr.splitlines() if line.strip()]
        causes = [line for line in lines if line.startswith(("fatal:", "error:"))] or lines
        raise GitError(f"git {name} failed: {causes[0] if causes else 'no message'}", stderr)
    return done.stdout
