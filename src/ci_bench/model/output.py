"""How what one worker's call returned differs from another's."""

from typing import Literal

from ci_bench.model.record import Record

DifferenceKind = Literal["shape", "non-finite", "values"]


class OutputDifference(Record):
    kind: DifferenceKind
    message: str
    largest: float | None = None
    """Of values that are numbers: the largest difference beyond the tolerance."""


class OutputCheck(Record):
    """Head's output against base's in the same pair, or base's against its first worker's."""

    differences: list[OutputDifference] = []
    """At most one of each kind."""
    whole: bool = True
    """False where the output is past a limit, so that only a part was compared."""

    def of_kind(self, kind: DifferenceKind) -> OutputDifference | None:
        return next((one for one in self.differences if one.kind == kind), None)
