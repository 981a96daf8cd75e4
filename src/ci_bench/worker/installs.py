"""Packages that were installed from a folder, which may be the project's own."""

import json
from urllib.parse import unquote, urlsplit


def local_installs() -> dict[str, list[str]]:
    """For each source folder, the modules that were copied or built from it."""
    from importlib import metadata  # Late: it is a quarter of a worker's start, and few need it.

    installs: dict[str, list[str]] = {}
    for distribution in metadata.distributions():
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if "dir_info" in origin:
            installs.setdefault(unquote(urlsplit(origin["url"]).path), []).extend(
                str(file.locate())
                for file in distribution.files or ()
                if file.suffix in (".py", ".so") and "editable" not in file.name
            )
    return installs
