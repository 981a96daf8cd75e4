"""Why a case got slower, as far as its profiles tell."""

from typing import Literal

from ci_bench.model.record import Record

CauseKind = Literal["operator", "kernel", "primitive", "python"]


class Location(Record):
    file: str
    line: int
    changed: bool = False
    """The change edits this line."""


class Cause(Record):
    """An operator, kernel, primitive or function that takes longer in head."""

    name: str
    kind: CauseKind
    base_calls: float | None = None
    head_calls: float | None = None
    """In one call of the benchmark. None where they could not be counted."""
    base_seconds: float
    head_seconds: float
    """Its own, without what it calls, under the profiler."""
    share: float
    """Of the added time."""
    detail: str = ""
    """Such as the operator that led to it, or its new dtype."""
    location: Location | None = None


class Explanation(Record):
    summary: str
    """One sentence. Names stand between backticks."""
    causes: list[Cause] = []
    """Largest first. Empty where the profiles do not account for the slowdown."""
    diagnosis: str | None = None
    """One of the usual causes, where it was seen."""
    traces: list[str] = []
    """The names of base's and head's files in the `traces` folder."""
