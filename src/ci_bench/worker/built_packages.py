"""Importing a package from the folder into which `setup` has built it, whatever else offers it.

The front of `sys.path` is not enough. pytest puts the sources ahead of it, and those lack the
extensions. The editable installs of scikit-build-core and meson-python go ahead of `sys.path`
altogether, and would give both sides the same extensions.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType


def prefer_built_packages(import_paths: Sequence[Path], home: Path) -> None:
    """Give priority to the compiled packages in the paths that are listed before `home`."""
    if home in import_paths[1:]:
        sys.meta_path.insert(0, _Finder(list(map(str, import_paths[: import_paths.index(home)]))))


class _Finder:
    def __init__(self, folders: list[str]) -> None:
        self._folders = folders
        self._packages: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if path is not None:
            is_built = name.partition(".")[0] in self._packages
            return PathFinder.find_spec(name, path) if is_built else None
        spec = PathFinder.find_spec(name, self._folders)
        if spec is None or not _is_compiled(spec):
            return None
        self._packages.add(name)
        return spec


def _is_compiled(spec: ModuleSpec) -> bool:
    if spec.origin is None:  # It is a mere folder.
        return False
    folders = spec.submodule_search_locations or ()
    return spec.origin.endswith(".so") or any(any(Path(one).rglob("*.so")) for one in folders)
