"""Where a project lies, and its settings."""

import functools
from dataclasses import dataclass
from pathlib import Path

from ci_bench.config.files import read_settings
from ci_bench.config.settings import Settings
from ci_bench.errors import UsageError


@dataclass(frozen=True)
class Project:
    root: Path
    """The top of the repository, or `home` outside one. Ids are relative to it."""
    home: Path
    """Where the settings are. Paths in them are relative to it."""
    settings: Settings

    @classmethod
    def find(cls, folder: Path) -> "Project":
        """The nearest folder, up to the repository's top, with settings or else `benchmarks`."""
        upwards = [folder.resolve(), *folder.resolve().parents]
        root = next((one for one in upwards if (one / ".git").exists()), upwards[0])
        candidates = upwards[: upwards.index(root) + 1]
        for home in candidates:
            if settings := read_settings(functools.partial(_read, home)):
                return cls(root, home, settings)
        home = next((one for one in candidates if (one / "benchmarks").is_dir()), root)
        return cls(root, home, Settings())

    @property
    def import_folders(self) -> list[str]:
        """From the root."""
        return [self.relative(self.home / path) for path in self.settings.import_paths]

    def relative(self, path: Path) -> str:
        """From the root, as ids and git spell it."""
        real = path.resolve()
        if not real.is_relative_to(self.root):
            raise UsageError(f"{path} lies outside the project, {self.root}")
        return real.relative_to(self.root).as_posix()


def _read(folder: Path, name: str) -> bytes | None:
    try:
        return (folder / name).read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UsageError(f"cannot read {folder / name}: {error.strerror}") from error
