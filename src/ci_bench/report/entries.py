"""Rows put into words: an entry for each measure, changed output and distinct error."""

import math
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote, urlencode

from ci_bench.explain.diagnoses import call_counts, place_phrase, title
from ci_bench.explain.error_lines import error_line
from ci_bench.model.comparison import (
    Cause,
    Explanation,
    Location,
    Row,
    RowVerdict,
    Verdict,
)
from ci_bench.model.measures import WALL_TIME, Measure
from ci_bench.model.record import name_some
from ci_bench.model.run import Failure
from ci_bench.report import wording
from ci_bench.report.clocks import what_grew
from ci_bench.report.merge import SourcedRow
from ci_bench.report.source_links import SourceLine, SourceLinks
from ci_bench.report.wording import is_printable

_CHANGES = {"slower": "worse", "faster": "better"}
"""The verdicts that mean a change, with the words for a measure other than a time."""
# Every character that ends a Markdown link, a table cell or an HTML attribute is left out.
_KEPT_IN_ADDRESS = "%/:?=&@+,"
_BARS = "▁▂▃▄▅▆▇█"
_FEWEST_RUNS_FOR_A_TREND = 3
_LONGEST_COMMAND = 4000

RowKey = tuple[str, str, str]
"""A runner, a case's id and a backend."""


def measure_name(measure: Measure) -> str:
    """Name a measure beside its case. Wall time goes without saying, so it has no name."""
    return "" if measure == WALL_TIME else measure.name


def verdict_word(measure: Measure, verdict: Verdict) -> str:
    """Word a verdict. Times and laps are slower or faster, and other measures worse or better."""
    return verdict if measure.clock else _CHANGES.get(verdict, verdict)


def chart_url(dashboard_url: str, case_id: str, backend: str, runner: str) -> str:
    """Return the address of a case's chart in the dashboard, safe inside a Markdown link.

    Old comments hold these addresses, so their form must never change.
    """
    site = quote(dashboard_url.strip().partition("#")[0], safe=_KEPT_IN_ADDRESS, errors="replace")
    choice = {"case": case_id, "backend": backend, "runner": runner}
    return f"{site}#{urlencode(choice, quote_via=quote, errors='replace')}"


def trend(past: Sequence[float], ratio: float | None) -> str:
    """Draw the stored runs and then this change as text, since a comment can host no image.

    Head is drawn at its ratio to the newest runs, since the machine's speed differs by the day.
    """
    usable = [value for value in past if 0 < value < math.inf]
    if len(usable) < _FEWEST_RUNS_FOR_A_TREND or ratio is None or not 0 < ratio < math.inf:
        return ""
    logs = [math.log(value) for value in usable]
    logs.append(sorted(logs[-3:])[1] + math.log(ratio))
    low, span = min(logs), max(logs) - min(logs)
    bars = [_BARS[round((len(_BARS) - 1) * (one - low) / span) if span else 0] for one in logs]
    return f"{''.join(bars[:-1])} → {bars[-1]}"


@dataclass(frozen=True)
class CauseEntry:
    name: str
    title: str
    share: str
    time: str
    calls: str
    detail: str
    location: str
    url: str


@dataclass(frozen=True)
class Why:
    """An explanation put into words: its sentence, and an entry for each cause.

    In `summary`, and in a cause's `title` and `detail`, names stand between backticks.
    """

    summary: str
    causes: list[CauseEntry]
    traces: list[str]
    line: SourceLine | None
    """The line that `summary` names."""


def why(sourced: SourcedRow, links: SourceLinks) -> Why | None:
    if not (explanation := sourced.row.explanation):
        return None
    causes = [_cause(one, sourced, links) for one in explanation.causes]
    place = named_location(explanation)
    line = links.line(sourced, place) if place else None
    return Why(explanation.summary, causes, explanation.traces, line)


def named_location(explanation: Explanation) -> Location | None:
    """Return the line that the summary names. Older files have it only among the causes."""
    places = (cause.location for cause in explanation.causes if cause.location)
    named = (place for place in places if f" {place_phrase(place)}." in explanation.summary)
    return explanation.location or next(named, None)


def _cause(cause: Cause, sourced: SourcedRow, links: SourceLinks) -> CauseEntry:
    place, old, new = cause.location, cause.base_calls, cause.head_calls
    return CauseEntry(
        name=cause.name,
        title=title(cause.name, cause.kind),
        share=f"{cause.share:.0%}",
        time=" → ".join(map(wording.duration, (cause.base_seconds, cause.head_seconds))),
        calls="" if old is None or new is None else call_counts(old, new),
        detail=cause.detail,
        location=place_phrase(place) + (" (changed)" if place.changed else "") if place else "",
        url=links.line(sourced, place).url if place else "",
    )


@dataclass(frozen=True)
class Numbers:
    """The numbers behind an entry's words, by which the page sorts and draws it."""

    unit: str
    base: float | None
    head: float | None
    ratio: float | None
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class MeasureEntry:
    """One measure of a case. What does not apply is an empty string."""

    name: str
    place: str
    metric: str
    judged: Verdict
    verdict: str
    """The word for `judged`, which for a metric is "worse" or "better"."""
    base: str
    head: str
    change: str
    interval: str
    compared_with: str
    reason: str
    case_id: str
    row: RowKey
    measure_name: str
    """`metric` without its direction."""
    higher_is_better: bool
    numbers: Numbers
    trend: str = ""
    url: str = ""
    """The address of its chart. Only slowdowns have this and `trend`."""
    why: Why | None = None


@dataclass(frozen=True)
class OutputEntry:
    """A case that returns other values than on base."""

    name: str
    place: str
    message: str
    change: str
    """How its wall time changed, if it did."""
    url: str
    """The address of its benchmark."""


@dataclass(frozen=True)
class ErrorEntry:
    """Every row that failed with the same kind and message."""

    kind: str
    message: str
    details: str
    place: str
    names: list[str]
    """The names of the cases. An unavailable backend has none, since they are not to blame."""
    cases: int
    urls: tuple[str, ...]
    """The address of each name's benchmark."""
    line: SourceLine | None
    """Where in the project it failed."""


@dataclass(frozen=True)
class FunctionEntry:
    """A function that the change edits, and no benchmark runs."""

    file: str
    function: str


class Labels:
    """The shortest names that tell the rows of one report apart."""

    def __init__(self, rows: Iterable[SourcedRow], runners: int) -> None:
        self._names_runners = runners > 1
        self._files: dict[str, set[str]] = defaultdict(set)
        for one in rows:
            self._files[one.row.case.title].add(one.row.case.file)

    def name(self, row: Row) -> str:
        return row.case.id if len(self._files[row.case.title]) > 1 else row.case.title

    def place(self, one: SourcedRow) -> str:
        return f"{one.row.backend} ({one.runner})" if self._names_runners else one.row.backend


def measure_entry(sourced: SourcedRow, result: RowVerdict, labels: Labels) -> MeasureEntry:
    row, measure = sourced.row, result.measure
    metric = measure_name(measure)
    if not measure.clock and not measure.is_footprint:
        metric += f", {'higher' if measure.higher_is_better else 'lower'} is better"
    growth = what_grew(row) if measure.clock == measure and result.verdict == "slower" else ""
    return MeasureEntry(
        name=labels.name(row),
        place=labels.place(sourced),
        metric=metric,
        judged=result.verdict,
        verdict=verdict_word(measure, result.verdict),
        base=_value(result, result.base_value),
        head=_value(result, result.value),
        change=wording.change(result.ratio),
        interval=wording.change_range(result.interval),
        compared_with=_compared_with(row, result),
        reason="; ".join(filter(None, (growth, result.reason))),
        case_id=row.case.id,
        row=(sourced.runner, *row.key),
        measure_name=measure_name(measure),
        higher_is_better=measure.higher_is_better,
        numbers=Numbers(
            measure.unit, result.base_value, result.value, result.ratio, result.interval
        ),
    )


def _value(result: RowVerdict, value: float | None) -> str:
    """Word one side's value. A change that has no ratio is told by its two values alone."""
    shown = wording.quantity(value, result.measure.unit)
    needed = result.verdict in _CHANGES and result.ratio is None
    return "not finite" if needed and not shown else shown


def unjudged_entry(sourced: SourcedRow, result: RowVerdict, labels: Labels) -> MeasureEntry:
    entry = measure_entry(sourced, result, labels)
    if error := sourced.row.error:
        return replace(entry, reason=f"it fails on base too ({error.kind})")
    is_lone = result.verdict == "measured"
    return replace(entry, reason="it was compared with nothing") if is_lone else entry


def slowdown_entry(
    sourced: SourcedRow,
    result: RowVerdict,
    labels: Labels,
    links: SourceLinks,
    dashboard_url: str | None,
) -> MeasureEntry:
    row = sourced.row
    return replace(
        measure_entry(sourced, result, labels),
        trend=trend(row.baseline.recent, row.ratio) if row.baseline and result is row else "",
        url=chart_url(dashboard_url, *row.key, sourced.runner) if dashboard_url else "",
        why=why(sourced, links) if result is row else None,
    )


def output_entries(
    rows: Iterable[SourcedRow], labels: Labels, links: SourceLinks
) -> list[OutputEntry]:
    """List the changed outputs. Cases that became faster come first: they may do less work."""
    return [
        OutputEntry(
            name=labels.name(one.row),
            place=labels.place(one),
            message=one.row.output_change.message,
            change=f"{wording.change(one.row.ratio)} {one.row.verdict}"
            if one.row.verdict in _CHANGES
            else "",
            url=links.benchmark(one),
        )
        for one in sorted(rows, key=lambda one: one.row.cost)
        if one.row.output_change
    ]


def group_errors(rows: Iterable[SourcedRow]) -> list[tuple[Failure, list[SourcedRow]]]:
    """Group the rows that fail in the same way, at the same line of the library if at any."""
    groups: dict[object, tuple[Failure, list[SourcedRow]]] = {}
    for one in rows:
        if error := one.row.error:
            place = error_line(one.row)
            line = (place.file, place.line) if place and place.file != one.row.case.file else None
            groups.setdefault((error.kind, error.message, line), (error, []))[1].append(one)
    return list(groups.values())


def error_entry(
    error: Failure, rows: Sequence[SourcedRow], labels: Labels, links: SourceLinks
) -> ErrorEntry:
    urls = {labels.name(one.row): links.benchmark(one) for one in rows if not one.row.unavailable}
    place = error_line(rows[0].row)
    return ErrorEntry(
        kind=error.kind,
        message=error.message,
        details=error.details.strip("\n"),
        place=name_some(map(labels.place, rows), shown=6),
        names=list(urls),
        cases=len(urls),
        urls=tuple(urls.values()),
        line=links.line(rows[0], place) if place else None,
    )


def _compared_with(row: Row, result: RowVerdict) -> str:
    if result.measure.is_footprint:
        return ""  # It has fewer readings than the row's pairs or runs.
    stored = row.baseline
    runs = wording.counted(stored.runs, "stored run") if stored else ""
    if row.method == "stored" and stored:
        newest = f" up to {wording.short_commit(stored.commit)}" if stored.commit else ""
        return f"against {runs}{newest}"
    if row.method == "stored":
        return "against a saved run" if result.ratio is not None and row.timed else ""
    parts = [wording.counted(row.pairs, "pair")] if row.method == "paired" and row.pairs else []
    if row.case.cold:
        parts.insert(0, "cold start")
    if stored and result is row and (time := wording.duration(stored.seconds)):
        parts.append(f"{time} in {runs}")
    return "; ".join(parts)


def reproduce_commands(rows: Iterable[SourcedRow]) -> list[str]:
    """Give a command for each backend, but none that could not be shown exactly."""
    cases: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
    for one in rows:
        if one.source.command and not one.row.case.is_imported:
            cases[(*one.source.command, "--backend", one.row.backend)][one.row.case.id] = None
    commands = (
        shlex.join([*start, *(word for case_id in ids for word in ("-k", case_id))])
        for start, ids in cases.items()
    )
    return [one for one in commands if len(one) <= _LONGEST_COMMAND and is_printable(one)]
