"""Giving the working tree base's build, where its own would come out the same."""

import hashlib
import os
import re
import shutil
import struct
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from ci_bench.measure.build_record import BuildRecord
from ci_bench.measure.compiled_sources import is_binary, is_build_file
from ci_bench.measure.distributions import VERSION_FILES, same_content
from ci_bench.worker.redirection import PACKAGE_FOLDERS

_INTERMEDIATE = re.compile(
    r"(^|/)(CMakeFiles/|CMakeCache\.txt$|\.ninja_)|\.(o|a|d|gch|pch|rlib|rmeta|pyc|ninja)$"
)
"""Nothing loads these, and they would spoil an incremental build that the working tree has."""
_DISPOSABLE = re.compile(r"(^|/)(build|[^/]+\.(egg|dist)-info)/")
_ELF_64, _LOADED = b"\x7fELF\x02\x01", 1


def lendable(tree: Path, products: Sequence[str], inputs: Collection[str]) -> dict[str, str]:
    """Digest the products that another tree needs, or none if they work only where they are."""
    if any(PACKAGE_FOLDERS.intersection(Path(path).parts) for path in products):
        return {}  # The build has made an environment.
    digests, inputs = {}, set(inputs)
    for path in products:
        if _INTERMEDIATE.search(path) or is_build_file(path):
            continue
        if not ((tree / path).is_symlink() or (tree / path).is_file()):
            return {}
        content = _content(tree / path)
        # Messages name the sources. By any other path, head would read base's files as it runs.
        if b"\0" in content and not all(one in inputs for one in _paths_in(content, tree)):
            return {}
        digests[path] = hashlib.sha256(content).hexdigest()
    return digests


class Loan:
    """The build in `tree`, as the working tree at `root` would get it."""

    def __init__(self, record: BuildRecord, tree: Path, root: Path) -> None:
        self._record, self._tree, self._root = record, tree, root

    def obstacle(self, changed: Sequence[str]) -> str | None:
        """Say why head needs a build of its own, given its paths that differ from base's."""
        record, tree, root = self._record, self._tree, self._root
        if not record.lendable:
            return "base's build cannot be shared"
        for path, digest in record.lendable.items():
            is_there = (tree / path).is_symlink() or (tree / path).is_file()
            if not is_there or hashlib.sha256(_content(tree / path)).hexdigest() != digest:
                return f"base's {path} has changed since its build"
        missing = set(self._missing())
        # Products that git does not ignore are among the changed paths once head has them.
        edits = [path for path in changed if path in missing or path not in record.lendable]
        # Git can be told to overlook an edit, so the inputs themselves are compared too.
        edits += [path for path in record.inputs or () if _differs(tree / path, root / path)]
        gone = [path for path in edits if (root / path).is_symlink() or not (root / path).is_file()]
        if found := record.first_input(edits, gone):
            return f"the build may depend on {found}"
        own = next((path for path in missing if _may_be_the_users(root, path)), None)
        return own and f"head has another {own}"

    def carry_out(self) -> None:
        for path in list(self._missing()):
            source, target = self._tree / path, self._root / path
            target.parent.mkdir(parents=True, exist_ok=True)
            # A program may have the old library loaded, and a cut-off copy must not pass as built.
            draft = target.with_name(f"{target.name}.ci-bench")
            draft.unlink(missing_ok=True)
            if source.is_symlink():
                draft.symlink_to(os.fsdecode(self._for_head(path)))
            else:
                draft.write_bytes(self._for_head(path))
                shutil.copymode(source, draft)
            draft.replace(target)

    def _missing(self) -> Iterable[str]:
        for path in self._record.lendable:
            file = self._root / path
            if not (file.is_symlink() or file.is_file()) or _content(file) != self._for_head(path):
                yield path

    def _for_head(self, path: str) -> bytes:
        content = _content(self._tree / path)
        if b"\0" in content:
            return content
        return content.replace(os.fsencode(self._tree), os.fsencode(self._root))


def _content(file: Path) -> bytes:
    return os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()


def _differs(file: Path, other: Path) -> bool:
    return not (file.is_symlink() or same_content(file, other))


def _may_be_the_users(root: Path, path: str) -> bool:
    """Tell whether a file that is in the way may be one that the build would have left alone."""
    file = root / path
    if file.is_dir():
        return True
    is_built = is_binary(str(file)) or _DISPOSABLE.search(path) or file.name in VERSION_FILES
    return file.exists() and not is_built


def _paths_in(binary: bytes, tree: Path) -> Iterable[str]:
    """List the paths into the tree that a binary can use. Its debugging data does not count."""
    parts = [binary]
    if binary.startswith(_ELF_64):
        table, size, count = struct.unpack_from("<32xQ14xHH", binary)
        segments = (struct.unpack_from("<I4xQ16xQ", binary, table + n * size) for n in range(count))
        parts = [binary[at : at + length] for kind, at, length in segments if kind == _LOADED]
    pattern = re.compile(re.escape(os.fsencode(tree)) + rb"/*([\w./+-]*)")
    return (os.path.normpath(found.decode()) for part in parts for found in pattern.findall(part))
