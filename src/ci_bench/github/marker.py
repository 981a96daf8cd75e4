"""The hidden first line of a comment: its suite, the run that wrote it, and what was accepted."""

import re
from typing import Annotated

from pydantic import AwareDatetime, StringConstraints, ValidationError

from ci_bench.errors import UsageError
from ci_bench.judge.acceptance import Slowdowns
from ci_bench.model.run import CommitId, Record

# Nothing that could close an HTML comment.
KEY = r"[A-Za-z0-9_.-]{1,64}"


def check_key(key: str) -> str:
    if not re.fullmatch(KEY, key):
        raise UsageError(f"a key is 1 to 64 letters, digits, '.', '_' or '-', not {key!r}")
    return key


class Acceptance(Record):
    labelling: int
    """The id of the event that added the label."""
    covers: Slowdowns
    """What the comment showed at that moment."""


class Marker(Record):
    key: Annotated[str, StringConstraints(pattern=f"^{KEY}$")]
    commit: CommitId | None = None
    run_id: int | None = None
    """Of the workflow run. It grows with each run, and a re-run keeps it."""
    measured_at: AwareDatetime | None = None
    shown: Slowdowns = Slowdowns()
    acceptance: Acceptance | None = None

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
        return f"<!-- ci-bench {self.model_dump_json(exclude_defaults=True)} -->\n\n"

    def is_newer_than(self, other: "Marker", head: str | None) -> bool:
        """`head` is the pull request's. The clock is last: an old commit can be measured late."""
        if self.commit != other.commit and head and head in (self.commit, other.commit):
            return head == self.commit
        if self.run_id is not None and other.run_id is not None:
            return self.run_id > other.run_id
        if self.measured_at is not None and other.measured_at is not None:
            return self.measured_at > other.measured_at
        return False
