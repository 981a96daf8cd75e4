"""The branch that pull requests go to, as far as a clone knows it."""

from dataclasses import dataclass

from ci_bench.errors import UsageError
from ci_bench.git.command import GitError, git
from ci_bench.git.repository import Repository

_USUAL_NAMES = ("main", "master", "trunk", "develop")


@dataclass(frozen=True)
class DefaultBranch:
    name: str
    ref: str
    """What `--base` can be given in this clone."""


def find_default_branch(repository: Repository, given: str | None) -> DefaultBranch:
    remotes = sorted(git(repository.root, "remote").splitlines(), key=lambda one: one != "origin")
    current = _target(repository, "HEAD", "refs/heads/")
    announced = [
        _target(repository, f"refs/remotes/{remote}/HEAD", f"refs/remotes/{remote}/")
        for remote in remotes
    ]
    names = [given] if given is not None else [*announced, *_USUAL_NAMES, current]
    for name in filter(None, names):
        places = {f"refs/heads/{name}": name}
        places |= {f"refs/remotes/{remote}/{name}": f"{remote}/{name}" for remote in remotes}
        known = [short for full, short in places.items() if _exists(repository, full)]
        if known or name == current:  # Before the first commit, the current branch has no ref.
            if not name.isprintable():
                raise UsageError(f"a workflow cannot name the branch {name!r}")
            return DefaultBranch(name, known[0] if known else name)
    if given is not None:
        raise UsageError(f"--default-branch {given}: no such branch, here or on a remote")
    raise UsageError("cannot tell which branch is the default: name it with --default-branch")


def _target(repository: Repository, symbolic: str, prefix: str) -> str | None:
    try:
        return git(repository.root, "symbolic-ref", "--quiet", symbolic).removeprefix(prefix)
    except GitError:
        return None


def _exists(repository: Repository, ref: str) -> bool:
    try:
        return bool(git(repository.root, "show-ref", "--verify", ref))
    except GitError:
        return False
