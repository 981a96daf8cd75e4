"""How many rows ended each way."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ci_bench.judge.acceptance import AcceptedRow
from ci_bench.model.comparison import Row
from ci_bench.report.wording import counted


@dataclass(frozen=True)
class Counts:
    """Each row (a case, backend and runner) counts once, under the first field that fits."""

    regressions: int = 0
    new_errors: int = 0
    unavailable: int = 0
    known_errors: int = 0
    accepted: int = 0
    faster: int = 0
    fixed: int = 0
    same: int = 0
    unclear: int = 0
    new: int = 0
    measured: int = 0
    removed: int = 0
    skipped: int = 0

    @property
    def total(self) -> int:
        return sum(vars(self).values())

    def failures(self, *, compared: bool) -> list[str]:
        """Without a base, nobody knows whether an error is new."""
        nouns = {
            "regression": self.regressions,
            "new error" if compared else "error": self.new_errors,
        }
        return [counted(number, noun) for noun, number in nouns.items() if number]

    def changes(self) -> list[str]:
        accepted = [counted(self.accepted, "accepted slowdown")] if self.accepted else []
        return accepted + self._phrases("faster", "fixed")

    def remainder(self) -> list[str]:
        known = [counted(self.known_errors, "known error")] if self.known_errors else []
        return self._phrases("same", "unclear", "new", "measured", "removed", "skipped") + known

    def _phrases(self, *fields: str) -> list[str]:
        return [f"{getattr(self, field):,} {field}" for field in fields if getattr(self, field)]


def count(rows: Iterable[Row]) -> Counts:
    return Counts(**Counter(map(_field_for, rows)))


def _field_for(row: Row) -> str:
    if row.regressed:
        return "regressions"
    if row.newly_broken:
        return "new_errors"
    if row.unavailable:
        return "unavailable"
    if row.error or row.verdict == "error":
        return "known_errors"
    if isinstance(row, AcceptedRow):
        return "accepted"
    return "faster" if any(one.verdict == "faster" for one in row.findings) else row.verdict
