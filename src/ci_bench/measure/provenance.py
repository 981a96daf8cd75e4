"""Proving that each side imported its own code. Otherwise every case would read "same"."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ci_bench.errors import UsageError
from ci_bench.git.repository import Repository
from ci_bench.measure.binaries import Binaries, Unbuilt
from ci_bench.measure.build import BaseUnusable
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.compiled_sources import is_beside_the_library
from ci_bench.measure.distributions import VERSION_FILES, Distribution, Installs, same_content
from ci_bench.measure.pool import WorkerPool
from ci_bench.model.record import Caveat, caveats_naming
from ci_bench.worker.imports import is_installed, source_within
from ci_bench.worker.protocol import Modules
from ci_bench.worker.redirection import ISOLATED, PROGRAM

_NOT_BUILT_IN = (".py", ".pyi", ".md", ".rst", ".toml", ".gitignore")
"""An edit to any other file may be an input of a build, such as a code generator's."""


class Provenance:
    def __init__(
        self, pool: WorkerPool, head: Checkout, base: Checkout, changed: Sequence[str]
    ) -> None:
        self._pool, self.head, self.base = pool, head, base
        # An environment that git does not ignore is no part of the change.
        self._changed = {path for path in changed if not is_installed(path)}
        self._changed_names = {PurePosixPath(path).name for path in self._changed}
        files = self._changed.union(Repository(head.root).tracked())
        self._installs = Installs([head.root, base.root, pool.working_tree.root], sorted(files))
        self.binaries = Binaries(pool, head, base, self._changed, self._installs)
        self.imported_by_head: set[str] = set()
        """The project's files that head has imported, from the root."""
        self._own_modules: dict[Checkout, dict[str, str]] = {head: {}, base: {}}
        self._checked: set[tuple[Checkout, str, str]] = set()
        self._built_for_head: list[str] = []
        self._isolated: set[str] = set()
        self._is_outdated = functools.cache(self._find_outdated)

    def audit(self, side: Checkout, modules: Modules) -> None:
        """Raise if base has used head's code, or lacks a built file that head has imported."""
        fresh = {
            name: file for name, file in modules.items() if (side, name, file) not in self._checked
        }
        self._checked.update((side, name, file) for name, file in fresh.items())
        for name, file in fresh.items():
            if name.replace(".", "_").isidentifier() and (path := source_within(file, side.root)):
                self._own_modules[side][name] = path.as_posix()
        if side is self.head:
            files = (file for name, file in fresh.items() if not name.endswith((PROGRAM, ISOLATED)))
            paths = [str(path) for file in files if (path := source_within(file, side.root))]
            self.imported_by_head.update(paths)
            self._note_built_files(paths)
        else:
            self.require_built_files()
            for name, file in fresh.items():
                if name.endswith(ISOLATED):
                    self._isolated.add(Path(file).name)
                elif self._is_heads(name, file):
                    raise UsageError(_both_would_use(name, file))
        self.binaries.audit(side, fresh)

    def imported_only_by_base(self) -> dict[str, str]:
        """Return the project's modules that only base has imported, each with its file."""
        on_head = self._own_modules[self.head]
        return {k: path for k, path in self._own_modules[self.base].items() if k not in on_head}

    def require_built_files(self) -> None:
        """Refuse a base without them, since it would fail or quietly take a slower path.

        Ask only once base has run what head has, since a library may build them as it runs.
        """
        if lacking := self.lacking_on_base():
            self.binaries.require_fresh(str(self.head.root / path) for path in lacking)
            raise (Unbuilt if self.binaries.edited else BaseUnusable)(
                f"head imports {lacking[0]}, which is built and not in git: "
                "give a `setup` command that builds it for base"
            )

    def lacking_on_base(self) -> list[str]:
        return [path for path in self._built_for_head if not (self.base.root / path).exists()]

    def caveats(self) -> list[Caveat]:
        return [
            *self.binaries.caveats(),
            *caveats_naming(
                "benchmark",
                "A case starts {} with -I, -E or -S, so its imports cannot be led to base's "
                "checkout, and both sides may have run the installed code. Drop the flag, or give "
                "each side an environment with the setup and python settings.",
                sorted(self._isolated if self._changed and not self.base.python else ()),
            ),
        ]

    def _is_heads(self, name: str, file: str) -> bool:
        real = os.path.realpath(file)
        if real.startswith(f"{self.base.root}/"):
            return False
        if source := source_within(real, self.head.root):
            if name.endswith(PROGRAM) and str(source) not in self._changed:
                return False  # It may be a tool that was downloaded into the working tree.
            return not same_content(self.base.root / source, real)
        if self.base.python != self.head.python and not real.startswith(f"{self.head.root}/"):
            return False
        return self._is_copy_of_changed_file(name, Path(real)) or self._is_in_outdated_install(file)

    def _is_copy_of_changed_file(self, name: str, path: Path) -> bool:
        if path.name not in self._changed_names or not (path.is_file() and path.stat().st_size):
            return False
        depth = 1 if name.endswith(PROGRAM) else name.count(".") + 1 + (path.stem == "__init__")
        namesakes = self._installs.namesakes("/".join(path.parts[-depth:]))
        return any(
            same_content(side.root / changed, path)
            for changed in self._changed.intersection(namesakes)
            for side in (self.head, self.base)
        )

    def _is_in_outdated_install(self, file: str) -> bool:
        """Tell whether a file was installed with others that the change edits."""
        name = Path(file).name
        if Path(file).parent.name == "bin":
            # An installer gives a script a new first line, so only its name tells.
            return name in self._changed_names and bool(self._installs.owner(file, of_project=True))
        if "editable" in name or name in VERSION_FILES or not name.endswith((".py", ".so")):
            return False
        owner = self._installs.owner(file, of_project=True)
        return bool(owner and self._is_outdated(owner, name.endswith(".py")))

    def _find_outdated(self, install: Distribution, for_python: bool) -> bool:
        """Tell whether the change affects an install. `Binaries` judges its compiled sources."""
        folder = self._installs.installed_from(install)
        home = self._pool.project.relative(self._pool.project.home)
        changed = {path for path in self._changed if not is_beside_the_library(path, home)}
        if for_python and any(
            not changed.isdisjoint(self._installs.namesakes(path))
            for path in install.files.values()
        ):
            return True
        if not for_python:
            changed -= {*self.binaries.edited, *(p for p in changed if p.endswith(_NOT_BUILT_IN))}
        return bool(folder and any(Path(path).is_relative_to(folder) for path in changed))

    def _note_built_files(self, paths: list[str]) -> None:
        if self._pool.settings.setup:
            return
        absent = [path for path in paths if not (self.base.root / path).exists()]
        compiled = [path for path in absent if not path.endswith(".py") and path in self._changed]
        for path in compiled + Repository(self.head.root).ignored(absent):
            wanted = self.base.root / path
            if wanted.name in VERSION_FILES and wanted.parent.is_dir():
                self.base.add_file(self.head.root, path)  # A version file changes no time.
            else:
                self._built_for_head.append(path)


def _both_would_use(name: str, file: str) -> str:
    verb, remedy = (
        "import",
        ("add its folder to `import-paths` (load a native library by a path from __file__)"),
    )
    if name.endswith(PROGRAM):
        verb, remedy = "run", "start the project's own copy, by a path from __file__"
    return (
        f"base and head would both {verb} {name} from {file}, so no change could be seen: "
        f"{remedy}, or give each side an environment with `setup` and `python`"
    )
