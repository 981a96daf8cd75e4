"""A store: runs and their summaries, keyed by commit, in files that are never edited."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ci_bench.errors import UsageError
from ci_bench.history.branch import Branch
from ci_bench.history.folder import Folder
from ci_bench.history.layout import RUNS, SUMMARIES, Entry, digest_runner
from ci_bench.results.files import parse, serialise
from ci_bench.results.run import Caveat, Run
from ci_bench.results.summary import Summary, summarise

_BRANCH_PREFIX = "branch:"


class Files(Protocol):
    """Where a store keeps its files. Paths are relative, with forward slashes."""

    def paths(self, area: str) -> list[str]: ...

    def prefetch(self, paths: Sequence[str]) -> None:
        """Announce reads, so that they cost one round trip."""

    def read(self, path: str) -> bytes:
        """Raises `UsageError` where this file alone is unreadable."""

    def create(self, contents: Mapping[str, bytes]) -> None:
        """Write, in order, those that do not exist yet."""


@dataclass(frozen=True)
class Store:
    name: str
    files: Files

    def add(self, runs: Sequence[Run]) -> None:
        contents = {}
        for run in runs:
            if run.commit is None:
                raise UsageError(
                    f"the run of {run.runner} has no commit, and a store is keyed by commit: "
                    "measure inside a git repository that has one"
                )
            entry = Entry(run.commit, digest_runner(run.runner), run.id)
            # Readers go by summaries, so a write that is cut short shows nothing.
            contents[entry.path(RUNS)] = serialise(run)
            contents[entry.path(SUMMARIES)] = serialise(summarise(run))
        if contents:
            self.files.create(contents)

    def entries(self) -> list[Entry]:
        """Every run, from file names alone."""
        found = map(Entry.from_summary_path, self.files.paths(SUMMARIES))
        return sorted(entry for entry in found if entry)

    def summaries(self, entries: Sequence[Entry]) -> tuple[dict[Entry, Summary], list[Caveat]]:
        """Those that can be read, and a warning that names each of the others."""
        self.files.prefetch([entry.path(SUMMARIES) for entry in entries])
        summaries, caveats = {}, []
        for entry in entries:
            path = entry.path(SUMMARIES)
            try:
                summaries[entry] = parse(self.files.read(path), path, Summary)
            except UsageError as error:
                caveats.append(Caveat(kind="store", message=f"Left out of {self.name}: {error}."))
        return summaries, caveats

    def scan(self) -> Iterator[Summary | Caveat]:
        """Every summary, in no promised order, and a warning for each that cannot be read."""
        entries = self.entries()
        for start in range(0, len(entries), 100):
            summaries, caveats = self.summaries(entries[start : start + 100])
            yield from summaries.values()
            yield from caveats


@contextmanager
def open_store(spec: str, root: Path) -> Iterator[Store]:
    """`spec` is a folder, relative to `root`, or `branch:NAME` of the repository at `root`."""
    if not spec.strip():
        raise UsageError("the store has no name: give a folder, or branch:NAME")
    if spec.startswith(_BRANCH_PREFIX):
        with tempfile.TemporaryDirectory(prefix="ci-bench-store-") as scratch:
            yield Store(spec, Branch(spec.removeprefix(_BRANCH_PREFIX), root, Path(scratch)))
    else:
        yield Store(spec, Folder(root / spec))
