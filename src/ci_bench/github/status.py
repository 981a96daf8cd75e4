"""The commit status, which a branch's rules can require."""

from typing import TYPE_CHECKING, Literal

from ci_bench.report.wording import one_line

if TYPE_CHECKING:
    from ci_bench.github.api import Api

State = Literal["success", "pending", "failure", "error"]

_LONGEST_DESCRIPTION = 140


def set_status(
    api: "Api", commit: str, key: str, state: State, description: str, url: str | None
) -> None:
    from ci_bench.github.api import Purpose  # Late: a job that only measures needs `State` alone.

    # GitHub refuses a description that holds a character of four bytes.
    text = "".join(char if ord(char) <= 0xFFFF else "?" for char in one_line(description))
    if len(text) > _LONGEST_DESCRIPTION:
        text = text[: _LONGEST_DESCRIPTION - 1] + "…"
    context = "ci-bench" if key == "default" else f"ci-bench/{key}"
    body = {"state": state, "context": context, "description": text, "target_url": url}
    setting = Purpose("set the commit status", "statuses: write")
    # The newest status of a context counts, so a repeat does no harm.
    setting.attempt(lambda: api.request("POST", f"statuses/{commit}", body=body))
