"""A store's files on a git branch."""

import io
import random
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from ci_bench.errors import InfrastructureError, UsageError
from ci_bench.git.command import GitError, git
from ci_bench.history.scratch import Scratch

_MARKER = ".ci-bench-store"
_MARKER_TEXT = (
    b"ci-bench keeps its runs on this branch, and writes to no branch without this file.\n"
)
_FETCHED, _DRAFT = "refs/store/fetched", "refs/store/draft"
# GitHub warns at this size, and refuses twice as much.
_MAX_FILE_BYTES = 50 * 2**20
_MAX_PUSHES = 100
# While another writer holds the ref's lock, a push fails and yet the branch has not moved.
_MAX_UNEXPLAINED_REFUSALS = 4
_LONGEST_PAUSE_SECONDS = 3.0
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")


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
        self._tip: str | None = None
        self._blobs: dict[str, str] | None = None
        self._prefetched: dict[str, bytes] = {}

    def paths(self, area: str) -> list[str]:
        return [path for path in self._listing() if path.startswith(f"{area}/")]

    def prefetch(self, paths: Sequence[str]) -> None:
        if not paths:
            return
        listing = self._listing()
        wanted = "".join(f"{listing[path]}\n" for path in paths).encode()
        self._download(wanted)
        output = io.BytesIO(self._scratch.git_bytes("cat-file", "--batch", stdin=wanted))
        self._prefetched = {}
        for path in paths:
            size = output.readline().split()[-1]
            if not size.isdigit():
                raise InfrastructureError(f"the remote did not send {path} of branch {self._name}")
            self._prefetched[path] = output.read(int(size) + 1)[:-1]

    def read(self, path: str) -> bytes:
        if path not in self._prefetched:
            self.prefetch([path])
        return self._prefetched.pop(path)

    def create(self, contents: Mapping[str, bytes]) -> None:
        _require_pushable(contents)
        contents = {_MARKER: _MARKER_TEXT, **contents}
        unexplained = 0
        for attempt in range(_MAX_PUSHES):
            listing, parent = self._listing(), self._tip
            missing = {path: content for path, content in contents.items() if path not in listing}
            if not missing:
                return
            refusal = self._push(missing, parent)
            if refusal is None:
                self._blobs = None
                return
            # Not the seeded generator: writers that pause alike collide again.
            time.sleep(random.SystemRandom().uniform(0, _pause_limit(attempt)))
            self._blobs = self._fetch_listing()
            unexplained = unexplained + 1 if self._tip == parent else 0
            if unexplained == _MAX_UNEXPLAINED_REFUSALS:
                raise InfrastructureError(f"cannot push to branch {self._name}: {refusal}")
        raise InfrastructureError(
            f"cannot push to branch {self._name}: other writers came first {_MAX_PUSHES} times"
        )

    def _new_scratch(self) -> Scratch:
        return Scratch(self._root, Path(tempfile.mkdtemp(dir=self._scratch_parent)))

    def _listing(self) -> dict[str, str]:
        """The blob of each path."""
        if self._blobs is None:
            self._blobs = self._fetch_listing()
        return self._blobs

    def _fetch_listing(self) -> dict[str, str]:
        try:
            self._scratch.git(
                *_FETCH, "--depth=1", *self._filter, "origin", f"+{self._ref}:{_FETCHED}"
            )
        except GitError as error:
            if "couldn't find remote ref" not in error.stderr:
                raise InfrastructureError(f"cannot read branch {self._name}: {error}") from error
            self._tip = None
            return {}
        self._tip = self._scratch.git("rev-parse", _FETCHED)
        blobs = {}
        for line in self._scratch.git("ls-tree", "-r", "-z", self._tip).split("\0")[:-1]:
            description, _, path = line.partition("\t")
            blobs[path] = description.split()[2]
        if _MARKER not in blobs:
            raise UsageError(
                f"branch {self._name} exists and is not a ci-bench store (it has no {_MARKER}): "
                "name a new branch, such as branch:ci-bench-data"
            )
        return blobs

    def _download(self, blobs: bytes) -> None:
        """In one request, where git would make one for each blob as it is read."""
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
            self._blobs = self._fetch_listing()

    def _push(self, contents: Mapping[str, bytes], parent: str | None) -> str | None:
        """Returns why the remote refused, if it did."""
        self._scratch.git(
            *("fast-import", "--quiet", "--force", "--date-format=now"),
            stdin=_commit_stream(contents, parent),
        )
        try:
            self._scratch.git("push", "--no-signed", "origin", f"{_DRAFT}:{self._ref}")
        except GitError as error:
            # Git's own last word is only "failed to push some refs".
            lines = (line.strip() for line in error.stderr.splitlines())
            return next((line for line in lines if line.startswith(("remote:", "!"))), str(error))
        return None


def _commit_stream(contents: Mapping[str, bytes], parent: str | None) -> bytes:
    """Input for `git fast-import`, which needs no index, no identity and no old blobs."""

    def data(content: bytes) -> bytes:
        return b"data %d\n%b\n" % (len(content), content)

    parts = [
        f"commit {_DRAFT}\ncommitter ci-bench <ci-bench@localhost> now\n".encode(),
        data(b"Record benchmark runs\n"),
        f"from {parent}\n".encode() if parent else b"",
    ]
    for path, content in contents.items():
        parts += [f"M 644 inline {path}\n".encode(), data(content)]
    return b"".join(parts)


def _require_pushable(contents: Mapping[str, bytes]) -> None:
    largest = max(map(len, contents.values()))
    if largest > _MAX_FILE_BYTES:
        raise UsageError(
            f"a run of {largest >> 20} MiB is over a branch's limit of {_MAX_FILE_BYTES >> 20} MiB "
            "a file: split it with --shard"
        )


def _pause_limit(attempt: int) -> float:
    return min(_LONGEST_PAUSE_SECONDS, 0.1 * 2.0**attempt)
