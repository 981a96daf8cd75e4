"""Making the job's checkout usable, which in a container it often is not."""

import os
import re
import shutil
from pathlib import Path

from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.git.command import GitError, git
from ci_bench.git.export import submodules

# This version began to take settings from the environment, which is how git gets the token.
OLDEST_GIT = (2, 31)
_WANTED = "git {}.{} or later".format(*OLDEST_GIT)


def enter(folder: Path, *, may_be_absent: bool) -> None:
    """Go to the project's folder. Base lacks it if the pull request is what creates it."""
    try:
        if may_be_absent:
            folder.mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
    except OSError as error:
        raise UsageError(f"input working-directory, {folder}: {error.strerror}") from error


def require_checkout() -> None:
    """Check that git is there, is new enough, and was there when the job checked out."""
    if shutil.which("git") is None:
        raise InfrastructureError(
            f"this job has no git: install {_WANTED} in its image, or in a step before "
            "actions/checkout, which otherwise fetches the files without their history"
        )
    version = git(Path.cwd(), "version")
    found = re.search(r"(\d+)\.(\d+)", version)
    if found and (int(found[1]), int(found[2])) < OLDEST_GIT:
        raise InfrastructureError(f"this job has {version}, and ci-bench needs {_WANTED}")
    if _checkout_root() is None:
        raise InfrastructureError(
            "the workspace has no .git: run actions/checkout first, "
            f"and in a container install {_WANTED} before that step"
        )


def trust_checkout() -> None:
    """Let git use the workspace and its submodules, if it refuses them as another user's.

    A container's user does not own the workspace, and actions/checkout trusts it only while that
    step lasts. The setting is global, since older versions of git read it nowhere else and the
    project's own build needs it too. In a container, the home folder lasts for one job.
    """
    workspace, root = os.environ.get("GITHUB_WORKSPACE"), _checkout_root()
    if workspace and root and root.is_relative_to(Path(workspace).resolve()):
        _trust(root)


def _checkout_root() -> Path | None:
    here = Path.cwd().resolve()
    return next((one for one in (here, *here.parents) if (one / ".git").exists()), None)


def _trust(folder: Path) -> None:
    try:
        git(folder, "rev-parse", "--git-dir")
        return
    except GitError as error:
        if "safe.directory" not in error.stderr:
            return  # Whatever needs git will report this.
    git(Path(folder.anchor), "config", "--global", "--add", "safe.directory", str(folder))
    for path in submodules(folder, "HEAD"):
        if (folder / path / ".git").exists():
            _trust(folder / path)
