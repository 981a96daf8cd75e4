"""Where a browser finds a repository."""

import re
from urllib.parse import quote, urlsplit

_SCP_STYLE = re.compile(r"([^/@]+@)?([^/:@]+):(?!//)/?(.+)")
_HOST = re.compile(r"[\w.-]+")


def web_address(remote: str) -> str | None:
    """From a remote's address, less any credentials. None where it names no web server."""
    remote = remote.strip()
    if short := _SCP_STYLE.fullmatch(remote):
        remote = f"ssh://{short[2]}/{short[3]}"
    try:
        parts = urlsplit(remote)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return None
    path = quote(parts.path.rstrip("/").removesuffix(".git"), safe="/%", errors="replace")
    # An @ past the host means that a password held a slash, and would be taken for the path.
    if not path or "@" in parts.path + parts.query + parts.fragment or not _HOST.fullmatch(host):
        return None
    if parts.scheme in ("http", "https"):
        return f"{parts.scheme}://{host}{f':{port}' if port else ''}{path}"
    # A host with no dot is an alias from the user's SSH settings.
    if parts.scheme in ("ssh", "git", "git+ssh") and "." in host:
        return f"https://{host}{path}"
    return None


def without_credentials(text: str) -> str:
    """An address in a message can hold a password."""
    return re.sub(r"://[^/@\s]+@", "://", text)
