"""Checks a commit out in another folder, and leaves no trace in its repository."""

import contextlib
import shutil
from pathlib import Path

from ci_bench.git.command import GitError, git
from ci_bench.git.origin import environment_with_token, fetch

_SUBMODULE_MODE = "160000"


def export(source: Path, commit: str, target: Path) -> None:
    """Check `commit` out in `target`, with its submodules.

    Some builds ask git for a version, so `target` becomes a repository that borrows the objects
    and tags of `source`.
    """
    target.mkdir(parents=True, exist_ok=True)
    object_format = git(source, "rev-parse", "--show-object-format")
    git(target, "init", "--quiet", "--template=", f"--object-format={object_format}")
    own = target / ".git"
    (own / "objects/info/alternates").write_text(f"{_git_path(source, 'objects')}\n")
    with contextlib.suppress(FileNotFoundError):
        shutil.copyfile(_git_path(source, "shallow"), own / "shallow")
    (own / "HEAD").write_text(f"{commit}\n")
    tags = git(source, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    (own / "packed-refs").write_text(tags and f"{tags}\n", errors="surrogateescape")
    # Run from the source, whose filters and partial-clone remote may be needed.
    git(
        source,
        *("--work-tree", str(target), "-c", "core.splitIndex=false", "-c", "core.fsmonitor=false"),
        *("read-tree", "--reset", "-u", "--no-sparse-checkout", "--no-recurse-submodules", commit),
        env={"GIT_INDEX_FILE": str(own / "index")} | environment_with_token(),
    )
    for path, pinned in submodules(source, commit).items():
        if (source / path / ".git").exists():  # If head lacks a submodule, base does too.
            _require_commit(source / path, pinned)
            export(source / path, pinned, target / path)


def submodules(source: Path, commit: str) -> dict[str, str]:
    """Return the commit that each submodule is pinned to, by path."""
    entries = (row.partition("\t") for row in git(source, "ls-tree", "-rz", commit).split("\0"))
    return {path: info.split()[2] for info, _, path in entries if info.startswith(_SUBMODULE_MODE)}


def _git_path(source: Path, name: str) -> Path:
    return (source / git(source, "rev-parse", "--git-path", name)).resolve()


def _require_commit(source: Path, commit: str) -> None:
    try:
        git(source, "cat-file", "-e", commit)
    except GitError:
        fetch(source, [commit])
