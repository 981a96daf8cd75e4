"""Running git."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ci_bench.errors import InfrastructureError
from ci_bench.git.web_address import without_credentials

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
