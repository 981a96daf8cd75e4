"""The counts, the headline, and the status of each runner and backend."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ci_bench.judge.acceptance import AcceptedRow
from ci_bench.judge.outcome import Doubt, Outcome, problem_of, unjudged_in
from ci_bench.judge.sequential import UNTOUCHED
from ci_bench.model.comparison import Row
from ci_bench.model.record import name_some
from ci_bench.model.run import Run
from ci_bench.report.cases import is_unjudged
from ci_bench.report.entries import Labels
from ci_bench.report.merge import Absence, Merged, SourcedRow, describe_absences
from ci_bench.report.wording import counted, elapsed, one_line, shortened

_NAME_LENGTH = 40
_JOBS_WITH_A_DURATION = 6
_SHARE_WORTH_NAMING = 0.02
_PROBLEM_FIELDS = {"regression": "regressions", "error": "new_errors", "incomplete": "unavailable"}
_DOUBTS = {
    Doubt.INTERRUPTED: "the run was interrupted",
    Doubt.NUMBER_GONE: "a command no longer gives a number",
    Doubt.NOTHING_RAN: "no case ran",
    Doubt.NO_BASELINE: "there was no baseline",
    Doubt.SEEMS_SLOWER: "a case seems slower, but that is not confirmed",
    Doubt.MOSTLY_UNCLEAR: "most cases are unclear",
}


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
    untouched: int = 0
    """How many of those that are the same the change does not reach."""

    @property
    def total(self) -> int:
        return sum(vars(self).values()) - self.untouched

    def failures(self, *, compared: bool) -> list[str]:
        """Word the regressions and errors. Without a base, no error can be called new."""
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
        same = self._phrases("same")
        if self.untouched:
            some = "" if self.untouched == self.same else f"{self.untouched:,} "
            same = [f"{same[0]} ({some}{UNTOUCHED})"]
        return same + self._phrases("unclear", "new", "measured", "removed", "skipped") + known

    def _phrases(self, *fields: str) -> list[str]:
        return [f"{getattr(self, field):,} {field}" for field in fields if getattr(self, field)]


def count(rows: Iterable[Row]) -> Counts:
    fields = [(_field_for(row), row.reached) for row in rows]
    return Counts(**Counter(name for name, _ in fields), untouched=fields.count(("same", False)))


def _field_for(row: Row) -> str:
    if problem := problem_of(row):
        return _PROBLEM_FIELDS[problem]
    if row.error or row.verdict == "error":
        return "known_errors"
    if isinstance(row, AcceptedRow):
        return "accepted"
    is_faster = any(result.verdict == "faster" for result in row.deciding)
    return "faster" if is_faster else row.deciding_verdict


@dataclass(frozen=True)
class BackendStatus:
    runner: str
    backend: str
    """Empty for a runner that has no rows."""
    outcome: Outcome
    summary: str

    @property
    def status(self) -> str:
        """The name of its exit status, for users' templates."""
        return self.outcome.status.name.lower()


def runner_outcomes(merged: Merged) -> list[tuple[str, Outcome]]:
    """Judge each runner. One with both a lone run and a comparison comes twice."""
    groups = _rows_by_runner(merged)
    return [(runner, _outcome(groups[runner, lone], merged)) for runner, lone in sorted(groups)]


def headline(
    merged: Merged,
    outcomes: Sequence[tuple[str, Outcome]],
    counts: Counts,
    labels: Labels,
    absences: Sequence[Absence],
    unjudged: int,
) -> str:
    """Sum the report up in one line of bounded length, with the worst news first.

    What was not judged opens the line where there is no problem. See `Report.beside_headline`.
    """
    compared = merged.compared
    failures = counts.failures(compared=compared)
    unavailable = name_some(_brief(labels.place(one)) for one in merged.rows if one.row.unavailable)
    problems = failures + ([f"{unavailable} unavailable"] if unavailable else [])
    problems += describe_absences(absences)
    outputs = sum(one.row.output_change is not None for one in merged.rows)
    changed = [counted(outputs, "changed output")] if outputs else []
    unsure = _where_and_why_inconclusive(outcomes)
    judged = _count_judged(merged.rows)
    if problems:
        opening = "" if failures else "Incomplete: "
        listed = ", ".join(problems + changed + judged.changes())
        return opening + listed + (f"; inconclusive{unsure}" if unsure else "")
    if unsure:
        return "; ".join([f"Inconclusive{unsure}", *changed])
    if not compared:
        skipped = f", skipped {counts.skipped:,}" if counts.skipped else ""
        return f"Measured {counted(counts.measured, 'case')}{skipped}; nothing was compared"
    tally = ", ".join(judged.changes() + judged.remainder())
    if unjudged:
        opening = ", ".join([not_judged(unjudged), *changed])
        return f"{opening}; otherwise {tally}" if tally else opening
    if counts.accepted:
        return ", ".join([*changed, tally])
    return f"{', but '.join(['No regressions', *changed])}: {tally}"


def not_judged(number: int) -> str:
    return f"{number:,} not judged" if number else ""


def backend_statuses(merged: Merged, absences: Sequence[Absence]) -> list[BackendStatus]:
    """Give the status of each backend of each runner, worst first."""
    groups: dict[tuple[str, str], list[SourcedRow]] = defaultdict(list)
    for sourced in merged.rows:
        groups[sourced.runner, sourced.row.backend].append(sourced)
    for (runner, _), rows in _rows_by_runner(merged).items():
        if not rows:
            groups[runner, ""] = []
    comparing = {source.head.runner for source in merged.sources if source.method}
    statuses = []
    for (runner, backend), rows in groups.items():
        outcome = _outcome(rows, merged)
        summary = _summary(rows, outcome, compared=runner in comparing)
        statuses.append(BackendStatus(runner, backend, outcome, summary))
    statuses += [
        BackendStatus(absence.runner, "", Outcome.of_gap(absence.state), absence.state)
        for absence in absences
    ]
    return sorted(statuses, key=lambda one: _gravity(one.outcome))


def durations(runs: Sequence[Run]) -> list[str]:
    """Say how long the longest jobs took, and what took more than a little of that."""
    timed = sorted(
        ((run.duration, run) for run in runs if run.duration), key=lambda one: -one[0].seconds
    )
    sentences = []
    for duration, run in timed[:_JOBS_WITH_A_DURATION]:
        phases = sorted(duration.phases.items(), key=lambda phase: -phase[1])
        least = _SHARE_WORTH_NAMING * duration.seconds
        parts = ", ".join(f"{_brief(name)} {elapsed(one)}" for name, one in phases if one >= least)
        shard = f" (shard {run.shard[0]})" if run.shard else ""
        subject = f"{_brief(run.runner)}{shard} took" if len(runs) > 1 else "Took"
        sentences.append(f"{subject} {elapsed(duration.seconds)}{parts and ': '}{parts}.")
    return sentences


def _gravity(outcome: Outcome) -> tuple[bool, int, bool]:
    return not outcome.status, outcome.status, outcome.is_green


def _outcome(rows: Sequence[SourcedRow], merged: Merged) -> Outcome:
    """Judge some of the rows. A report of lone runs claims no verdicts, so it lacks none."""
    unjudged = sum(bool(unjudged_in(one.row)) for one in rows) if merged.compared else 0
    return replace(Outcome.of_rows([one.row for one in rows]), unjudged=unjudged)


def _count_judged(rows: Iterable[SourcedRow]) -> Counts:
    """Count the cases that have their verdicts. One that has moved counts in its new file."""
    return count(
        row
        for row in (one.row for one in rows)
        if isinstance(row, AcceptedRow) or not (is_unjudged(row) or row.verdict == "removed")
    )


def _rows_by_runner(merged: Merged) -> dict[tuple[str, bool], list[SourcedRow]]:
    """Keep lone runs apart: their rows would make a check with no baseline look conclusive."""
    groups: dict[tuple[str, bool], list[SourcedRow]] = {
        (source.head.runner, source.method is None): [] for source in merged.sources
    }
    for sourced in merged.rows:
        groups[sourced.runner, sourced.source.method is None].append(sourced)
    return groups


def _where_and_why_inconclusive(outcomes: Sequence[tuple[str, Outcome]]) -> str:
    """Return what follows the word "inconclusive", or nothing where no runner is."""
    doubts = [(runner, doubt) for runner, outcome in outcomes for doubt in outcome.doubts]
    if not doubts:
        return ""
    runners = name_some(_brief(runner) for runner, _ in doubts)
    where = "" if len(doubts) == len(outcomes) else f" on {runners}"
    return f"{where}: {name_some(_DOUBTS[doubt] for _, doubt in doubts)}"


def _summary(rows: Sequence[SourcedRow], outcome: Outcome, *, compared: bool) -> str:
    counts = count(sourced.row for sourced in rows)
    parts = [f"inconclusive ({_DOUBTS[doubt]})" for doubt in outcome.doubts]
    parts += counts.failures(compared=compared)
    if counts.unavailable:
        parts.append("unavailable")
    if not outcome.unjudged:
        return ", ".join(parts + counts.changes() + counts.remainder())
    judged, lacking = _count_judged(rows), not_judged(sum(is_unjudged(one.row) for one in rows))
    return ", ".join(filter(None, [*parts, lacking, *judged.changes(), *judged.remainder()]))


def _brief(name: str) -> str:
    return shortened(one_line(name), _NAME_LENGTH)
