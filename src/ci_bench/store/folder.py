"""A store's files in a folder."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ci_bench.errors import UsageError
from ci_bench.model.files import read_limited, write_whole


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def paths(self, area: str) -> list[str]:
        # Not glob: it would take a folder that it may not read for an empty one.
        try:
            groups = [group for group in (self._path / area).iterdir() if group.is_dir()]
            names = {group.name: os.listdir(group) for group in groups}  # noqa: PTH208 (quicker)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise UsageError(f"cannot read the store {self._path}: {error.strerror}") from error
        return [f"{area}/{group}/{name}" for group in names for name in names[group]]

    def has(self, path: str) -> bool:
        return os.path.exists(self._path / path)  # noqa: PTH110 (never raises)

    def read(self, paths: Sequence[str]) -> Iterator[bytes | UsageError]:
        for path in paths:
            try:
                yield read_limited(self._path / path, name=path)
            except UsageError as error:
                yield error

    def create(self, contents: Mapping[str, bytes]) -> None:
        try:
            for path, content in contents.items():
                if not self.has(path):
                    self._make_ignored_folder_for(Path(path))
                    write_whole(self._path / path, content)
        except OSError as error:
            raise UsageError(f"cannot write to the store {self._path}: {error.strerror}") from error

    def remove(self, paths: Sequence[str], *, for_good: bool = False) -> None:
        # Empty folders stay: a writer may be about to use one.
        try:
            for path in paths:
                (self._path / path).unlink(missing_ok=True)
        except OSError as error:
            raise UsageError(f"cannot remove {error.filename}: {error.strerror}") from error

    def _make_ignored_folder_for(self, file: Path) -> None:
        """Only a folder that we make ignores itself: any other may hold the user's files."""
        for parent in reversed(file.parents):
            folder = (self._path / parent).resolve()
            if _ignores_all(folder):
                return
            try:
                folder.mkdir(parents=True)
            except FileExistsError:
                continue
            write_whole(folder / ".gitignore", b"*\n")
            return


def _ignores_all(folder: Path) -> bool:
    rules = folder / ".gitignore"
    return rules.is_file() and rules.read_bytes().strip() == b"*"
