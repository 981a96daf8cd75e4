"""Finds a project, and reads its settings from `ci-bench.toml` or `pyproject.toml`."""

import functools
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ci_bench.config.settings import Settings, validate
from ci_bench.errors import UsageError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

OWN_FILE = "ci-bench.toml"
SHARED_FILE = "pyproject.toml"
MAX_FILE_BYTES = 2**20
_ENDLESS_NUMBER = re.compile(r"((?:\d_?){99}\d)(?:_?\d)+")


def read_settings(read: Callable[[str], bytes | None]) -> Settings | None:
    """Return the settings, or None if neither file holds any.

    `read` returns a file's content by name, from a folder or a commit.
    """
    own, shared = (parse_toml(name, read(name)) for name in (OWN_FILE, SHARED_FILE))
    in_shared = _tool_table(SHARED_FILE, shared or {})
    if own is None:
        values, name = in_shared, SHARED_FILE
    elif in_shared is not None:
        raise UsageError(f"both {OWN_FILE} and {SHARED_FILE} hold settings; keep them in one")
    else:
        # A table that was moved out of pyproject.toml often keeps its heading.
        values, name = (_tool_table(OWN_FILE, own) if set(own) == {"tool"} else None), OWN_FILE
        values = own if values is None else values
    return None if values is None else validate(values, lambda key: f"{name}: {key}")


def parse_toml(name: str, content: bytes | None) -> dict[str, Any] | None:
    if content is None:
        return None
    if len(content) > MAX_FILE_BYTES:
        raise UsageError(f"{name} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        return _load(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UsageError(f"{name} is not UTF-8, as TOML must be; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{name} is not valid TOML: {error}") from error
    except RecursionError as error:
        raise UsageError(f"{name} is nested too deeply") from error


def _load(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise
    except ValueError:
        # Python reads no integer of thousands of digits, and does not say where it met one. Its
        # start is still past every limit, and lets validation name the setting.
        return tomllib.loads(_ENDLESS_NUMBER.sub(r"\1", text))


def _tool_table(name: str, document: dict[str, Any]) -> dict[str, Any] | None:
    tools = document.get("tool")
    if not isinstance(tools, dict):
        return None
    for key in tools:
        if key != "ci-bench" and key.lower().replace("_", "").replace("-", "") == "cibench":
            raise UsageError(f"{name}: [tool.{key}] must be spelled [tool.ci-bench]")
    table = tools.get("ci-bench")
    if table is not None and not isinstance(table, dict):
        raise UsageError(f"{name}: tool.ci-bench must be a table")
    return table


@dataclass(frozen=True)
class Project:
    root: Path
    """The top of the repository, or `home` outside one. Ids are relative to it."""
    home: Path
    """Where the settings are. Paths in them are relative to it."""
    settings: Settings

    @classmethod
    def find(cls, folder: Path) -> "Project":
        """Find the nearest folder with settings, or else with `benchmarks`, in the repository."""
        upwards = [folder.resolve(), *folder.resolve().parents]
        root = next((path for path in upwards if (path / ".git").exists()), upwards[0])
        candidates = upwards[: upwards.index(root) + 1]
        for home in candidates:
            if settings := read_settings(functools.partial(read_file, home)):
                return cls(root, home, settings)
        home = next((path for path in candidates if (path / "benchmarks").is_dir()), root)
        return cls(root, home, Settings())

    @property
    def import_folders(self) -> list[str]:
        """Return the setting `import-paths`, relative to the root."""
        return [self.relative(self.home / path) for path in self.settings.import_paths]

    def relative(self, path: Path) -> str:
        """Return the path relative to the root, as case ids and git spell it."""
        real = path.resolve()
        if not real.is_relative_to(self.root):
            raise UsageError(f"{path} lies outside the project, {self.root}")
        return real.relative_to(self.root).as_posix()


def read_file(folder: Path, name: str) -> bytes | None:
    try:
        return (folder / name).read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UsageError(f"cannot read {folder / name}: {error.strerror}") from error
