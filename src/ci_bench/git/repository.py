"""Reads the user's repository. The only change ever made to it is to deepen a shallow clone."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.git.command import GitError, git, git_bytes
from ci_bench.git.export import submodules
from ci_bench.git.origin import deepen

_DEEPENING_STEPS = (2, 50, 500, 5000)


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def find(cls, folder: Path) -> "Repository | None":
        try:
            return cls(Path(git(folder, "rev-parse", "--show-toplevel")).resolve())
        except GitError as error:
            if "not a git repository" in error.stderr:
                return None
            raise

    @classmethod
    def require(cls, folder: Path) -> "Repository":
        repository = cls.find(folder)
        if repository is None:
            raise InfrastructureError(f"{folder} is not in a git repository")
        return repository

    def resolve(self, ref: str) -> str | None:
        try:
            return git(self.root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        except GitError:
            return None

    def is_dirty(self) -> bool:
        return bool(git(self.root, "status", "--porcelain", "--untracked-files=no"))

    def is_shallow(self) -> bool:
        return git(self.root, "rev-parse", "--is-shallow-repository") == "true"

    def head_parents(self) -> list[str]:
        """Read HEAD's parents from the commit object, which names them even in a shallow clone."""
        header = git(self.root, "cat-file", "commit", "HEAD").partition("\n\n")[0]
        return re.findall(r"^parent (\w+)$", header, re.MULTILINE)

    def merge_base(self, ref: str) -> str:
        head = self.resolve("HEAD")
        if head is None:
            raise UsageError("this repository has no commit yet, so there is no base")
        if not self.is_shallow():
            if self.resolve(ref) is None:
                raise UsageError(f"--base {ref}: no such branch, tag or commit")
            if found := self._merge_base(ref):
                return found
            raise UsageError(f"--base {ref} shares no history with HEAD")
        # Deepening can bring HEAD~3 or a commit's id, but not a branch that was never fetched.
        start = re.split(r"[~^]", ref)[0]
        named = self.resolve(start) or (start if re.fullmatch(r"[0-9a-f]{40,64}", start) else None)
        cause = ""
        for depth in _DEEPENING_STEPS:
            if found := self._merge_base(ref):
                return found
            if named is None:
                break
            try:
                deepen(self.root, {head, named}, depth)
            except GitError as error:
                cause = f" ({error})"
                break
        if found := self._merge_base(ref):
            return found
        raise InfrastructureError(
            f"this clone is shallow and lacks the merge base with {ref}{cause}: fetch that ref "
            "with its history, or check out with fetch-depth: 0"
        )

    def ancestors(self, commit: str, limit: int) -> list[str]:
        """List `commit` and its first-parent ancestors, nearest first."""

        def listed() -> list[str]:
            return git(self.root, "rev-list", "--first-parent", f"-{limit}", commit).split()

        if len(listed()) < limit and self.is_shallow():
            try:
                deepen(self.root, [commit], limit)
            except GitError:
                return listed()  # The nearest ones may be enough; the baseline says if not.
        return listed()

    def read(self, commit: str, path: str) -> bytes | None:
        try:
            return git_bytes(self.root, "cat-file", "blob", f"{commit}:{path}")
        except GitError:
            return None

    def changed_since(self, commit: str) -> list[str]:
        """List the paths where the working tree differs from `commit`, untracked files too.

        A submodule that differs is listed with the files that differ within it.
        """
        changed = git(self.root, "diff", "--name-only", "--no-renames", "-z", commit, "--")
        untracked = git(self.root, "ls-files", "--others", "--exclude-standard", "-z")
        paths = _paths(f"{changed}\0{untracked}")
        inner = [path for path in paths if (self.root / path / ".git").exists()]
        for folder, pinned in submodules(self.root, commit).items() if inner else ():
            if folder in inner and (submodule := Repository(self.root / folder)).resolve(pinned):
                paths += [f"{folder}/{path}" for path in submodule.changed_since(pinned)]
        return paths

    def edited_lines(self, commit: str, path: str) -> list[range]:
        """List the lines of a tracked file that the working tree adds to or changes in `commit`."""
        plain = ("--no-color", "--no-ext-diff", "--no-textconv", "--inter-hunk-context=0", "-U0")
        try:
            diff = git_bytes(self.root, "diff", *plain, commit, "--", f":(literal){path}")
        except GitError:
            return []
        hunks = re.findall(rb"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", diff, re.MULTILINE)
        return [range(int(start), int(start) + int(length or 1)) for start, length in hunks]

    def tracked(self) -> list[str]:
        """List the files in the index, and in those of its submodules."""
        paths = _paths(git(self.root, "ls-files", "-z"))
        # Git would enter only the submodules that are registered, which an export's are not.
        inner = [path for path in paths if os.access(f"{self.root}/{path}/.git", os.F_OK)]
        return paths + [
            f"{folder}/{path}"
            for folder in inner
            if not (self.root / folder).is_symlink()
            for path in Repository(self.root / folder).tracked()
        ]

    def untracked(self, patterns: Iterable[str]) -> list[str]:
        """List the untracked files that match a pattern, whether or not git ignores them."""
        return _paths(git(self.root, "ls-files", "-oz", "--", *patterns))

    def matches(self, expression: str, patterns: Iterable[str]) -> list[str]:
        """List the texts that match a regular expression in the files that match a pattern."""
        plain = ("--no-color", "--no-line-number", "--no-column")
        try:
            return git(self.root, "grep", "-IEoh", *plain, expression, "--", *patterns).split("\n")
        except GitError as error:
            if error.stderr:
                raise
            return []  # Git fails in silence if nothing matches.

    def ignored(self, paths: Iterable[str]) -> list[str]:
        """List those of `paths` that git ignores, such as build products."""
        wanted = [f":(literal){path}" for path in paths]
        if not wanted:
            return []
        return _paths(git(self.root, "ls-files", "-oiz", "--exclude-standard", "--", *wanted))

    def _merge_base(self, ref: str) -> str | None:
        commit = self.resolve(ref)
        try:
            return git(self.root, "merge-base", "HEAD", commit) if commit else None
        except GitError:
            return None


def _paths(listed: str) -> list[str]:
    return [path for path in listed.split("\0") if path]
