"""Addresses of the dashboard's charts. Old comments hold them, so their form never changes."""

from urllib.parse import quote, urlencode

# Not among them: what ends a Markdown link, a table cell or an HTML attribute, or starts an entity.
_KEPT_IN_ADDRESS = "%/:?=&@+,"


def chart_url(dashboard_url: str, case_id: str, backend: str, runner: str) -> str:
    """The page of one case, on one backend and runner. Safe inside a Markdown link."""
    site = quote(dashboard_url.strip().partition("#")[0], safe=_KEPT_IN_ADDRESS, errors="replace")
    choice = {"case": case_id, "backend": backend, "runner": runner}
    return f"{site}#{urlencode(choice, quote_via=quote, errors='replace')}"
