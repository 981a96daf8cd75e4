"""The distributions installed in the user's environments, and which of them are the project."""

import ast
import configparser
import contextlib
import csv
import filecmp
import functools
import json
import os
import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from ci_bench.config.project import SHARED_FILE, parse_toml
from ci_bench.errors import UsageError
from ci_bench.worker.imports import source_within

VERSION_FILES = {"_version.py", "version.py", "__version__.py"}
_MANIFESTS = (SHARED_FILE, "setup.py", "setup.cfg")


class Distribution:
    """What an installer has recorded in one `.dist-info` or `.egg-info` folder."""

    def __init__(self, info: Path) -> None:
        self._info = info
        self.name = _normalised(info.stem.partition("-")[0])

    @functools.cached_property
    def release(self) -> str:
        """Its version, with the address or commit that it came from, if that is recorded."""
        header = text_of(self._info / "METADATA") or text_of(self._info / "PKG-INFO")
        version = re.search(r"^Version: *(.*)", header, re.MULTILINE)
        return f"{version[1] if version else self._info.stem} {self._origin}".strip()

    @functools.cached_property
    def source_folder(self) -> str | None:
        """The folder that it was installed from, unless it came from an archive or an index."""
        with contextlib.suppress(ValueError, KeyError, TypeError):
            if "dir_info" in (origin := json.loads(self._origin)):
                return unquote(urlsplit(str(origin["url"])).path)
        return str(self._info.parent) if self._info.suffix == ".egg-info" else None

    @functools.cached_property
    def files(self) -> dict[str, str]:
        """The path within the packages folder of each installed file, by its absolute path."""
        folder = os.path.realpath(self._info.parent)
        paths = (row[0] for row in csv.reader(text_of(self._info / "RECORD").splitlines()) if row)
        return {os.path.normpath(f"{folder}/{path}"): path for path in paths}

    @functools.cached_property
    def _origin(self) -> str:
        return text_of(self._info / "direct_url.json")


def distributions_in(folder: Path) -> list[Distribution]:
    try:
        infos = [one for one in folder.iterdir() if one.suffix in (".dist-info", ".egg-info")]
    except OSError:
        return []
    return list(map(Distribution, sorted(infos)))


class Installs:
    """Tells the project's own distributions from third parties'."""

    def __init__(self, roots: Sequence[Path], files: Iterable[str]) -> None:
        """`roots` are checkouts of the project, and `files` are the paths in the first of them."""
        self._roots, self.files = roots, list(files)
        self._near = functools.cache(self._find_near)
        self.origin = functools.cache(self._find_origin)
        self.copied_from = functools.cache(self._find_copied_from)

    def owner(self, file: str, *, of_project: bool = False) -> Distribution | None:
        """Find the distribution that installed a file. Asking only for the project's is faster."""
        folder = Path(os.path.realpath(Path(file).parent))
        candidates = (
            one for one in self._near(folder) if not of_project or self.origin(one) is not None
        )
        return next((one for one in candidates if f"{folder}/{Path(file).name}" in one.files), None)

    def is_source(self, file: str) -> bool:
        return any(source_within(file, root) for root in self._roots)

    def installed_from(self, distribution: Distribution) -> Path | None:
        """Return the project's folder that the installer has recorded as the source."""
        folder = distribution.source_folder
        within = (source_within(folder, root) for root in self._roots if folder)
        return next(filter(None, within), None)

    @functools.cached_property
    def declared(self) -> dict[str, Path]:
        """The folder of each distribution that the project declares, by its name."""
        manifests = (path for path in map(Path, self.files) if path.name in _MANIFESTS)
        return {
            _normalised(name): path.parent
            for path in manifests
            for name in _declared_names(self._roots[0] / path)
        }

    def _find_origin(self, distribution: Distribution) -> Path | None:
        """Return the project's folder that a distribution is built from, if there is one."""
        return self.installed_from(distribution) or self.declared.get(distribution.name)

    def _find_copied_from(self, distribution: Distribution) -> Path | None:
        """Recognise one whose name is computed: most of its modules are the project's."""
        modules = {
            file: path
            for file, path in distribution.files.items()
            if path.endswith(".py") and Path(file).is_file() and Path(file).stat().st_size
        }
        copies = sum(
            any(
                same_content(file, root / source)
                for source in self.namesakes(path)
                for root in self._roots
            )
            for file, path in modules.items()
        )
        return Path() if 2 * copies > len(modules) else None

    def namesakes(self, installed: str) -> list[str]:
        """List the project's files that an installer would put at this path."""
        named_so = self._by_name.get(PurePosixPath(installed).name, [])
        return [path for path in named_so if f"/{path}".endswith(f"/{installed}")]

    @functools.cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in self.files:
            paths.setdefault(path.rpartition("/")[2], []).append(path)
        return paths

    def _find_near(self, folder: Path) -> list[Distribution]:
        """List the distributions that can have installed a file in this folder."""
        if folder.name == "bin" and (sites := list(folder.parent.glob("lib/*/site-packages"))):
            return [one for site in sites for one in self._near(site)]
        above = self._near(folder.parent) if folder != folder.parent else []
        return distributions_in(folder) + above  # A package may hold others that it vendors.


def same_content(file: str | Path, other: str | Path) -> bool:
    try:
        return filecmp.cmp(file, other, shallow=False)
    except OSError:
        return False


def _declared_names(manifest: Path) -> list[str]:
    names: list[object] = []
    unreadable = (UsageError, AttributeError, SyntaxError, ValueError, configparser.Error)
    with contextlib.suppress(*unreadable):
        if manifest.name == SHARED_FILE:
            document = parse_toml(SHARED_FILE, text_of(manifest).encode()) or {}
            tables = document.get("project", {}), document.get("tool", {}).get("poetry", {})
            names = [table.get("name") for table in tables]
        elif manifest.suffix == ".cfg":
            parser = configparser.RawConfigParser()
            parser.read_string(text_of(manifest))
            names = [parser.get("metadata", "name")]
        else:
            names = _names_given_to_setup(text_of(manifest))
    return [name for name in names if isinstance(name, str)]


def _names_given_to_setup(source: str) -> list[object]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        nodes = list(ast.walk(ast.parse(source)))
    assigned = {
        ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)
    }
    given = (
        assigned.get(ast.unparse(keyword.value), keyword.value)
        for node in nodes
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("setup")
        for keyword in node.keywords
        if keyword.arg == "name"
    )
    return [value.value for value in given if isinstance(value, ast.Constant)]


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def text_of(file: Path) -> str:
    try:
        return file.read_text(errors="replace")
    except OSError:
        return ""
