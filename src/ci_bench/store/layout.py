"""Where a run lies in a store. The name alone tells a lookup whether it needs the file."""

import hashlib
import re
from typing import NamedTuple

from ci_bench.model.run import RunHeader

SUMMARIES = "summaries"
RUNS = "runs"
IMPORTED = "imported"
"""Summaries from other tools. No version of ci-bench looks for a baseline there."""
_PATH = re.compile(r"\w+/(\w\w)/(\1\w+)-(\w+)-(\w+)\.json", re.ASCII)


class Entry(NamedTuple):
    commit: str
    runner_digest: str
    run_id: str

    @classmethod
    def of(cls, run: RunHeader) -> "Entry":
        return cls(str(run.commit).lower(), digest_runner(run.runner), run.id)

    @classmethod
    def from_path(cls, path: str) -> "Entry | None":
        match = _PATH.fullmatch(path)
        return cls(match[2], match[3], match[4]) if match else None

    def path(self, area: str) -> str:
        # Every write to a branch stores a new copy of one folder's listing, so folders stay small.
        return f"{area}/{self.commit[:2]}/{self.commit}-{self.runner_digest}-{self.run_id}.json"


def commit_in(path: str) -> str:
    """Much quicker than `Entry.from_path`, and checks nothing."""
    return path[path.rfind("/") + 1 : path.find("-")]


def digest_runner(name: str) -> str:
    """A runner's name can hold anything, and some file systems ignore case."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]
