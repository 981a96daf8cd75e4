"""Leading a process's imports to its own side's checkout.

Every Python process that a case starts loads this file by its path, in the timed call. So it
imports nothing of ci_bench, and nothing that is slow to import, such as pathlib or typing.
"""

# ruff: noqa: PTH103, PTH105, PTH110, PTH118, PTH120, PTH123

from __future__ import annotations

import marshal
import os
import sys
import zlib
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import CodeType, ModuleType

FOLDER_VARIABLE = "CI_BENCH_BYTECODE_DIR"
FINDER_VARIABLES = ("CI_BENCH_CHECKOUT", "CI_BENCH_WORKING_TREE", "CI_BENCH_CHILDREN_LOG")
"""These hand the arguments of a worker's `CheckoutFinder` to its children."""

PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
STANDARD_LIBRARY = os.path.realpath(os.path.dirname(os.__file__))

# The name under which a worker reports a file may end in one of these.
IN_A_CHILD = " (in a child process)"
PROGRAM = " (a program)"
ISOLATED = " (an isolated Python)"


def relative_source(real: str, root: str) -> str | None:
    """Name a resolved path from `root`, unless it lies outside or in an environment kept there."""
    if not f"{real}/".startswith(f"{root}/") or f"{real}/".startswith(f"{STANDARD_LIBRARY}/"):
        return None
    relative = real[len(root) + 1 :]
    parts = relative.split("/")
    for depth, part in enumerate(parts):
        # An environment at the root shares `lib` with the project's sources.
        in_layout = part == "bin" or (part == "lib" and depth > 0)
        if part in PACKAGE_FOLDERS or (
            in_layout and os.path.lexists(os.path.join(root, *parts[:depth], "bin/python3"))
        ):
            return None
    return relative


class ScratchCachedLoader(SourceFileLoader):
    """Neither reads nor leaves a __pycache__ in a checkout.

    With the working tree's __pycache__, head would import faster than base, which has none.
    """

    def get_code(self, fullname: str) -> CodeType:
        source, folder = self.get_data(self.path), os.environ.get(FOLDER_VARIABLE)
        if folder is None:
            return self.source_to_code(source, self.path)
        # By content, since base's benchmark files are swapped faster than their times can tell.
        key = repr((sys.implementation.cache_tag, sys.flags.optimize, self.path)).encode() + source
        cached = os.path.join(folder, f"{zlib.crc32(key):x}-{len(key)}")
        try:
            with open(cached, "rb") as file:
                content = file.read()
            if content.startswith(key):
                found: CodeType = marshal.loads(content[len(key) :])
                return found
        except (OSError, EOFError, ValueError):
            pass
        code = self.source_to_code(source, self.path)
        try:
            os.makedirs(folder, exist_ok=True)
            with open(draft := f"{cached}.{os.getpid()}", "wb") as written:
                written.write(key + marshal.dumps(code))
            os.replace(draft, cached)
        except OSError:
            pass
        return code


class CheckoutFinder:
    """Asks the other finders, and moves what they find in the working tree to the checkout.

    For base, the working tree is where editable installs and PYTHONPATH wrongly point. Head takes
    the same steps, so that they cost both sides the same time.
    """

    def __init__(self, root: str, working_tree: str, log: str, worker: int | None = None) -> None:
        """Every process but the `worker` adds what it imports to the `log`."""
        self._root, self._working_tree, self._log, self._worker = root, working_tree, log, worker

    def install(self) -> None:
        sys.path[:] = map(self.search_folder, sys.path)
        sys.meta_path[:] = [self, *(one for one in sys.meta_path if one is not self)]

    def search_folder(self, folder: str) -> str:
        """Redirect a folder, unless only the working tree has it: it may hold links to sources."""
        own = self._redirected(folder)
        return own if os.path.exists(own) else folder

    def note(self, name: str, file: str) -> None:
        """Tell the worker that one of its children uses a file."""
        try:
            with open(self._log, "ab", buffering=0) as log:
                log.write(os.fsencode(f"{name}\0{file}\0"))
        except OSError:
            pass  # The child has outlived the check, or runs as another user.

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if package == "ci_bench":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (one.find_spec(name, path, target) for one in later if hasattr(one, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is None:
            return None
        folders = list(spec.submodule_search_locations or ())
        if (own_folders := [self._redirected(folder) for folder in folders]) != folders:
            spec.submodule_search_locations = own_folders
        if not (spec.has_location and spec.origin):
            return spec
        if (own := self._redirected(spec.origin)) != spec.origin:
            spec = self._spec_at(name, own, path, own_folders)
        file = str(spec.origin)
        if _only_reads_source(spec.loader) and self._is_own(file):
            loader = ScratchCachedLoader(name, file)
            # An editable install's loader knows of data files in its build folder.
            vars(loader)["get_resource_reader"] = spec.loader.get_resource_reader  # type: ignore[union-attr]
            spec.loader = loader
        if spec.origin and os.getpid() != self._worker and package not in sys.stdlib_module_names:
            self.note(name + IN_A_CHILD, file)
        return spec

    def _spec_at(
        self, name: str, own: str, path: Sequence[str] | None, folders: list[str]
    ) -> ModuleSpec:
        """Find the checkout's version of a module, which would be at `own` if it has not moved."""
        from importlib._bootstrap_external import spec_from_file_location  # importlib.util is slow.

        beside = os.path.dirname(own)
        if os.path.exists(own):
            spec = spec_from_file_location(name, own)
        else:  # Head may have turned a module into a package, or the reverse.
            above = os.path.dirname(beside) if folders else beside
            spec = PathFinder.find_spec(name, [above, *(path or ())])
        if spec is None or (spec.origin and self._redirected(spec.origin) != spec.origin):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if spec.origin == own and spec.submodule_search_locations:
            # An editable install may spread a package over its sources and its built files.
            spec.submodule_search_locations = [beside, *(one for one in folders if one != beside)]
        return spec

    def _is_own(self, file: str) -> bool:
        return relative_source(os.path.realpath(file), self._root) is not None

    def _redirected(self, path: str) -> str:
        real = os.path.realpath(path)
        relative = relative_source(real, self._working_tree)
        if relative is None or relative_source(real, self._root) is not None:
            return path
        return os.path.join(self._root, relative).rstrip("/")


def _only_reads_source(loader: object) -> bool:
    """Tell whether a loader, which may wrap or extend Python's own, leaves the code as it is."""
    return all(
        getattr(getattr(loader, step, None), "__func__", None) is getattr(SourceFileLoader, step)
        for step in ("get_data", "source_to_code", "get_code", "exec_module")
    )
