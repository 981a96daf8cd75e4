"""Proving that each side imported its own code. Otherwise every case would read "same"."""

import filecmp
import functools
import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ci_bench.errors import UsageError
from ci_bench.git.repository import Repository
from ci_bench.measure.build import BaseUnusable
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.pool import WorkerPool
from ci_bench.worker.imports import is_installed, source_within
from ci_bench.worker.protocol import Modules

_VERSION_FILES = {"_version.py", "version.py", "__version__.py"}


class Provenance:
    def __init__(
        self, pool: WorkerPool, head: Checkout, base: Checkout, changed: Sequence[str]
    ) -> None:
        self._pool, self.head, self.base = pool, head, base
        # An environment that git does not ignore is no part of the change.
        self._changed = {path for path in changed if not is_installed(path)}
        self._changed_names = {PurePosixPath(path).name for path in self._changed}
        self.imported_by_head: set[str] = set()
        """The project's files that head has imported, from the root."""
        self._checked: set[tuple[Checkout, str]] = set()

    def audit(self, side: Checkout, modules: Modules) -> None:
        """Raise if base has imported head's code, or lacks a built file that head has imported."""
        fresh = {name: file for name, file in modules.items() if (side, file) not in self._checked}
        self._checked.update((side, file) for file in fresh.values())
        if side is self.head:
            sources = (source_within(file, side.root) for file in fresh.values())
            paths = [str(path) for path in sources if path]
            self.imported_by_head.update(paths)
            self._require_built_files(paths)
            return
        for name, file in fresh.items():
            if self._is_heads(name, file):
                raise UsageError(
                    f"base and head would both import {name} from {file}, so no change could be "
                    "seen: add its folder to `import-paths` (load a native library by a path from "
                    "__file__), or give each side an environment with `setup` and `python`"
                )

    def _is_heads(self, name: str, file: str) -> bool:
        real = os.path.realpath(file)
        if real.startswith(f"{self.base.root}/"):
            return False
        if source := source_within(real, self.head.root):
            twin = self.base.root / source
            return not (twin.is_file() and filecmp.cmp(twin, real, shallow=False))
        if self.base.python != self.head.python:
            return False
        # It may be an installed copy of a file that this change edits.
        path = Path(real)
        if path.name in self._changed_names and path.stat().st_size:
            tail = "/" + "/".join(path.parts[-(name.count(".") + 1 + (path.stem == "__init__")) :])
            namesakes = (changed for changed in self._changed if f"/{changed}".endswith(tail))
            if any(self._is_copy(changed, path) for changed in namesakes):
                return True
        return real in self._installed_from_changed_folders

    def _is_copy(self, changed: str, installed: Path) -> bool:
        originals = (side.root / changed for side in (self.head, self.base))
        return any(
            file.is_file() and filecmp.cmp(file, installed, shallow=False) for file in originals
        )

    @functools.cached_property
    def _installed_from_changed_folders(self) -> set[str]:
        return {
            os.path.realpath(file)
            for folder, files in self._pool.local_installs(self.base).items()
            if (source := source_within(folder, self.head.root))
            and any(Path(path).is_relative_to(source) for path in self._changed)
            for file in files
        }

    def _require_built_files(self, paths: list[str]) -> None:
        """Refuse a base without them, since it would fail or quietly take a slower path."""
        if self._pool.settings.setup:
            return
        absent = [path for path in paths if not (self.base.root / path).exists()]
        compiled = [path for path in absent if not path.endswith(".py") and path in self._changed]
        for path in compiled + Repository(self.head.root).ignored(absent):
            wanted = self.base.root / path
            if wanted.name not in _VERSION_FILES or not wanted.parent.is_dir():
                raise BaseUnusable(
                    f"head imports {path}, which is built and not in git: "
                    "give a `setup` command that builds it for base"
                )
            self.base.add_file(self.head.root, path)  # A generated version file changes no time.
