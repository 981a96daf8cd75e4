"""Telling whether a change touches the project's dependencies."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from ci_bench.config.files import SHARED_FILE, parse_toml
from ci_bench.errors import UsageError

_PIN_FILES = re.compile(
    r"(requirements|constraints).*\.(txt|in)|.*\.lock|pylock.*\.toml|environment\.ya?ml|setup\.(py|cfg)"
)


def changed_pins(changed: Iterable[str], base: Path, head: Path) -> list[str]:
    """Those of the `changed` paths that name dependencies."""
    return [
        path
        for path in changed
        if _PIN_FILES.fullmatch(name := PurePosixPath(path).name)
        or (name == SHARED_FILE and _declared(base / path) != _declared(head / path))
    ]


def _declared(pyproject: Path) -> dict[str, object]:
    try:
        document = parse_toml(SHARED_FILE, pyproject.read_bytes()) or {}
        tables = [document, document.get("project", {}), document.get("tool", {}).get("poetry", {})]
        return {key: value for one in tables for key, value in one.items() if "dependenc" in key}
    except (OSError, UsageError, AttributeError):
        return {}
