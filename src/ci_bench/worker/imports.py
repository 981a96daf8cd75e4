"""Making a worker import its own checkout, and telling what it has imported."""

import json
import os
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from types import ModuleType
from urllib.parse import unquote, urlsplit

from ci_bench.worker.built_packages import prefer_built_packages
from ci_bench.worker.children import Children
from ci_bench.worker.libraries import native_libraries
from ci_bench.worker.redirection import PACKAGE_FOLDERS, relative_source

_children: list[Children] = []


def enter_checkout(root: Path, import_paths: Sequence[str], working_tree: Path) -> None:
    """Make this process, and every Python process that it starts, import from `root`."""
    children = Children(root, import_paths, working_tree)
    _children.append(children)
    sys.path[:0] = [str(root / path) for path in import_paths]
    prefer_built_packages([root / path for path in import_paths], Path.cwd())
    children.finder.install()


def source_within(path: str, root: Path) -> Path | None:
    """`path` relative to `root`, unless it lies outside or in an environment kept there."""
    relative = relative_source(os.path.realpath(path), str(root))
    return None if relative is None else Path(relative)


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


def other_used_files() -> dict[str, str]:
    """Return this process's native libraries, and what its children have newly used."""
    return native_libraries() | (_children[0].newly_used() if _children else {})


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
