"""A store's files on a git branch, reached through a throwaway bare repository."""

import io
import os
import random
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.git.command import GitError, git, git_bytes
from ci_bench.git.origin import FETCH, Setting, environment_with_token
from ci_bench.git.repository import Repository

_CONNECTING = re.compile(
    r"(credential|http|url|ssh|protocol)\..*"
    r"|core\.(sshcommand|askpass|gitproxy)"
    r"|remote\.origin\.(url|pushurl|proxy|proxyauthmethod|uploadpack|receivepack)"
)
_UNDISTURBED = [("core.hooksPath", os.devnull), ("gc.auto", "0"), ("maintenance.auto", "false")]
# For a remote on this machine we start the serving side, and so can choose how it behaves.
_LOCAL_SERVING = [
    (
        "remote.origin.uploadpack",
        "git -c uploadpack.allowFilter=true -c uploadpack.allowAnySHA1InWant=true "
        "-c pack.window=0 -c pack.compression=1 upload-pack",  # No network, so pack lightly.
    ),
    ("remote.origin.receivepack", "git -c receive.denyCurrentBranch=ignore receive-pack"),
]


class Scratch:
    """A throwaway bare repository. Its `origin` is the user's, or else the user's repository."""

    def __init__(self, root: Path, folder: Path) -> None:
        # Git runs in the user's root, where relative addresses and key files make sense.
        self._root = Repository.require(root).root
        object_format = git(self._root, "rev-parse", "--show-object-format")
        git(folder, "init", "--bare", "--template=", f"--object-format={object_format}")
        settings = _connection_settings(self._root, folder) + _UNDISTURBED
        self._environment = environment_with_token(settings) | {"GIT_DIR": str(folder.resolve())}

    def git(self, *args: str, stdin: bytes = b"") -> str:
        return git(self._root, *args, stdin=stdin, env=self._environment)

    def git_bytes(self, *args: str, stdin: bytes = b"") -> bytes:
        return git_bytes(self._root, *args, stdin=stdin, env=self._environment)


def _connection_settings(root: Path, scratch: Path) -> list[Setting]:
    # Global settings apply already, unless an includeIf ties them to the user's folder.
    # They must not come twice: a server refuses a repeated header.
    applied = set(_scoped_settings(scratch))
    settings = [
        (key, value)
        for scope, key, value in _scoped_settings(root)
        if _CONNECTING.fullmatch(key) and (scope, key, value) not in applied
    ]
    remotes = git(root, "remote").split()
    if "origin" in remotes:
        address = git(root, "remote", "get-url", "origin")
    elif remotes:
        raise UsageError(
            f"a branch store lives on the remote origin, and {root} has only {', '.join(remotes)}"
        )
    else:
        address = str(root)
        settings.append(("remote.origin.url", address))
    if address.startswith("file://") or os.path.isdir(root / address):  # noqa: PTH112 (never raises)
        chosen = {key for key, _ in settings}
        settings += [(key, value) for key, value in _LOCAL_SERVING if key not in chosen]
    return settings


def _scoped_settings(repository: Path) -> list[tuple[str, str, str]]:
    fields = git(repository, "config", "--list", "--show-scope", "-z").split("\0")[:-1]
    settings = []
    for scope, setting in zip(fields[::2], fields[1::2], strict=True):
        key, has_value, value = setting.partition("\n")
        settings.append((scope, key, value if has_value else "true"))
    return settings


_MARKER = ".ci-bench-store"
_MARKER_TEXT = (
    b"ci-bench keeps its runs on this branch, and writes to no branch without this file.\n"
)
_FETCHED, _DRAFT = "refs/store/fetched", "refs/store/draft"
# GitHub warns at this size, and refuses twice as much.
_MAX_FILE_BYTES = 50 * 2**20
_FILES_FETCHED_AT_ONCE = 2000
_BYTES_READ_AT_ONCE = 16 * 2**20
_MAX_PUSHES = 100
# While another writer holds the ref's lock, a push fails and yet the branch has not moved.
_MAX_UNEXPLAINED_REFUSALS = 4
_LONGEST_PAUSE_SECONDS = 3.0
_FETCH = (*FETCH, "--quiet")
# GitHub's codes for a refusal by a ruleset, and by a branch protection rule.
_BY_A_RULE = re.compile(r"^remote: error: GH0(13|06)\b", re.MULTILINE)


class BranchRuleError(InfrastructureError):
    """A rule of the repository forbids the push, whatever the token's permissions are."""


def how_to_exempt(branch: str) -> str:
    return (
        "in the ruleset, under Settings > Rules > Rulesets, choose Add target > Exclude by "
        f"pattern and enter {branch}; for a branch protection rule, under Settings > Branches, "
        "narrow its pattern"
    )


class Branch:
    """Fetches the newest commit's listing, and then only the files that are asked for."""

    def __init__(self, name: str, root: Path, scratch_parent: Path) -> None:
        self._name, self._ref = name, f"refs/heads/{name}"
        self._root, self._scratch_parent = root, scratch_parent
        self._scratch = self._new_scratch()
        try:
            git(root, "check-ref-format", self._ref)
        except GitError:
            raise UsageError(f"branch:{name} is not a store: git allows no such name") from None
        self._filter = ["--filter=blob:none"]
        self._is_fetched = False
        self._tip: str | None = None
        self._listings: dict[str, dict[str, str]] = {}

    def paths(self, area: str) -> list[str]:
        return list(self._listing(area))

    def has(self, path: str) -> bool:
        return self._blob(path) is not None

    def read(self, paths: Sequence[str]) -> Iterator[bytes | UsageError]:
        for start in range(0, len(paths), _FILES_FETCHED_AT_ONCE):
            yield from self._read_together(paths[start : start + _FILES_FETCHED_AT_ONCE])

    def create(self, contents: Mapping[str, bytes]) -> None:
        _require_pushable(contents)
        contents = {_MARKER: _MARKER_TEXT, **contents}

        def additions() -> list[bytes]:
            return [
                f"M 644 inline {path}\n".encode() + _data(content)
                for path, content in contents.items()
                if not self.has(path)
            ]

        self._commit("Record benchmark runs", additions)

    def remove(self, paths: Sequence[str], *, for_good: bool = False) -> None:
        def deletions() -> list[bytes]:
            return [f"D {path}\n".encode() for path in paths if self.has(path)]

        message = "Prune raw samples" if for_good else "Remove benchmark runs"
        self._commit(message, deletions, start_afresh=for_good)

    def _new_scratch(self) -> Scratch:
        return Scratch(self._root, Path(tempfile.mkdtemp(dir=self._scratch_parent)))

    def _blob(self, path: str) -> str | None:
        return self._listing(path.partition("/")[0]).get(path)

    def _listing(self, area: str) -> dict[str, str]:
        """Map each path in the area to its blob."""
        if not self._is_fetched:
            self._fetch_tip()
        if self._tip and area not in self._listings:
            lines = self._scratch.git("ls-tree", "-r", "-z", self._tip, "--", area).split("\0")
            described = (line.partition("\t") for line in lines[:-1])
            self._listings[area] = {path: about.split()[2] for about, _, path in described}
        return self._listings.get(area, {})

    def _fetch_tip(self) -> None:
        self._is_fetched, self._tip, self._listings = False, None, {}
        try:
            self._scratch.git(
                *_FETCH, "--depth=1", *self._filter, "origin", f"+{self._ref}:{_FETCHED}"
            )
        except GitError as error:
            if "couldn't find remote ref" not in error.stderr:
                raise InfrastructureError(f"cannot read branch {self._name}: {error}") from error
        else:
            if not self._scratch.git("ls-tree", _FETCHED, "--", _MARKER):
                raise UsageError(
                    f"branch {self._name} exists and is not a ci-bench store (it has no "
                    f"{_MARKER}): name a new branch, such as branch:ci-bench-data"
                )
            self._tip = self._scratch.git("rev-parse", _FETCHED)
        self._is_fetched = True

    def _read_together(self, paths: Sequence[str]) -> Iterator[bytes]:
        blobs = [f"{self._blob(path)}\n".encode() for path in paths]
        self._download(b"".join(blobs))
        sizes = self._scratch.git("cat-file", "--batch-check=%(objectsize)", stdin=b"".join(blobs))
        start, total = 0, 0
        for stop, (path, size) in enumerate(zip(paths, sizes.split("\n"), strict=True), 1):
            if not size.isdigit():
                raise InfrastructureError(f"the remote did not send {path} of branch {self._name}")
            total += int(size)
            if total > _BYTES_READ_AT_ONCE or stop == len(paths):
                yield from self._contents(blobs[start:stop])
                start, total = stop, 0

    def _contents(self, blobs: Sequence[bytes]) -> Iterator[bytes]:
        output = io.BytesIO(self._scratch.git_bytes("cat-file", "--batch", stdin=b"".join(blobs)))
        for _ in blobs:
            yield output.read(int(output.readline().split()[-1]))
            output.readline()

    def _download(self, blobs: bytes) -> None:
        """Fetch blobs in one request, where git would make one for each as it is read."""
        if not self._filter:
            return
        try:
            # Told which commit we have, the server would assume that we have its blobs too.
            self._scratch.git(
                *("-c", "fetch.negotiationAlgorithm=noop"),
                *(*_FETCH, *self._filter, "--stdin", "origin"),
                stdin=blobs,
            )
        except GitError:
            # Some servers leave blobs out, and then refuse to send them one by one.
            self._scratch, self._filter = self._new_scratch(), []
            self._fetch_tip()

    def _commit(
        self, message: str, changes: Callable[[], list[bytes]], *, start_afresh: bool = False
    ) -> None:
        """Commit and push, starting again whenever another writer came first.

        `changes` gives the `git fast-import` commands that the newest commit still needs.
        """
        unexplained = 0
        for attempt in range(_MAX_PUSHES):
            needed, parent = changes(), self._tip
            if not needed:
                return
            refusal = self._push(message, needed, start_afresh)
            if refusal is None:
                self._is_fetched = False
                return
            # Not the seeded generator: writers that pause alike collide again.
            time.sleep(random.SystemRandom().uniform(0, _pause_limit(attempt)))
            self._fetch_tip()
            unexplained = unexplained + 1 if self._tip == parent else 0
            if unexplained == _MAX_UNEXPLAINED_REFUSALS:
                push = "force-push, which frees the space," if start_afresh else "push"
                raise InfrastructureError(f"cannot {push} to branch {self._name}: {refusal}")
        raise InfrastructureError(
            f"cannot push to branch {self._name}: other writers came first {_MAX_PUSHES} times"
        )

    def _push(self, message: str, changes: list[bytes], start_afresh: bool) -> str | None:
        """Push one commit, and return why the remote refused it, if it did."""
        start, lease = f"from {self._tip}\n" if self._tip else "", []
        if start_afresh:
            # The same files with no parent. The lease fails if anyone has pushed since we looked.
            tree = self._scratch.git("rev-parse", f"{self._tip}^{{tree}}")
            start, lease = f'M 040000 {tree} ""\n', [f"--force-with-lease={self._ref}:{self._tip}"]
        header = f"commit {_DRAFT}\ncommitter ci-bench <ci-bench@localhost> now\n".encode()
        # fast-import needs no index, no identity and no old blobs.
        self._scratch.git(
            *("fast-import", "--quiet", "--force", "--date-format=now"),
            stdin=b"".join([header, _data(f"{message}\n".encode()), start.encode(), *changes]),
        )
        try:
            self._scratch.git("push", "--no-signed", *lease, "origin", f"{_DRAFT}:{self._ref}")
        except GitError as error:
            # Git's own last word is only "failed to push some refs".
            lines = (" ".join(line.split()) for line in error.stderr.splitlines())
            said = [line for line in lines if line.startswith(("remote: ", "!"))]
            refusal = " ".join(said) or str(error)
            if _BY_A_RULE.search(error.stderr):
                raise BranchRuleError(
                    f"a rule of the repository forbids this push to branch {self._name}: "
                    f"{refusal}. To exempt the branch: {how_to_exempt(self._name)}"
                ) from error
            return refusal
        return None


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)


def _require_pushable(contents: Mapping[str, bytes]) -> None:
    largest = max(map(len, contents.values()))
    if largest > _MAX_FILE_BYTES:
        raise UsageError(
            f"a run of {largest >> 20} MiB is over a branch's limit of {_MAX_FILE_BYTES >> 20} MiB "
            "a file: split it with --shard"
        )


def _pause_limit(attempt: int) -> float:
    return min(_LONGEST_PAUSE_SECONDS, 0.1 * 2.0**attempt)
