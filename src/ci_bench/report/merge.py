"""Merges the files of runners, shards and retries into one set of rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from ci_bench.explain.error_lines import project_frames
from ci_bench.judge.rows import as_comparison, repeats_rows
from ci_bench.model.comparison import UNJUDGED, Comparison, EditedFunction, Row, head_of
from ci_bench.model.record import caveats_naming, name_some
from ci_bench.model.run import Measurement, Run, finite_median
from ci_bench.report.wording import short_commit


@dataclass(frozen=True)
class Absence:
    """A runner without results."""

    runner: str
    """Its name, with the shard where it has several."""
    state: Literal["pending", "missing"]
    reason: str
    """It follows the runner's name in a sentence."""
    url: str = ""
    """The address of its job."""


def partly_covered(runs: Iterable[Run]) -> list[tuple[str, int, int]]:
    """Return each runner that lacks shards, with how many it has and how many there are."""
    seen: dict[tuple[str, int], set[int]] = defaultdict(set)
    for run in runs:
        if run.shard:
            seen[run.runner, run.shard[1]].add(run.shard[0])
    return [(runner, len(got), of) for (runner, of), got in sorted(seen.items()) if len(got) < of]


def absent_from(results: Iterable[Run | Comparison], expected: Iterable[str]) -> list[Absence]:
    """List the runners and shards that are missing, given that no more results will come."""
    runs = list(map(head_of, results))
    present = {run.runner for run in runs}
    return [
        *(Absence(name, "missing", "left no results") for name in expected if name not in present),
        *(
            Absence(runner, "missing", f"left results for only {got} of its {total} shards")
            for runner, got, total in partly_covered(runs)
        ),
    ]


def describe_absences(absences: Iterable[Absence]) -> list[str]:
    """Name the missing runners and the pending ones, in a phrase each for the headline."""
    names: dict[str, list[str]] = {"missing": [], "pending": []}
    for absence in absences:
        names[absence.state].append(absence.runner)
    return [f"{name_some(runners)} {state}" for state, runners in names.items() if runners]


@dataclass(frozen=True)
class SourcedRow:
    """A row, with the file that it came from."""

    row: Row
    source: Comparison
    measurement: Measurement | None
    """Head's. A removed case has none."""

    @property
    def first_call_seconds(self) -> float | None:
        processes = self.measurement.processes if self.measurement else []
        firsts = (process.first_call_seconds for process in processes)
        return finite_median(seconds for seconds in firsts if seconds is not None)

    @property
    def runner(self) -> str:
        return self.source.head.runner


@dataclass(frozen=True)
class Merged:
    rows: list[SourcedRow]
    sources: list[Comparison]
    """Newest first, without those that newer files replace entirely."""
    caveats: list[str]
    omissions: list[str]
    """Those of the caveats that tell of something unjudged."""
    repeats: list[str]
    """Those of the caveats that say no more than the rows that are not judged."""
    not_benchmarked: list[EditedFunction]
    """The edited functions that no runner or shard ran. Empty where that is not known."""

    @property
    def compared(self) -> bool:
        return any(source.method for source in self.sources)


def merge(results: Sequence[Run | Comparison], absences: Sequence[Absence] = ()) -> Merged:
    """Keep the newest row of each case, backend and runner. In a tie, the last given wins.

    A row that was compared with nothing never replaces one that was.
    """
    given = [as_comparison(result) if isinstance(result, Run) else result for result in results]
    newest_first = sorted(given, key=lambda source: source.head.time)[::-1]
    rows, sources, outdated = _choose_rows(newest_first)
    missing = [] if absences else _missing_shards(given)
    mixed = _mixed_commits(newest_first)
    own, own_omissions, repeats = _own_caveats(sources)
    sentence = "The newest result of {} was compared with nothing, so an earlier verdict is shown."
    earlier = [caveat.message for caveat in caveats_naming(UNJUDGED, sentence, outdated)]
    compared = any(source.method for source in sources)
    is_whole = not (absences or missing or any(one.row.unavailable for one in rows))
    return Merged(
        # Which shard finished first must not change the order.
        sorted(rows, key=_position),
        sources,
        caveats=[*mixed, *missing, *earlier, *own],
        omissions=[*missing, *earlier, *own_omissions] if compared else [],
        repeats=repeats,
        not_benchmarked=_run_by_none(sources, rows) if is_whole else [],
    )


def _choose_rows(
    newest_first: list[Comparison],
) -> tuple[list[SourcedRow], list[Comparison], list[str]]:
    """Return the rows, the files that still count, and the cases whose verdict may be outdated."""
    rows: dict[tuple[str, str, str], SourcedRow] = {}
    empty, outdated = set(), []
    # What newer files of a job have covered. A check heeds only other checks, and no lone run.
    reached: dict[object, set[tuple[str, str]]] = {}
    for source in newest_first:
        head, lone = source.head, source.method is None
        job = head.runner, head.shard, lone
        if not source.rows and job not in reached:
            empty.add(id(source))
        measurements = {measurement.key: measurement for measurement in head.measurements}
        for row in source.rows:
            one = SourcedRow(row, source, measurements.get(row.key))
            newer = rows.get((head.runner, *row.key))
            if newer and _standing(newer) >= _standing(one):
                continue
            if not _is_stale_stand_in(row, reached.get(job, set())):
                rows[head.runner, row.case.id, row.backend] = one
                if newer and row.was_compared and _may_contradict(newer, one):
                    outdated.append(row.case.title)
        files = {(row.backend, file) for row in source.rows for file in (row.case.file, "")}
        for heeding in {job, (head.runner, head.shard, True)}:
            reached.setdefault(heeding, set()).update(files)
    used = empty | {id(one.source) for one in rows.values()}
    sources = {id(source): source for source in newest_first if id(source) in used}
    return list(rows.values()), list(sources.values()), outdated


def _standing(one: SourcedRow) -> int:
    """Rank a lone run's row lowest, then a check's row that had no base, then a verdict."""
    return 1 + one.row.was_compared if one.source.method else 0


def _may_contradict(newer: SourcedRow, older: SourcedRow) -> bool:
    return newer.row.error is not None or newer.source.head.commit != older.source.head.commit


def _run_by_none(sources: list[Comparison], rows: list[SourcedRow]) -> list[EditedFunction]:
    """Intersect the files' lists. One that does not know may have run any of the functions."""
    if len({(source.head.commit, source.base_commit) for source in sources}) != 1:
        return []
    first, *others = (source.not_benchmarked or [] for source in sources)
    common = set(first).intersection(*others)
    # What a failing case ran is not recorded, but its traceback shows some of it.
    tracebacks = {one.row.error.details for one in rows if one.row.error}
    failed = {(one.file, one.function) for text in tracebacks for one in project_frames(text)}
    return [
        one
        for one in first
        if one in common and (one.file, one.function.rpartition(".")[2]) not in failed
    ]


def _is_stale_stand_in(row: Row, reached: set[tuple[str, str]]) -> bool:
    """A broken file or backend has an id of its own, which a retry's cases would not replace."""
    return row.case.is_stand_in and (row.backend, row.case.file) in reached


def _position(one: SourcedRow) -> tuple[str, str, str, int, tuple[int, int]]:
    case = one.row.case
    return one.runner, one.row.backend, case.file, case.line or 0, one.source.head.shard or (0, 0)


def _mixed_commits(sources: list[Comparison]) -> list[str]:
    runners = {source.head.commit: source.head.runner for source in sources if source.head.commit}
    if len(runners) < 2:
        return []
    listed = name_some(f"{short_commit(commit)} ({runner})" for commit, runner in runners.items())
    return [f"These results come from different commits: {listed}."]


def _missing_shards(sources: list[Comparison]) -> list[str]:
    return [
        f"This covers only {got} of the {total} shards of {runner}."
        for runner, got, total in partly_covered(source.head for source in sources)
    ]


def _own_caveats(sources: list[Comparison]) -> tuple[list[str], list[str], list[str]]:
    """Return all the caveats, with a weakened check first; then the omissions, and the repeats.

    Each comes once, with its runners unless all have it.
    """
    caveats = [(caveat, source.head.runner) for source in sources for caveat in source.caveats]
    runners: dict[str, set[str]] = defaultdict(set)
    for caveat, runner in sorted(caveats, key=lambda one: (one[0].kind != "policy", one[1])):
        runners[caveat.message].add(runner)
    everyone = {source.head.runner for source in sources}
    worded = {
        message: message if names == everyone else f"{name_some(sorted(names))}: {message}"
        for message, names in runners.items()
    }
    unjudged = {caveat.message for caveat, _ in caveats if caveat.kind == UNJUDGED}
    omissions = [worded[message] for message in worded if message in unjudged]
    repeats = [worded[caveat.message] for caveat, _ in caveats if repeats_rows(caveat)]
    return list(worded.values()), omissions, repeats
