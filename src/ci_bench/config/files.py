"""Reading settings from `ci-bench.toml` or `pyproject.toml`."""

import sys
from collections.abc import Callable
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


def read_settings(read: Callable[[str], bytes | None]) -> Settings | None:
    """`read` gives a file's content by name, from a folder or a commit. None: no file has any."""
    own, shared = (parse_toml(name, read(name)) for name in (OWN_FILE, SHARED_FILE))
    in_shared = _table(SHARED_FILE, shared or {})
    if own is None:
        values, name = in_shared, SHARED_FILE
    elif in_shared is not None:
        raise UsageError(f"both {OWN_FILE} and {SHARED_FILE} hold settings; keep them in one")
    else:
        # A table that was moved out of pyproject.toml often keeps its heading.
        values, name = (_table(OWN_FILE, own) if set(own) == {"tool"} else None), OWN_FILE
        values = own if values is None else values
    return None if values is None else validate(values, lambda key: f"{name}: {key}")


def parse_toml(name: str, content: bytes | None) -> dict[str, Any] | None:
    if content is None:
        return None
    if len(content) > MAX_FILE_BYTES:
        raise UsageError(f"{name} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UsageError(f"{name} is not UTF-8, as TOML must be; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{name} is not valid TOML: {error}") from error
    except RecursionError as error:
        raise UsageError(f"{name} is nested too deeply") from error


def _table(name: str, document: dict[str, Any]) -> dict[str, Any] | None:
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
