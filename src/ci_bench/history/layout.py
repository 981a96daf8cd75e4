"""Where a run lies in a store. The name alone tells a lookup whether it needs the file."""

import hashlib
import re
from typing import NamedTuple

SUMMARIES = "summaries"
RUNS = "runs"
_SUMMARY_PATH = re.compile(rf"{SUMMARIES}/(\w\w)/(\1\w+)-(\w+)-(\w+)\.json", re.ASCII)


class Entry(NamedTuple):
    commit: str
    runner_digest: str
    run_id: str

    @classmethod
    def from_summary_path(cls, path: str) -> "Entry | None":
        match = _SUMMARY_PATH.fullmatch(path)
        return cls(match[2], match[3], match[4]) if match else None

    def path(self, area: str) -> str:
        # Every write to a branch stores a new copy of one folder's listing, so folders stay small.
        return f"{area}/{self.commit[:2]}/{self.commit}-{self.runner_digest}-{self.run_id}.json"


def digest_runner(name: str) -> str:
    """A runner's name can hold anything, and some file systems ignore case."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]
