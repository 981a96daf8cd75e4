"""One side's files, and laying another side's benchmarks over them.

Benchmarks are copied into base's tree, not imported from head's, so that a path built from
`__file__` leads to base. Every change to a tree first ends the workers that run in it.
"""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from ci_bench.measure.worker import Worker

Version = Literal["head", "own"]
"""Whose benchmark files a checkout runs."""


class Checkout:
    def __init__(self, root: Path, cache: Path, python: Path | None = None) -> None:
        self.root = root
        self.cache = cache
        """The folder for compiled code, which its workers share and no other side's do."""
        self.python = python
        """The interpreter that its `setup` made. None means the one that all sides share."""
        self.has_own_version = False
        """Whether it has benchmark files that differ from head's, and may fall back to them."""
        self._workers: list[Worker] = []
        self._source, self._overlay = root, list[str]()
        self._version: Version = "own"
        self._originals = Path(f"{root}.originals")
        # The list of replaced files is on disk, so that a cached build recovers from a killed run.
        self._journal = Path(f"{root}.overlay.json")

    def add_worker(self, worker: Worker) -> None:
        self._workers = [*(other for other in self._workers if other.alive), worker]

    def end_workers(self) -> None:
        while self._workers:
            self._workers.pop().close()

    def set_overlay(self, source: Path, paths: Iterable[str], *, permanent: bool = False) -> None:
        """Name the files of `source` that make up head's version of the benchmarks.

        A permanent overlay is laid at once, and leaves no own version to fall back to.
        """
        self._source = source
        self._overlay = [path for path in paths if (source / path).is_file()]
        self.has_own_version = bool(self._overlay) and not permanent
        if permanent:
            self._lay_overlay()

    def use(self, version: Version) -> None:
        if not self.has_own_version or version == self._version:
            return
        if version == "head":
            self._lay_overlay()
        else:
            self.restore()

    def add_file(self, source: Path, path: str) -> None:
        self.end_workers()
        shutil.copyfile(source / path, self.root / path)

    def restore(self) -> None:
        """Put the checkout's own files back, after this run's overlay or a killed run's."""
        self.end_workers()
        self._version = "own"
        if self._journal.exists():
            for path in json.loads(self._journal.read_text()):
                (self.root / path).unlink(missing_ok=True)
                _copy(self._originals / path, self.root / path, keep_links=True)
            self._journal.unlink()

    def _lay_overlay(self) -> None:
        self.end_workers()
        self._version = "head"
        shutil.rmtree(self._originals, ignore_errors=True)
        for path in self._overlay:
            _copy(self.root / path, self._originals / path, keep_links=True)
        self._journal.write_text(json.dumps(self._overlay))
        for path in self._overlay:
            (self.root / path).unlink(missing_ok=True)
            _copy(self._source / path, self.root / path, keep_links=False)


def _copy(source: Path, target: Path, *, keep_links: bool) -> None:
    if source.is_file() or source.is_symlink():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target, follow_symlinks=not keep_links)
