"""Proving that each side imported its own code. Otherwise every case would read "same"."""

import contextlib
import filecmp
import functools
import os
import shutil
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ci_bench.errors import UsageError
from ci_bench.git.repository import Repository
from ci_bench.measure.build import BaseUnusable
from ci_bench.measure.interpreter import START_TIMEOUT
from ci_bench.measure.pool import Side
from ci_bench.worker.imports import PACKAGE_FOLDERS, source_within

_VERSION_FILES = {"_version.py", "version.py", "__version__.py"}


class Provenance:
    def __init__(self, head: Side, base: Side, changed: Sequence[str]) -> None:
        self._head, self._base = head, base
        # An environment that git does not ignore is no part of the change.
        changed = [one for one in changed if not PACKAGE_FOLDERS.intersection(one.split("/"))]
        self._changed = set(changed)
        self._changed_names = {PurePosixPath(path).name for path in changed}
        self.imported_by_head: set[str] = set()
        """Paths in the working tree."""
        self._checked: set[tuple[Side, str]] = set()

    def audit(self, side: Side, modules: dict[str, str]) -> None:
        fresh = {name: file for name, file in modules.items() if (side, file) not in self._checked}
        self._checked.update((side, file) for file in fresh.values())
        if side is self._head:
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
        if real.startswith(f"{self._base.root}/"):
            return False
        if source := source_within(real, self._head.root):
            twin = self._base.root / source
            return not (twin.is_file() and filecmp.cmp(twin, real, shallow=False))
        if self._base.interpreter is not self._head.interpreter:
            return False
        # An installed copy of a file that this change edits.
        path = Path(real)
        if path.name in self._changed_names and path.stat().st_size:
            tail = "/" + "/".join(path.parts[-(name.count(".") + 1 + (path.stem == "__init__")) :])
            if any(f"/{one}".endswith(tail) and self._is_copy(one, path) for one in self._changed):
                return True
        return real in self._installed_from_changed_folders

    def _is_copy(self, changed: str, installed: Path) -> bool:
        originals = (side.root / changed for side in (self._head, self._base))
        return any(
            one.is_file() and filecmp.cmp(one, installed, shallow=False) for one in originals
        )

    @functools.cached_property
    def _installed_from_changed_folders(self) -> set[str]:
        with contextlib.closing(self._base.start_ready_worker()) as worker:
            installs = worker.ask("installs", START_TIMEOUT)["installs"]
        return {
            os.path.realpath(file)
            for folder, files in installs.items()
            if (source := source_within(folder, self._head.root))
            and any(Path(path).is_relative_to(source) for path in self._changed)
            for file in files
        }

    def _require_built_files(self, paths: list[str]) -> None:
        """Without them base would fail, or quietly take a slower path."""
        if self._head.project.settings.setup:
            return
        absent = [path for path in paths if not (self._base.root / path).exists()]
        compiled = [path for path in absent if not path.endswith(".py") and path in self._changed]
        for path in compiled + Repository(self._head.root).ignored(absent):
            target = self._base.root / path
            if target.name in _VERSION_FILES and target.parent.is_dir():
                shutil.copyfile(self._head.root / path, target)  # Generated, and of no weight.
            else:
                raise BaseUnusable(
                    f"head imports {path}, which is built and not in git: "
                    "give a `setup` command that builds it for base"
                )
