"""The commit status, which a branch's rules can require."""

from typing import Literal

from ci_bench.github.api import Api, Purpose
from ci_bench.report.printable import one_line

State = Literal["success", "pending", "failure", "error"]

_LONGEST_DESCRIPTION = 140
_SETTING = Purpose("set the commit status", "statuses: write")


def context_for(key: str) -> str:
    return "ci-bench" if key == "default" else f"ci-bench/{key}"


def set_status(
    api: Api, commit: str, key: str, state: State, description: str, url: str | None
) -> None:
    # GitHub refuses a description that holds a character of four bytes.
    text = "".join(char if ord(char) <= 0xFFFF else "?" for char in one_line(description))
    if len(text) > _LONGEST_DESCRIPTION:
        text = text[: _LONGEST_DESCRIPTION - 1] + "…"
    body = {"state": state, "context": context_for(key), "description": text, "target_url": url}
    # The newest status of a context counts, so a repeat does no harm.
    _SETTING.attempt(lambda: api.request("POST", f"statuses/{commit}", body=body))
