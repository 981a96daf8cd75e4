"""Which commit a pull request, or a sweep, is judged against."""

import contextlib

from ci_bench.errors import UsageError
from ci_bench.git.command import GitError
from ci_bench.git.origin import fetch
from ci_bench.git.repository import Repository
from ci_bench.github.job import Job, PullRequest


def base_commit(repository: Repository, job: Job, pull_request: PullRequest) -> str:
    """The first parent of GitHub's merge commit, even where the job checked head out instead.

    The event's `base.sha` can be stale, which would blame the pull request for others' commits.
    HEAD's own first parent will not do either: head can be a merge too.
    """
    if not job.ref.startswith("refs/pull/"):  # Already merged, so there is no merge commit.
        return pull_request.base.sha
    if repository.resolve("HEAD") == job.commit:
        parents = repository.head_parents()
        return parents[0] if len(parents) == 2 else pull_request.base.sha
    first_parent = f"{job.commit}^1"
    if repository.resolve(first_parent) is None:
        # GitHub replaces the merge commit when base moves; the event's base remains.
        with contextlib.suppress(GitError):
            _fetch_with_parents(repository, job.commit)
    return repository.resolve(first_parent) or pull_request.base.sha


def fetched(repository: Repository, ref: str) -> str:
    """The commit of a ref that someone typed, which a job's checkout seldom has.

    Unlike for `Lineage.find`, origin's beats the checkout's, which on a reused runner may be old.
    It can also be one that only this checkout can tell, such as HEAD~3.
    """
    if ref.startswith("-") or ":" in ref:
        raise UsageError(f"input base is not a branch, tag or commit: {ref!r}")
    if ref.startswith("HEAD"):
        return ref
    try:
        _fetch_with_parents(repository, ref, "--write-fetch-head")
    except GitError as error:
        if known := repository.resolve(ref):
            return known
        raise UsageError(
            f"input base, {ref}, is no branch, tag or whole commit id of origin ({error})"
        ) from error
    return repository.resolve("FETCH_HEAD") or ref


def _fetch_with_parents(repository: Repository, ref: str, *options: str) -> None:
    depth = ["--depth=2"] if repository.is_shallow() else []
    fetch(repository.root, [ref], *depth, *options)
