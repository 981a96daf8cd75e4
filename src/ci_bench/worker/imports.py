"""Making a worker import its own checkout, and telling what it has imported.

With the working tree's __pycache__, head would import faster than base, which has none.
"""

import contextlib
import hashlib
import json
import marshal
import os
import re
import sys
from collections.abc import Collection, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from urllib.parse import unquote, urlsplit

FOLDER_VARIABLE = "CI_BENCH_BYTECODE_DIR"


class ScratchCachedLoader(SourceFileLoader):
    """Neither reads nor leaves a __pycache__ in a checkout."""

    def get_code(self, fullname: str) -> CodeType:
        source, folder = self.get_data(self.path), os.environ.get(FOLDER_VARIABLE)
        if folder is None:
            return self.source_to_code(source, self.path)
        # By content, since base's benchmark files are swapped faster than their times can tell.
        key = repr((sys.implementation.cache_tag, sys.flags.optimize, self.path)).encode() + source
        cached = Path(folder, hashlib.sha256(key).hexdigest())
        with contextlib.suppress(OSError, EOFError, ValueError):
            found: CodeType = marshal.loads(cached.read_bytes())
            return found
        code = self.source_to_code(source, self.path)
        with contextlib.suppress(OSError):
            cached.parent.mkdir(parents=True, exist_ok=True)
            draft = cached.with_suffix(f".{os.getpid()}")
            draft.write_bytes(marshal.dumps(code))
            draft.replace(cached)
        return code


PACKAGE_FOLDERS = {"site-packages", "dist-packages"}


def enter_checkout(root: Path, import_paths: Sequence[str], working_tree: Path) -> None:
    """For base, `working_tree` is where editable installs and PYTHONPATH wrongly point."""
    finder = _CheckoutFinder(root, working_tree)
    own = [str(root / path) for path in import_paths]
    sys.path[:] = own + [finder.redirected(entry) for entry in sys.path]
    sys.meta_path.insert(0, finder)
    # For the processes that a benchmark starts.
    inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    os.environ["PYTHONPATH"] = os.pathsep.join([*own, *map(finder.redirected, inherited)])
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"


def source_within(path: str, root: Path) -> Path | None:
    """`path` relative to `root`, unless it lies outside or in an environment kept there."""
    real = os.path.realpath(path)
    if not f"{real}/".startswith(f"{root}/"):
        return None
    relative = Path(real).relative_to(root)
    # An interpreter in the checkout has its standard library there too.
    library = os.path.realpath(Path(os.__file__).parent)
    if is_installed(str(relative)) or f"{real}/".startswith(f"{library}/"):
        return None
    return relative


def is_installed(path: str) -> bool:
    return not PACKAGE_FOLDERS.isdisjoint(Path(path).parts)


def module_files(besides: Collection[str] = ()) -> dict[str, str]:
    """Every imported module that is neither the standard library's nor ours."""
    files = {}
    for name in sys.modules.keys() - besides:
        package, module = name.partition(".")[0], sys.modules.get(name)
        if package in sys.stdlib_module_names or package in ("ci_bench", "__main__", "__mp_main__"):
            continue
        if not issubclass(type(module), ModuleType):
            continue
        # Any ordinary look at a lazy module would import it.
        file = object.__getattribute__(module, "__dict__").get("__file__")
        if isinstance(file, str) and file.startswith("/"):
            files[name] = file
    return files


def native_libraries() -> dict[str, str]:
    """Those loaded from outside the environment, as through LD_LIBRARY_PATH. Linux only."""
    try:
        maps = os.fsdecode(Path("/proc/self/maps").read_bytes())
    except OSError:
        return {}
    installed = tuple(f"{os.path.realpath(one)}/" for one in (sys.prefix, sys.base_prefix))
    files = set(re.findall(r" r-xp [^/\n]*(/.*\.so[.\d]*)$", maps, re.MULTILINE))
    return {Path(file).name: file for file in files if not file.startswith(installed)}


class _CheckoutFinder:
    def __init__(self, root: Path, working_tree: Path) -> None:
        self._root = root
        self._working_tree = working_tree

    def redirected(self, path: str) -> str:
        if self._root == self._working_tree or source_within(path, self._root):
            return path
        relative = source_within(path, self._working_tree)
        return path if relative is None else str(self._root / relative)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] == "ci_bench":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (one.find_spec(name, path, target) for one in later if hasattr(one, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is None:
            return None
        if not (spec.has_location and spec.origin):
            folders = list(spec.submodule_search_locations or ())
            if (own_folders := [self.redirected(folder) for folder in folders]) != folders:
                spec.submodule_search_locations = own_folders
            return spec
        own = self.redirected(spec.origin)
        if own != spec.origin:
            spec = spec_from_file_location(name, own) if Path(own).exists() else None
            if spec is None:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if type(spec.loader) is SourceFileLoader and source_within(own, self._root):
            spec.loader = ScratchCachedLoader(name, own)
        return spec


def local_installs() -> dict[str, list[str]]:
    """For each source folder, the modules that were copied or built from it."""
    from importlib import metadata  # Late: it is a quarter of a worker's start, and few need it.

    installs: dict[str, list[str]] = {}
    for distribution in metadata.distributions():
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if "dir_info" in origin:
            installs.setdefault(unquote(urlsplit(origin["url"]).path), []).extend(
                str(file.locate())
                for file in distribution.files or ()
                if file.suffix in (".py", ".so") and "editable" not in file.name
            )
    return installs
