"""Reads a project's files as text. It imports none of them."""

import ast
import functools
import warnings
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ci_bench.config.project import MAX_FILE_BYTES
from ci_bench.git.command import GitError, git
from ci_bench.worker.frameworks.registry import LIBRARIES
from ci_bench.worker.sources import packages_imported

_OTHERS_CODE = {"3rdparty", "node_modules", "site-packages", "third_party", "vendor"}
_BESIDE_THE_LIBRARY = {"doc", "docs", "example", "examples", "scripts", "test", "tests", "tools"}


def text_of(path: Path) -> str:
    """Return the first MiB of a file, or an empty text if there is no file."""
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(MAX_FILE_BYTES)


def syntax_nodes(source: str) -> list[ast.AST]:
    """List the nodes of the source's syntax tree, or none if this Python cannot parse it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # It warns of invalid escapes in strings, for example.
            return list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def frameworks_imported(source: str) -> set[str]:
    if not any(name in source for name in LIBRARIES):
        return set()
    return packages_imported(source).intersection(LIBRARIES)


def environments_in(folder: Path) -> list[Path]:
    return sorted(
        {mark.parent for name in ("pyvenv.cfg", "conda-meta") for mark in folder.glob(f"*/{name}")}
    )


@dataclass(frozen=True)
class ProjectFiles:
    home: Path

    @functools.cached_property
    def files(self) -> list[PurePosixPath]:
        """List the project's own files, committed or not, relative to `home`."""
        listed = git(self.home, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        environments = {folder.name for folder in environments_in(self.home)}
        paths = {PurePosixPath(name) for name in listed.split("\0") if name and name.isprintable()}
        return sorted(
            path
            for path in paths
            if path.parts[0] not in environments
            and not any(part in _OTHERS_CODE or part[0] == "." for part in path.parts)
        )

    @property
    def python_files(self) -> list[PurePosixPath]:
        return [path for path in self.files if path.suffix == ".py"]

    def text(self, path: PurePosixPath | str) -> str:
        return text_of(self.home / path)

    def is_ignored(self, path: str) -> bool:
        """Tell whether git would ignore the path, which need not exist yet."""
        try:
            return bool(git(self.home, "check-ignore", "--", path))
        except GitError:  # It exits with 1 for a path that is not ignored.
            return False

    def frameworks(self, *, library_only: bool) -> set[str]:
        return {
            framework
            for path in self.python_files
            if not (library_only and _BESIDE_THE_LIBRARY.intersection(path.parts))
            for framework in frameworks_imported(self.text(path))
        }

    def packages(self) -> list[PurePosixPath]:
        """List the library's top-level packages."""
        return [
            path.parent
            for path in self.python_files
            if path.name == "__init__.py"
            and str(path.parent.parent) in (".", "src", "python", "lib")
            and path.parent.name.isidentifier()
            and path.parent.name not in {"benchmarks", "src", *_BESIDE_THE_LIBRARY}
            and not (path.parent.parent.name and (self.home / path.parts[0] / path.name).exists())
        ]
