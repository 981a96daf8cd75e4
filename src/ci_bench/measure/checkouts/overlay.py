"""Laying head's benchmark files over base's checkout, and taking them off again.

They are copied in, not imported from head, so that a path built from `__file__` leads to base.
"""

import json
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from ci_bench.measure.timing.trial import Version
from ci_bench.worker.folders import benchmark_folder, folder_of_tests


def benchmark_code(
    changed: Iterable[str], files: Sequence[str], home: str, imported: Iterable[str] = ()
) -> list[str]:
    """Those of the `changed` paths that are benchmark files, or their conftests or helpers.

    What the benchmarks have `imported` from a folder of tests is a helper too.
    """
    kinds = (benchmark_folder, folder_of_tests)
    folders = {folder for file in files for kind in kinds if (folder := kind(file, home))}
    folders |= {folder for file in imported if (folder := folder_of_tests(file, home))}
    conftests = {str(one / "conftest.py") for file in files for one in PurePosixPath(file).parents}
    named = {*files, *conftests}
    return [
        path
        for path in changed
        if path in named or any(PurePosixPath(path).is_relative_to(one) for one in folders)
    ]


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
