"""The one issue that lists the default branch's lasting regressions."""

import hashlib
import re
from collections.abc import Iterable

from ci_bench.github.api import Api, Purpose
from ci_bench.github.identity import Identity
from ci_bench.model.run import Record

BODY_LIMIT_BYTES = 56_000
"""What is left of GitHub's 65,536 beside the marker."""
_TITLE = "Lasting benchmark regressions"
_REMEMBERED = 500
_TRACKING = Purpose("update the tracking issue", "issues: write")


class _Issue(Record):
    number: int
    state: str
    body: str | None = None
    pull_request: dict[str, object] | None = None


def track(api: Api, key: str, regressions: Iterable[str], markdown: str) -> str | None:
    """`regressions` are lasting names for those in `markdown`. Returns the address, if it wrote.

    A closed issue is opened again only for a regression that it has never listed.
    """
    digests = [hashlib.sha256(one.encode()).hexdigest()[:12] for one in regressions]
    identity = Identity(api.client)
    marker = re.compile(rf"<!-- ci-bench regressions {re.escape(key)}:([0-9a-f ]*)-->")

    def look_and_write() -> str | None:
        issues = api.listed("issues", _Issue, _TRACKING, creator=identity.login, state="all")
        ours = ((one, marker.match(one.body or "")) for one in issues if one.pull_request is None)
        issue, told = next(((one, found[1].split()) for one, found in ours if found), (None, []))
        new = [one for one in digests if one not in told]
        listed = " ".join([*told, *new][-_REMEMBERED:])
        body = f"<!-- ci-bench regressions {key}: {listed} -->\n\n{markdown}"
        if issue is None:
            title = _TITLE if key == "default" else f"{_TITLE} ({key})"
            return _write(api, "POST", "issues", title=title, body=body) if new else None
        if new or (issue.state == "open" and (issue.body or "").strip() != body.strip()):
            return _write(api, "PATCH", f"issues/{issue.number}", body=body, state="open")
        return None

    return _TRACKING.attempt(look_and_write)


def _write(api: Api, verb: str, path: str, **fields: str) -> str:
    return str(api.request(verb, path, body=fields).get("html_url", ""))
