"""The counts, the headline, and the status of each runner and backend."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ci_bench.errors import ExitStatus
from ci_bench.judge.acceptance import AcceptedRow
from ci_bench.judge.outcome import exit_status, why_inconclusive
from ci_bench.model.comparison import Row
from ci_bench.model.record import name_some
from ci_bench.report.entries import Labels
from ci_bench.report.merge import Absence, Merged, describe_absences
from ci_bench.report.wording import counted, one_line, shortened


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


_NAME_LENGTH = 40


@dataclass(frozen=True)
class BackendStatus:
    runner: str
    backend: str
    """Empty for a runner that has no rows."""
    status: ExitStatus
    summary: str


def overall_status(merged: Merged, absences: Sequence[Absence]) -> ExitStatus:
    statuses = [*map(exit_status, _rows_by_runner(merged).values())]
    statuses += [ExitStatus.INFRASTRUCTURE] * bool(absences)
    return min(filter(None, statuses), default=ExitStatus.FINE)


def headline(
    merged: Merged, counts: Counts, labels: Labels, absences: Sequence[Absence], *, compared: bool
) -> str:
    """One line of bounded length, with the worst news first."""
    failures = counts.failures(compared=compared)
    unavailable = name_some(_brief(labels.place(one)) for one in merged.rows if one.row.unavailable)
    problems = failures + ([f"{unavailable} unavailable"] if unavailable else [])
    problems += describe_absences(absences)
    outputs = sum(one.row.output_change is not None for one in merged.rows)
    changed = [counted(outputs, "changed output")] if outputs else []
    unsure = doubt(merged)
    if problems:
        opening = "" if failures else "Incomplete: "
        listed = ", ".join(problems + changed + counts.changes())
        return opening + listed + (f"; inconclusive{unsure}" if unsure else "")
    if unsure:
        return "; ".join([f"Inconclusive{unsure}", *changed])
    if not compared:
        skipped = f", skipped {counts.skipped:,}" if counts.skipped else ""
        return f"Measured {counted(counts.measured, 'case')}{skipped}; nothing was compared"
    tally = ", ".join(counts.changes() + counts.remainder())
    if counts.accepted:
        return ", ".join([*changed, tally])
    return f"{', but '.join(['No regressions', *changed])}: {tally}"


def backend_statuses(merged: Merged, absences: Sequence[Absence]) -> list[BackendStatus]:
    """Worst first."""
    groups: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for one in merged.rows:
        groups[one.runner, one.row.backend].append(one.row)
    for (runner, _), rows in _rows_by_runner(merged).items():
        if not rows:
            groups[runner, ""] = []
    comparing = {source.head.runner for source in merged.sources if source.method}
    statuses = [
        BackendStatus(runner, backend, exit_status(rows), _summary(rows, runner in comparing))
        for (runner, backend), rows in groups.items()
    ]
    statuses += [
        BackendStatus(one.runner, "", ExitStatus.INFRASTRUCTURE, one.state) for one in absences
    ]
    return sorted(statuses, key=lambda one: (not one.status, one.status))


def _rows_by_runner(merged: Merged) -> dict[tuple[str, bool], list[Row]]:
    """Lone runs stand apart: their rows would make a check with no baseline look conclusive."""
    groups: dict[tuple[str, bool], list[Row]] = {
        (source.head.runner, source.method is None): [] for source in merged.sources
    }
    for one in merged.rows:
        groups[one.runner, one.source.method is None].append(one.row)
    return groups


def doubt(merged: Merged) -> str:
    """What follows the word "inconclusive". Empty where no runner is."""
    groups = _rows_by_runner(merged)
    doubts = [
        (_brief(runner), why_inconclusive(rows) or "")
        for (runner, _), rows in sorted(groups.items())
        if exit_status(rows) is ExitStatus.INCONCLUSIVE
    ]
    if not doubts:
        return ""
    where = "" if len(doubts) == len(groups) else f" on {name_some(name for name, _ in doubts)}"
    return f"{where}: {name_some(reason for _, reason in doubts)}"


def _summary(rows: list[Row], compared: bool) -> str:
    counts = count(rows)
    parts = counts.failures(compared=compared)
    if counts.unavailable:
        parts.append("unavailable")
    tally = ", ".join(parts + counts.changes() + counts.remainder())
    if exit_status(rows) is not ExitStatus.INCONCLUSIVE:
        return tally
    return f"inconclusive ({why_inconclusive(rows)})" + (f", {tally}" if tally else "")


def _brief(name: str) -> str:
    return shortened(one_line(name), _NAME_LENGTH)
