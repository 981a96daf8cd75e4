"""Merges the files of runners, shards and retries into one set of rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from ci_bench.judge.rows import unjudged
from ci_bench.model.comparison import Comparison, Row, head_of
from ci_bench.model.record import name_some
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


def merge(results: Sequence[Run | Comparison], *, tell_missing_shards: bool = True) -> Merged:
    """Keep the newest row of each case, backend and runner. In a tie, the last given wins."""
    given = [unjudged(result) if isinstance(result, Run) else result for result in results]
    newest_first = sorted(given, key=lambda source: source.head.time)[::-1]
    rows: dict[tuple[str, str, str], SourcedRow] = {}
    sources: list[Comparison] = []
    reached: dict[object, set[tuple[str, str]]] = defaultdict(set)
    for source in newest_first:
        head = source.head
        job = head.runner, head.shard
        retried = job in reached
        current = [
            row
            for row in source.rows
            if (head.runner, *row.key) not in rows and not _is_stale_stand_in(row, reached[job])
        ]
        reached[job] |= {(row.backend, file) for row in source.rows for file in (row.case.file, "")}
        if current or not (source.rows or retried):
            sources.append(source)
        measurements = {measurement.key: measurement for measurement in head.measurements}
        for row in current:
            rows[head.runner, row.case.id, row.backend] = SourcedRow(
                row, source, measurements.get(row.key)
            )
    # Which shard finished first must not change the order.
    ordered = sorted(rows.values(), key=_position)
    missing = _missing_shards(given) if tell_missing_shards else []
    caveats = [*_mixed_commits(newest_first), *missing, *_own_caveats(sources)]
    return Merged(ordered, sources, caveats)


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


def _own_caveats(sources: list[Comparison]) -> list[str]:
    """Give each caveat once, with its runners unless all have it. A weakened check comes first."""
    caveats = [(caveat, source.head.runner) for source in sources for caveat in source.caveats]
    runners: dict[str, set[str]] = defaultdict(set)
    for caveat, runner in sorted(caveats, key=lambda one: (one[0].kind != "policy", one[1])):
        runners[caveat.message].add(runner)
    everyone = {source.head.runner for source in sources}
    return [
        message if names == everyone else f"{name_some(sorted(names))}: {message}"
        for message, names in runners.items()
    ]
