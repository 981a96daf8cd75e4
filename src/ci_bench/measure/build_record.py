"""What a build has read and made, and so whether it can stand for another version of the files.

Access times tell which files it read. They need no privilege, cover every process of the build,
and cost it no time. Where the file system keeps none, a build stands for its own commit alone.
"""

import os
import re
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ci_bench.config.project import OWN_FILE, SHARED_FILE
from ci_bench.git.command import git
from ci_bench.measure.compiled_sources import (
    is_beside_the_library,
    is_binary,
    is_build_file,
    is_source,
)
from ci_bench.measure.distributions import same_content

SIDE_VARIABLE = "CI_BENCH_SIDE"
_PLAIN_MODES = ("100644", "100755")
_NEVER_BUILT = (".py", ".pyi", ".md", ".rst")
"""A build takes these in only by reading them, and does not act on their mere presence."""


@dataclass(frozen=True)
class BuildRecord:
    commit: str
    home: str
    files: dict[str, str]
    """The commit's files, as `files_of` gives them. A shallow clone may lack the commit later."""
    toolchain: str
    inputs: list[str] | None
    """The files that the build read. None if that is unknown, or does not settle its result."""
    lendable: dict[str, str]
    """The digests of the files that give another tree this build. Empty if no files would do."""

    def first_input(self, changed: Collection[str], gone: Collection[str]) -> str | None:
        """Name a changed path that may make the build differ, if there is one."""
        inputs = set(self.files if self.inputs is None else self.inputs)
        for path in changed:
            is_plain = self.files.get(path, _PLAIN_MODES[0]).startswith(_PLAIN_MODES)
            # A build may get these unseen: from git's objects, or through a container's mount.
            is_suspect = is_source(path) or is_build_file(path) or path.endswith(SHARED_FILE)
            if self.inputs is None or path in inputs or is_suspect or not is_plain:
                return path
            if (path in gone or path not in self.files) and self._may_look_for(path, inputs):
                return path
        return None

    def stands_for(self, files: dict[str, str]) -> bool:
        """Tell whether a commit with these files would give the same build."""
        changed = {path for path, _ in self.files.items() ^ files.items()}
        is_plain = all(files[path].startswith(_PLAIN_MODES) for path in changed & files.keys())
        is_known = self.inputs is not None and is_plain
        return is_known and not self.first_input(changed, changed - files.keys())

    def _may_look_for(self, path: str, inputs: set[str]) -> bool:
        """Tell whether it may matter that a file comes or goes. Looking for one leaves no trace."""
        file = PurePosixPath(path)
        if file.name == OWN_FILE or file.suffix == ".pyc":
            return False
        if is_beside_the_library(path, self.home):
            return any(is_beside_the_library(one, self.home) for one in inputs)
        # A pattern such as *.py would take it in, and has then taken in the nearest of its like.
        alike = [PurePosixPath(one) for one in self.files if one.endswith(file.suffix)]
        groups = ({str(one) for one in alike if one.parent == folder} for folder in file.parents)
        nearest = next(filter(None, groups), None)
        return file.suffix not in _NEVER_BUILT or not nearest or not inputs.isdisjoint(nearest)


def files_of(root: Path, commit: str) -> dict[str, str]:
    """Return git's mode, type and id for each path of a commit."""
    rows = (row.partition("\t") for row in git(root, "ls-tree", "-rz", commit).split("\0") if row)
    return {path: entry for entry, _, path in rows}


class BuildWatch:
    """Start one on a fresh export just before its build, and ask it just after."""

    def __init__(self, tree: Path) -> None:
        self._tree, self._probe = tree, Path(f"{tree}.probe")
        self._probe.write_text("read me")
        paths = list(_files_in(tree))
        for file in (self._probe, *(tree / path for path in paths)):
            # With the usual mount options, a read counts only if the last one precedes a write.
            os.utime(file, ns=(0, file.lstat().st_mtime_ns), follow_symlinks=False)
        for index in tree.rglob(".git/index"):
            # Otherwise the `git describe --dirty` of a build reads each file, to see if it differs.
            git(index.parents[1], "config", "core.trustctime", "false")
            os.utime(index, (time.time() + 1,) * 2)
        self._before = {path: (tree / path).lstat() for path in paths}
        self.started = self._probe.stat().st_ctime

    def products(self) -> list[str]:
        return [path for path in _files_in(self._tree) if path not in self._before]

    def inputs(self, command: str) -> list[str] | None:
        """List the files that the build read, or return None if more than those may count."""
        tree, products = self._tree, self.products()
        after = {path: (tree / path).lstat() for path in _files_in(tree) if path in self._before}
        self._probe.read_text()
        read = {path for path, now in after.items() if now.st_atime_ns}
        is_edited = any(
            path not in after or after[path].st_mtime_ns != before.st_mtime_ns
            for path, before in self._before.items()
        )
        # A command that compiles nothing is there for other effects, of which nothing is known.
        compiles = any(is_binary(str(tree / path)) for path in products)
        if is_edited or not (self._probe.stat().st_atime_ns and read and compiles):
            return None
        linked = {
            path for path, now in after.items() if now.st_ctime_ns != self._before[path].st_ctime_ns
        }
        scripts = [tree / path for path in read] + list(
            map(Path, re.findall(r"/[\w./+-]+", command))
        )
        if SIDE_VARIABLE in command or any(map(_names_the_side, scripts)):
            return None
        return sorted(read | linked | self._copied(products))

    def _copied(self, products: list[str]) -> set[str]:
        """Find the files that have a copy among the products. Cloning one does not read it."""
        tree, by_size = self._tree, dict[int, list[str]]()
        for path, before in self._before.items():
            by_size.setdefault(before.st_size, []).append(path)
        return {
            path
            for product in products
            for path in by_size.get((tree / product).lstat().st_size, ())
            if (self._before[path].st_size or Path(path).name == Path(product).name)
            and same_content(tree / path, tree / product)
        }


def _files_in(tree: Path) -> Iterator[str]:
    """List the files and the links of a tree, except for git's own."""
    for folder, folders, names in os.walk(tree):
        folders[:] = [name for name in folders if name != ".git"]
        links = [name for name in folders if Path(folder, name).is_symlink()]
        yield from (Path(folder, name).relative_to(tree).as_posix() for name in names + links)


def _names_the_side(file: Path) -> bool:
    is_readable = os.access(file, os.R_OK) and file.is_file()
    return is_readable and SIDE_VARIABLE.encode() in file.read_bytes()
