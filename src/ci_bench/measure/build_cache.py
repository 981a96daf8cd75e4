"""The builds that are kept between runs, each in a folder with its tree and its record."""

import contextlib
import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from ci_bench.config.project import Project
from ci_bench.config.settings import Settings
from ci_bench.measure.build_record import BuildRecord, files_of
from ci_bench.measure.interpreter import default_python
from ci_bench.measure.locks import try_to_lock, wait_for_lock
from ci_bench.measure.progress import Progress

KEPT_BUILDS = 3
_RECORD = "built"


def cache_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return (caches / "ci-bench" / "bases").resolve()


class CacheEntry:
    def __init__(self, folder: Path, project: Project) -> None:
        self.folder, self.tree = folder, folder / "tree" / project.root.name

    def record(self) -> BuildRecord | None:
        """Return None unless the entry holds a finished build."""
        try:
            return BuildRecord(**json.loads((self.folder / _RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def save(self, record: BuildRecord) -> None:
        draft = self.folder / f"{_RECORD}.draft"
        draft.write_text(json.dumps(vars(record)))
        draft.replace(self.folder / _RECORD)

    def mark_unfinished(self) -> None:
        (self.folder / _RECORD).unlink(missing_ok=True)

    def clear(self) -> None:
        _clear(self.folder)


class BuildCache:
    """The entries that one `setup` command has made for one project and interpreter."""

    def __init__(self, project: Project, settings: Settings) -> None:
        recipe = (project.home, settings.setup, project.settings.python, default_python())
        self._project, self._prefix = project, _short_digest(recipe)

    def standing_for(self, commit: str) -> list[tuple[CacheEntry, BuildRecord]]:
        """List the entries whose build is the commit's, or would be the same. Its own is first."""
        files = files_of(self._project.root, commit)
        folders = (one.parent for one in cache_folder().glob(f"{self._prefix}-*/{_RECORD}"))
        entries = (CacheEntry(folder, self._project) for folder in sorted(folders))
        found = [
            (entry, record)
            for entry in entries
            if (record := entry.record()) and (record.commit == commit or record.stands_for(files))
        ]
        return sorted(found, key=lambda pair: pair[1].commit != commit)

    @contextlib.contextmanager
    def claim(self, commit: str, progress: Progress) -> Iterator[CacheEntry]:
        """Lock the entry to use for a commit. What it holds by then is for the caller to check."""
        cache_folder().mkdir(parents=True, exist_ok=True)
        for entry, record in self.standing_for(commit):
            if record.commit == commit:
                break
            # Another commit's is not worth a wait, and `bisect` may hold it itself.
            with _lock_file(entry.folder) as lock:
                if try_to_lock(lock.fileno()):
                    yield entry
                    return
        else:
            entry = self._unused_entry(commit)
        with _lock_file(entry.folder) as lock:
            wait_for_lock(
                lock.fileno(), progress, "another check, which is using base's cached build"
            )
            yield entry

    def _unused_entry(self, commit: str) -> CacheEntry:
        """Choose by the commit, so that a second check of it waits for the first one's build."""
        names = (f"{self._prefix}-{_short_digest((commit, n))}" for n in itertools.count())
        entries = (CacheEntry(cache_folder() / name, self._project) for name in names)
        return next(one for one in entries if not (held := one.record()) or held.commit == commit)


def drop_old_builds() -> None:
    newest_first = sorted(cache_folder().glob(f"*/{_RECORD}"), key=lambda one: -one.stat().st_mtime)
    for record in newest_first[KEPT_BUILDS:]:
        with _lock_file(record.parent) as lock:
            if try_to_lock(lock.fileno()):
                _clear(record.parent)


def _clear(folder: Path) -> None:
    (folder / _RECORD).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)


def _lock_file(folder: Path) -> TextIO:
    return folder.with_suffix(".lock").open("w")


def _short_digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]
