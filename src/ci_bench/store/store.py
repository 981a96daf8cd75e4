"""A store: runs and their summaries, keyed by commit, in files that are never edited."""

import hashlib
import os
import re
import tempfile
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from ci_bench.errors import UsageError, write_error
from ci_bench.model.files import parse, read_limited, serialise, write_whole
from ci_bench.model.record import Caveat
from ci_bench.model.run import Run, RunHeader
from ci_bench.model.summary import Summary, summarise
from ci_bench.store.branch import Branch
from ci_bench.store.trimming import LONGEST_TEXT, has_long_metric, trimmed


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def paths(self, area: str) -> list[str]:
        # Not glob: it would take a folder that it may not read for an empty one.
        try:
            groups = [group for group in (self._path / area).iterdir() if group.is_dir()]
            names = {group.name: os.listdir(group) for group in groups}  # noqa: PTH208 (quicker)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise UsageError(f"cannot read the store {self._path}: {error.strerror}") from error
        return [f"{area}/{group}/{name}" for group in names for name in names[group]]

    def has(self, path: str) -> bool:
        return os.path.exists(self._path / path)  # noqa: PTH110 (never raises)

    def read(self, paths: Sequence[str]) -> Iterator[bytes | UsageError]:
        for path in paths:
            try:
                yield read_limited(self._path / path, name=path)
            except UsageError as error:
                yield error

    def create(self, contents: Mapping[str, bytes]) -> None:
        try:
            for path, content in contents.items():
                if not self.has(path):
                    self._make_ignored_folder_for(Path(path))
                    write_whole(self._path / path, content)
        except OSError as error:
            raise write_error(f"cannot write to the store {self._path}", error) from error

    def remove(self, paths: Sequence[str], *, for_good: bool = False) -> None:
        # Empty folders stay: a writer may be about to use one.
        try:
            for path in paths:
                (self._path / path).unlink(missing_ok=True)
        except OSError as error:
            raise write_error(f"cannot remove {error.filename}", error) from error

    def _make_ignored_folder_for(self, file: Path) -> None:
        """Make the file's folder. Only a new one gets a .gitignore: others may hold user files."""
        for parent in reversed(file.parents):
            folder = (self._path / parent).resolve()
            if _ignores_all(folder):
                return
            try:
                folder.mkdir(parents=True)
            except FileExistsError:
                continue
            write_whole(folder / ".gitignore", b"*\n")
            return


def _ignores_all(folder: Path) -> bool:
    rules = folder / ".gitignore"
    return rules.is_file() and rules.read_bytes().strip() == b"*"


SUMMARIES = "summaries"
RUNS = "runs"
IMPORTED = "imported"
"""Summaries from other tools. No version of ci-bench looks for a baseline there."""
_PATH = re.compile(r"\w+/(\w\w)/(\1\w+)-(\w+)-(\w+)\.json", re.ASCII)


class RunKey(NamedTuple):
    commit: str
    runner_digest: str
    run_id: str

    @classmethod
    def of(cls, run: RunHeader) -> "RunKey":
        return cls(str(run.commit).lower(), digest_runner(run.runner), run.id)

    @classmethod
    def from_path(cls, path: str) -> "RunKey | None":
        match = _PATH.fullmatch(path)
        return cls(match[2], match[3], match[4]) if match else None

    def path(self, area: str) -> str:
        # Every write to a branch stores a new copy of one folder's listing, so folders stay small.
        return f"{area}/{self.commit[:2]}/{self.commit}-{self.runner_digest}-{self.run_id}.json"


def commit_in(path: str) -> str:
    """Return the commit in a file's name. Unlike `RunKey.from_path`, it is quick and unchecked."""
    return path[path.rfind("/") + 1 : path.find("-")]


def digest_runner(name: str) -> str:
    """Hash a runner's name for file names: it can hold anything, and some disks ignore case."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]


_BRANCH_PREFIX = "branch:"
_BYTES_WRITTEN_AT_ONCE = 64 * 2**20
_UNREADABLE_NAMED = 3


class Files(Protocol):
    """Where a store keeps its files. Paths are relative, with forward slashes."""

    def paths(self, area: str) -> list[str]: ...

    def has(self, path: str) -> bool: ...

    def read(self, paths: Sequence[str]) -> Iterator[bytes | UsageError]:
        """Read in order, holding only a few at a time. An error stands for an unreadable file."""

    def create(self, contents: Mapping[str, bytes]) -> None:
        """Write, in order, those that do not exist yet."""

    def remove(self, paths: Sequence[str], *, for_good: bool = False) -> None:
        """Remove files. `for_good` frees their space too, at the price of a branch's history."""


@dataclass(frozen=True)
class Store:
    name: str
    """It appears in caveats, which get published, so it is never an absolute path."""
    files: Files

    def add(self, runs: Sequence[Run]) -> None:
        contents = {}
        for run in runs:
            if run.commit is None:
                raise UsageError(
                    f"the run of {run.runner} has no commit, and a store is keyed by commit: "
                    "measure inside a git repository that has one"
                )
            key = RunKey.of(run)
            if self.files.has(key.path(SUMMARIES)):
                continue  # Even if its raw samples were pruned.
            _require_short_metrics(run)
            short = trimmed(run)
            # Readers go by summaries, so a write that is cut short shows nothing.
            contents[key.path(RUNS)] = serialise(short)
            contents[key.path(SUMMARIES)] = serialise(summarise(short))
        if contents:
            self.files.create(contents)

    def add_imported(self, summaries: Iterable[Summary]) -> None:
        contents, size = {}, 0
        for summary in summaries:
            content = contents[RunKey.of(summary).path(IMPORTED)] = serialise(trimmed(summary))
            size += len(content)
            if size > _BYTES_WRITTEN_AT_ONCE:
                self.files.create(contents)
                contents, size = {}, 0
        if contents:
            self.files.create(contents)

    def run_keys(
        self, area: str = SUMMARIES, commits: Container[str] | None = None
    ) -> list[RunKey]:
        """List every run in `area`, or those of `commits`, from file names alone."""
        paths = self.files.paths(area)
        if commits is not None:
            paths = [path for path in paths if commit_in(path) in commits]
        return sorted(key for key in map(RunKey.from_path, paths) if key)

    def summaries(self, keys: Sequence[RunKey]) -> tuple[dict[RunKey, Summary], list[Caveat]]:
        """Return the summaries that can be read, and a caveat for each of the others."""
        summaries, caveats = {}, []
        for key, found in zip(keys, self.stream(keys), strict=True):
            if isinstance(found, Summary):
                summaries[key] = trimmed(found)  # Earlier versions stored every text whole.
            else:
                caveats.append(found)
        return summaries, caveats

    def scan(self) -> Iterator[Summary | Caveat]:
        """Yield every summary in no promised order, or a caveat where one cannot be read."""
        for area in (SUMMARIES, IMPORTED):
            yield from self.stream(self.run_keys(area), area)

    def stream(self, keys: Sequence[RunKey], area: str = SUMMARIES) -> Iterator[Summary | Caveat]:
        """Yield the summary of each run in turn, or a caveat in its place."""
        paths = [key.path(area) for key in keys]
        for path, content in zip(paths, self.files.read(paths), strict=True):
            try:
                if isinstance(content, UsageError):
                    raise content
                found = parse(content, path, Summary)
            except UsageError as error:
                found = Caveat(kind="store", message=f"Left out of {self.name}: {error}.")
            yield found


def _require_short_metrics(run: Run) -> None:
    """Refuse a name that would no longer match the benchmark's own once it was cut short."""
    for one in run.measurements:
        if has_long_metric(one) and not one.case.is_imported:
            raise UsageError(
                f"a metric of {one.case.title:.80} has a name or unit of over {LONGEST_TEXT:,} "
                "characters, which is a store's limit"
            )


@contextmanager
def open_store(spec: str, root: Path) -> Iterator[Store]:
    """Open a folder, relative to `root`, or `branch:NAME` of the repository at `root`."""
    if not spec.strip():
        raise UsageError("the store has no name: give a folder, or branch:NAME")
    if is_branch(spec):
        with tempfile.TemporaryDirectory(prefix="ci-bench-store-") as scratch:
            yield Store(spec, Branch(spec.removeprefix(_BRANCH_PREFIX), root, Path(scratch)))
    else:
        yield Store(_public_name(spec, root), Folder(root / spec))


def is_branch(spec: str) -> bool:
    return spec.startswith(_BRANCH_PREFIX)


def first_few(unreadable: Sequence[Caveat]) -> list[Caveat]:
    """Shorten a list of caveats: after another runner's upgrade, every summary may have one."""
    rest = len(unreadable) - _UNREADABLE_NAMED
    if rest <= 1:
        return list(unreadable)
    more = Caveat(kind="store", message=f"{rest:,} more unreadable summaries are left out.")
    return [*unreadable[:_UNREADABLE_NAMED], more]


def _public_name(spec: str, root: Path) -> str:
    """Name a folder without its absolute path, which is how a flag's value arrives."""
    if not (folder := Path(spec)).is_absolute():
        return spec
    return str(folder.relative_to(root)) if folder.is_relative_to(root) else folder.name or spec
