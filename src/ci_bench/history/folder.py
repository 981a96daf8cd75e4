"""A store's files in a folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ci_bench.errors import UsageError
from ci_bench.results.files import read_limited, write_whole


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def paths(self, area: str) -> list[str]:
        # Not glob: it would take a folder that it may not read for an empty one.
        try:
            return [
                f"{area}/{group.name}/{file.name}"
                for group in (self._path / area).iterdir()
                if group.is_dir()
                for file in group.iterdir()
            ]
        except FileNotFoundError:
            return []
        except OSError as error:
            raise UsageError(f"cannot read the store {self._path}: {error.strerror}") from error

    def prefetch(self, paths: Sequence[str]) -> None:
        pass

    def read(self, path: str) -> bytes:
        return read_limited(self._path / path)

    def create(self, contents: Mapping[str, bytes]) -> None:
        try:
            for path, content in contents.items():
                if not (self._path / path).exists():
                    self._make_ignored_folder_for(Path(path))
                    write_whole(self._path / path, content)
        except OSError as error:
            raise UsageError(f"cannot write to the store {self._path}: {error.strerror}") from error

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
