"""Refusing a library in the user's interpreter that is older than ci-bench can work with."""

import re
import sys


def why_too_old(library: str, version: str, oldest: str) -> str | None:
    """A pre-release counts as its release. A version that has no number passes."""
    if not (found := _release(version)) or found >= _release(oldest):
        return None
    return f"ci-bench needs {library} {oldest} or later, and {sys.executable} has {version}"


def _release(version: str) -> tuple[int, ...]:
    numbers = re.match(r"\d+(\.\d+)*", version)
    return tuple(map(int, numbers[0].split("."))) if numbers else ()
