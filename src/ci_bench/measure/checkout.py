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
        # An entry that ends in a slash is a folder that the overlay has made.
        self._journal = Path(f"{root}.overlay.json")

    def add_worker(self, worker: Worker) -> None:
        self._workers = [*(other for other in self._workers if other.alive), worker]

    def end_workers(self) -> None:
        while self._workers:
            self._workers.pop().close()

    def set_overlay(self, source: Path, paths: Iterable[str], *, permanent: bool = False) -> None:
        """Name the files of `source` that make up head's version of the benchmarks.

        A path that `source` lacks is hidden, since head has deleted or renamed it. A permanent
        overlay is laid at once, and leaves no own version to fall back to.
        """
        self._source = source
        self._overlay = [
            path
            for path in sorted(paths)
            if _is_file_or_link(source, path) or _is_file_or_link(self.root, path)
        ]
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
        if not self._journal.exists():
            return
        paths = json.loads(self._journal.read_text())
        for path in paths:
            if _is_file_or_link(self.root, path):
                (self.root / path).unlink()
            elif path.endswith("/") and not _is_behind_a_link(self.root, path):
                shutil.rmtree(self.root / path, ignore_errors=True)
        for path in paths:
            if _is_file_or_link(self._originals, path):
                _copy(self._originals / path, self.root / path, keep_link=True)
        self._journal.unlink()

    def _lay_overlay(self) -> None:
        self.end_workers()
        self._version = "head"
        shutil.rmtree(self._originals, ignore_errors=True)
        replaced = [path for path in self._overlay if _is_file_or_link(self.root, path)]
        for path in replaced:
            _copy(self.root / path, self._originals / path, keep_link=True)
        laid = [path for path in self._overlay if _is_file_or_link(self._source, path)]
        folders = {folder for path in laid for folder in Path(path).parents[:-1]}
        new_folders = [
            f"{folder}/"
            for folder in sorted(folders)
            if (self.root / folder).is_symlink() or not (self.root / folder).is_dir()
        ]
        draft = self._journal.with_suffix(".draft")
        draft.write_text(json.dumps([*self._overlay, *new_folders]))
        draft.replace(self._journal)
        for path in replaced:
            (self.root / path).unlink()
            self._remove_emptied_folders(path)
        for path in laid:
            source = self._source / path
            _copy(source, self.root / path, keep_link=not source.is_file())

    def _remove_emptied_folders(self, path: str) -> None:
        """Remove the folders that head lacks, since a benchmark may list or import them."""
        for folder in Path(path).parents[:-1]:
            if (self._source / folder).is_dir() and not (self._source / folder).is_symlink():
                return
            if any(one.name != "__pycache__" for one in (self.root / folder).iterdir()):
                return
            shutil.rmtree(self.root / folder)


def _is_file_or_link(root: Path, path: str) -> bool:
    """Tell whether a tree has an entry at this path that git would track."""
    entry = root / path
    is_entry = not path.endswith("/") and (entry.is_file() or entry.is_symlink())
    return is_entry and not _is_behind_a_link(root, path)


def _is_behind_a_link(root: Path, path: str) -> bool:
    return any((root / folder).is_symlink() for folder in Path(path).parents[:-1])


def _copy(source: Path, target: Path, *, keep_link: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target, follow_symlinks=not keep_link)
