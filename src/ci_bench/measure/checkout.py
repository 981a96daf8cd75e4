"""Laying head's benchmark files over base's checkout, and taking them off again.

They are copied in, not imported from head, so that a path built from `__file__` leads to base.
"""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from ci_bench.measure.case_state import Version


class Overlay:
    def __init__(self, head: Path, base: Path, paths: Iterable[str]) -> None:
        self._head, self._base = head, base
        self._paths = [path for path in paths if (head / path).is_file()]
        self._originals = base.with_name(f"{base.name}.originals")
        # On disk, so that a cached checkout recovers from a killed run.
        self._journal = base.with_name(f"{base.name}.overlay.json")
        self.use("own")

    @property
    def differ(self) -> bool:
        return bool(self._paths)

    def use(self, version: Version) -> None:
        if version == "own" and self._journal.exists():
            for path in json.loads(self._journal.read_text()):
                (self._base / path).unlink(missing_ok=True)
                _copy(self._originals / path, self._base / path, keep_links=True)
            self._journal.unlink()
        elif version == "head" and self._paths and not self._journal.exists():
            shutil.rmtree(self._originals, ignore_errors=True)
            for path in self._paths:
                _copy(self._base / path, self._originals / path, keep_links=True)
            self._journal.write_text(json.dumps(self._paths))
            for path in self._paths:
                (self._base / path).unlink(missing_ok=True)
                _copy(self._head / path, self._base / path, keep_links=False)


def _copy(source: Path, target: Path, *, keep_links: bool) -> None:
    if source.is_file() or source.is_symlink():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target, follow_symlinks=not keep_links)
