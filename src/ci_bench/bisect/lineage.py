"""The commits between two refs. What a clone lacks of them is fetched, and no ref is written."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.git.command import GitError, git, git_bytes
from ci_bench.git.origin import commit_on_origin, deepen, fetch
from ci_bench.git.repository import Repository

_DEEPENING_STEPS = (100, 1000, 10_000, 100_000)
_FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SHORT_ID = re.compile(r"[0-9a-f]{4,39}")


@dataclass(frozen=True)
class Lineage:
    repository: Repository

    def find(self, flag: str, ref: str, near: Iterable[str] = ()) -> str:
        """Resolve a ref. A short id cannot be fetched, so it is sought behind HEAD and `near`."""
        resolve = self.repository.resolve
        if found := resolve(ref):
            return found
        name = re.split(r"[~^]", ref)[0]
        start = resolve(name) or resolve(f"refs/remotes/origin/{name}") or self._fetch_named(name)
        shortened = start is None and _SHORT_ID.fullmatch(name)
        if start or shortened:
            tips = [start] if start else [*near, *filter(None, [resolve("HEAD")])]
            for _ in self._ever_deeper(tips):
                if found := resolve((start or name) + ref.removeprefix(name)):
                    return found
        hint = "; a commit that is not in this clone needs its full id" if shortened else ""
        raise UsageError(f"{flag} {ref}: no such branch, tag or commit{hint}")

    def line(self, old: str, new: str) -> list[str] | None:
        """List `new` and its first parents, oldest first, back to the first that `old` holds.

        Return None where they share no history.
        """
        for _ in self._ever_deeper([old, new]):
            listed = self._git("rev-list", "--first-parent", "--reverse", f"{old}..{new}").split()
            if not listed:
                return [new]
            if parents := self.parents(listed[0]):
                return [parents[0], *listed]
        return None

    def parents(self, commit: str) -> list[str]:
        """List the commit's parents. One at the edge of a shallow clone has none."""
        return self._git("rev-parse", f"{commit}^@").split()

    def holds(self, descendant: str, commit: str) -> bool:
        return not self._git("rev-list", "-1", f"{descendant}..{commit}")

    def changed(self, old: str, new: str) -> list[str]:
        listed = self._git("diff-tree", "-r", "--name-only", "-z", old, new)
        return [path for path in listed.split("\0") if path]

    def subjects(self, commits: Iterable[str]) -> dict[str, str]:
        listed = git_bytes(
            self.repository.root,
            *("rev-list", "--no-walk", "--stdin", "--encoding=UTF-8", "--format=%x00%s%x00"),
            stdin="".join(f"{commit}\n" for commit in commits).encode(),
        )
        fields = listed.decode(errors="replace").split("\0")
        headers, subjects = fields[:-1:2], fields[1::2]
        return {head.split()[1]: subject for head, subject in zip(headers, subjects, strict=True)}

    def _fetch_named(self, name: str) -> str | None:
        if "origin" not in self._git("remote").split():
            return None
        root, shallow = self.repository.root, self.repository.is_shallow()
        try:
            commit = name if _FULL_ID.fullmatch(name) else commit_on_origin(root, name)
            if commit and not self.repository.resolve(commit):
                # With no depth, an old commit would come with all of its past.
                fetch(root, [commit], *(["--depth=1"] if shallow else []))
        except GitError as error:
            if not shallow or "not our ref" in error.stderr:
                return None
            raise InfrastructureError(f"this shallow clone lacks {name}, and {error}") from error
        return commit and self.repository.resolve(commit)

    def _ever_deeper(self, tips: list[str]) -> Iterator[None]:
        """Yield at once, and again after each deepening of a shallow clone."""
        yield
        for depth in _DEEPENING_STEPS:
            if not self.repository.is_shallow():
                return
            try:
                deepen(self.repository.root, tips, depth)
            except GitError as error:
                raise InfrastructureError(
                    f"this clone is shallow and cannot be deepened ({error}): "
                    "fetch its history, or check out with fetch-depth: 0"
                ) from error
            yield

    def _git(self, *args: str) -> str:
        return git(self.repository.root, *args)
