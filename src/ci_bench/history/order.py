"""Putting recorded commits in order: by first parents where git knows them, else by time."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from ci_bench.git.command import GitError, git
from ci_bench.git.repository import Repository
from ci_bench.model.record import Caveat, caveats_naming

# Whatever is checked out, one of these is usually the branch that the store follows. In a tie the
# first wins: beside a newer local commit, runs that were not fetched yet would seem to be lost.
_TIPS = ("origin/HEAD", "origin/main", "origin/master", "@{upstream}", "main", "master", "HEAD")
_DEEPENED_TO = 1000


@dataclass(frozen=True)
class Recorded:
    """When one commit was first and last measured, in POSIX seconds."""

    first: float
    last: float
    imported: bool


@dataclass(frozen=True)
class Order:
    commits: list[str]
    """Oldest first, in full where git knows them."""
    positions: dict[str, int]
    """By the id that the store has. A commit that was left out has none."""
    caveats: list[Caveat] = field(default_factory=list)


def order_commits(
    recorded: Mapping[str, Recorded], root: Path, *, published: bool = False
) -> Order:
    """Put the commits in order. If `published`, git's words name the root by its folder alone."""
    try:
        repository = Repository.find(root) if recorded else None
        if repository and (line := _followed_line(repository, recorded)):
            return _along(line, repository, recorded)
    except GitError as error:
        why = str(error).replace(str(root), root.name) if published and root.name else str(error)
        caveat = Caveat(kind="order", message=f"Commits are in the order of their runs: {why}.")
        return _by_time(recorded, [caveat])
    return _by_time(recorded, [])


def _by_time(recorded: Mapping[str, Recorded], caveats: list[Caveat]) -> Order:
    commits = sorted(recorded, key=lambda commit: (recorded[commit].first, commit))
    return Order(commits, {commit: at for at, commit in enumerate(commits)}, caveats)


def _followed_line(repository: Repository, recorded: Mapping[str, Recorded]) -> list[str]:
    """List the first parents, oldest first, of the tip with the latest run, if any has a run."""
    if repository.is_shallow() and (head := repository.resolve("HEAD")):
        repository.ancestors(head, _DEEPENED_TO)
    best: tuple[float, int, list[str]] = (-math.inf, 0, [])
    for tip in dict.fromkeys(filter(None, map(repository.resolve, _TIPS))):
        line = git(repository.root, "rev-list", "--first-parent", "--reverse", tip, "--").split()
        times = [recorded[commit].last for commit in _in_full(recorded, line)]
        if times and (max(times), len(times)) > best[:2]:
            best = max(times), len(times), line
    return best[2]


def _along(line: list[str], repository: Repository, recorded: Mapping[str, Recorded]) -> Order:
    """Order commits by their place on the line, and fit in by time those that git does not know."""
    full = _in_full(recorded, line)
    depths = {commit: depth for depth, commit in enumerate(line)}
    on_line = sorted(full, key=lambda commit: depths[full[commit]])
    # A commit is no newer than the runs of later ones, even if it was measured after them.
    dates = list(accumulate((recorded[one].first for one in reversed(on_line)), min))[::-1]
    strays = {commit: runs for commit, runs in recorded.items() if commit not in full}
    lost = _lost(strays, line, repository, dates, tip_was_run=full[on_line[-1]] == line[-1])

    ranks = {commit: (at, -math.inf, commit) for at, commit in enumerate(on_line)}
    for commit in strays.keys() - lost:
        time = strays[commit].first
        ranks[commit] = bisect_right(dates, time) - 1, time, commit
    ordered = sorted(ranks, key=ranks.__getitem__)
    commits = list(dict.fromkeys(full.get(commit, commit) for commit in ordered))
    places = {commit: at for at, commit in enumerate(commits)}
    sentence = (
        f"Runs of commits that are not first parents of {line[-1][:7]} are left out: {{}}. "
        "They are of another branch, or were lost in a force-push."
    )
    return Order(
        commits,
        {commit: places[full.get(commit, commit)] for commit in ordered},
        caveats_naming("order", sentence, sorted(commit[:7] for commit in lost)),
    )


def _lost(
    strays: Mapping[str, Recorded],
    line: Sequence[str],
    repository: Repository,
    dates: Sequence[float],
    *,
    tip_was_run: bool,
) -> set[str]:
    """Pick, from the recorded commits that are not on the line, those that never were.

    Either git has them elsewhere, or they were measured at a time that this clone covers.
    """
    if not strays:
        return set()
    # Not cat-file, which would make a partial clone try to fetch each missing commit.
    known = _in_full(strays, git(repository.root, "rev-list", "--all", "--reflog").split())
    end = dates[-1] if tip_was_run else max(dates[-1], _commit_time(repository, line[-1]))
    if repository.is_shallow():
        start = dates[0]
        known = {commit: name for commit, name in known.items() if strays[commit].first > start}
    else:
        start = min(dates[0], _commit_time(repository, line[0]))
    measured_meanwhile = {
        commit for commit, runs in strays.items() if not runs.imported and start < runs.first < end
    }
    return measured_meanwhile | known.keys()


def _commit_time(repository: Repository, commit: str) -> float:
    return float(git(repository.root, "rev-list", "--timestamp", "-1", commit, "--").split()[0])


def _in_full(ids: Iterable[str], commits: Iterable[str]) -> dict[str, str]:
    """Map each id to the commit that it abbreviates, where there is exactly one."""
    known, found = sorted(commits), {}
    for prefix in ids:
        at = bisect_left(known, prefix)
        matches = [commit for commit in known[at : at + 2] if commit.startswith(prefix)]
        if len(matches) == 1:
            found[prefix] = matches[0]
    return found
