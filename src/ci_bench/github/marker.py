"""The hidden first line of a comment: which suite it is for, and which run wrote it."""

import re
from collections.abc import Callable
from typing import Annotated

from pydantic import AwareDatetime, StringConstraints, ValidationError

from ci_bench.errors import UsageError
from ci_bench.results.record import CommitId, Record

# Nothing that could close an HTML comment.
_KEY = r"[A-Za-z0-9_.-]{1,64}"


def check_key(key: str) -> str:
    if not re.fullmatch(_KEY, key):
        raise UsageError(f"a key is 1 to 64 letters, digits, '.', '_' or '-', not {key!r}")
    return key


class Marker(Record):
    key: Annotated[str, StringConstraints(pattern=f"^{_KEY}$")]
    commit: CommitId | None = None
    run_id: int | None = None
    """Of the workflow run. It grows with each run, and a re-run keeps it."""
    measured_at: AwareDatetime | None = None

    @classmethod
    def read(cls, body: str) -> "Marker | None":
        """Only at the very start: anywhere else, it has been quoted."""
        found = re.match(r"<!-- ci-bench (\{.*?\}) -->", body)
        try:
            return cls.model_validate_json(found[1]) if found else None
        except ValidationError:
            return None

    @property
    def heading(self) -> str:
        return f"<!-- ci-bench {self.model_dump_json(exclude_none=True)} -->\n\n"

    def is_newer_than(self, other: "Marker", current_head: Callable[[], str]) -> bool:
        """The clock comes last, since an old commit can be measured late."""
        if self.commit != other.commit and (head := current_head()) in (self.commit, other.commit):
            return head == self.commit
        if self.run_id is not None and other.run_id is not None:
            return self.run_id > other.run_id
        if self.measured_at is not None and other.measured_at is not None:
            return self.measured_at > other.measured_at
        return False
