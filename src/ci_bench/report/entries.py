"""Rows put into words: an entry for each measure, changed output and distinct error."""

import math
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote, urlencode

from ci_bench.explain.diagnoses import call_counts, place_phrase, title
from ci_bench.model.comparison import (
    Cause,
    Explanation,
    MeasureVerdict,
    MetricVerdict,
    Row,
    Verdict,
)
from ci_bench.model.record import name_some
from ci_bench.model.run import Failure
from ci_bench.report import wording
from ci_bench.report.merge import SourcedRow
from ci_bench.report.wording import is_printable

# Not among them: what ends a Markdown link, a table cell or an HTML attribute, or starts an entity.
_KEPT_IN_ADDRESS = "%/:?=&@+,"


def chart_url(dashboard_url: str, case_id: str, backend: str, runner: str) -> str:
    """The page of one case, on one backend and runner. Safe inside a Markdown link."""
    site = quote(dashboard_url.strip().partition("#")[0], safe=_KEPT_IN_ADDRESS, errors="replace")
    choice = {"case": case_id, "backend": backend, "runner": runner}
    return f"{site}#{urlencode(choice, quote_via=quote, errors='replace')}"


_BARS = "▁▂▃▄▅▆▇█"
_FEWEST_RUNS = 3


def trend(past: Sequence[float], ratio: float | None) -> str:
    """Stored runs, oldest first, and then this change.

    Head is drawn at its ratio to the newest runs, since the machine's speed differs by the day.
    """
    usable = [value for value in past if 0 < value < math.inf]
    if len(usable) < _FEWEST_RUNS or ratio is None or not 0 < ratio < math.inf:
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


@dataclass(frozen=True)
class Why:
    """In `summary` and in a cause's `title` and `detail`, names stand between backticks."""

    summary: str
    causes: list[CauseEntry]
    traces: list[str]


def why(explanation: Explanation) -> Why:
    return Why(explanation.summary, list(map(_cause, explanation.causes)), explanation.traces)


def _cause(cause: Cause) -> CauseEntry:
    place, old, new = cause.location, cause.base_calls, cause.head_calls
    return CauseEntry(
        name=cause.name,
        title=title(cause.name, cause.kind),
        share=f"{cause.share:.0%}",
        time=" → ".join(map(wording.duration, (cause.base_seconds, cause.head_seconds))),
        calls="" if old is None or new is None else call_counts(old, new),
        detail=cause.detail,
        location=place_phrase(place) + (" (changed)" if place.changed else "") if place else "",
    )


METRIC_VERDICTS = {"slower": "worse", "faster": "better"}


@dataclass(frozen=True)
class MeasureEntry:
    """The time of a case, or one of its metrics. What does not apply is an empty string."""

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
    first_call: str
    reason: str
    trend: str = ""
    url: str = ""
    """Of its chart. Only slowdowns have these two."""
    memory: str = ""
    also: str = ""
    """The changes of footprint that go the same way as the time."""
    why: Why | None = None


@dataclass(frozen=True)
class OutputEntry:
    """A case that returns other values than on base."""

    name: str
    place: str
    message: str
    change: str
    """Of its time, where that changed."""


@dataclass(frozen=True)
class ErrorEntry:
    """Every row that failed with the same kind and message."""

    kind: str
    message: str
    details: str
    place: str
    names: list[str]
    """Of the cases. Empty for an unavailable backend, where they are not to blame."""
    cases: int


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


def measure_entry(one: SourcedRow, finding: MeasureVerdict, labels: Labels) -> MeasureEntry:
    verdict: str = finding.verdict
    if isinstance(finding, MetricVerdict):
        direction = f", {'higher' if finding.higher_is_better else 'lower'} is better"
        metric = finding.name + ("" if finding.footprint else direction)
        unit, verdict, first_call = finding.unit, METRIC_VERDICTS.get(verdict, verdict), None
    else:
        metric, unit, first_call = "", "s", one.first_call_seconds
    return MeasureEntry(
        name=labels.name(one.row),
        place=labels.place(one),
        metric=metric,
        judged=finding.verdict,
        verdict=verdict,
        base=wording.quantity(finding.base_value, unit),
        head=wording.quantity(finding.value, unit),
        change=wording.change(finding.ratio),
        interval=wording.change_range(finding.interval),
        compared_with=_compared_with(one.row, finding),
        first_call=wording.duration(first_call),
        reason=finding.reason or "",
        memory=_peak_memory(one.row) if finding is one.row else "",
        also=_changes_of_footprint(one.row) if finding is one.row else "",
    )


def slowdown_entry(
    one: SourcedRow, finding: MeasureVerdict, labels: Labels, dashboard_url: str | None
) -> MeasureEntry:
    row = one.row
    return replace(
        measure_entry(one, finding, labels),
        trend=trend(row.baseline.recent, row.ratio) if row.baseline and finding is row else "",
        url=chart_url(dashboard_url, *row.key, one.runner) if dashboard_url else "",
        why=why(row.explanation) if row.explanation and finding is row else None,
    )


def output_entries(rows: Iterable[SourcedRow], labels: Labels) -> list[OutputEntry]:
    """Those that also became faster first, since that is how less work shows."""
    return [
        OutputEntry(
            name=labels.name(one.row),
            place=labels.place(one),
            message=one.row.output_change.message,
            change=f"{wording.change(one.row.ratio)} {one.row.verdict}"
            if one.row.verdict in METRIC_VERDICTS
            else "",
        )
        for one in sorted(rows, key=lambda one: one.row.cost)
        if one.row.output_change
    ]


def group_errors(rows: Iterable[SourcedRow]) -> list[tuple[Failure, list[SourcedRow]]]:
    groups: dict[tuple[str, str], tuple[Failure, list[SourcedRow]]] = {}
    for one in rows:
        if error := one.row.error:
            groups.setdefault((error.kind, error.message), (error, []))[1].append(one)
    return list(groups.values())


def error_entry(error: Failure, rows: Sequence[SourcedRow], labels: Labels) -> ErrorEntry:
    names = list(dict.fromkeys(labels.name(one.row) for one in rows if not one.row.unavailable))
    return ErrorEntry(
        kind=error.kind,
        message=error.message,
        details=error.details.strip("\n"),
        place=name_some(map(labels.place, rows), shown=6),
        names=names,
        cases=len(names),
    )


def _peak_memory(row: Row) -> str:
    peaks = (one for one in row.metrics if one.footprint == "memory")
    steady = (one for one in peaks if one.verdict not in METRIC_VERDICTS)
    return next((f"{one.name} {wording.quantity(one.value, one.unit)}" for one in steady), "")


def _changes_of_footprint(row: Row) -> str:
    return "; ".join(
        f"{one.name} {wording.quantity(one.base_value, one.unit)} → "
        f"{wording.quantity(one.value, one.unit)}"
        for one in row.metrics
        if one.footprint and one.verdict == row.verdict and one.verdict in METRIC_VERDICTS
    )


def _compared_with(row: Row, finding: MeasureVerdict) -> str:
    if isinstance(finding, MetricVerdict) and finding.footprint:
        return ""  # It has fewer readings than the time.
    stored = row.baseline
    runs = wording.counted(stored.runs, "stored run") if stored else ""
    if row.method == "stored" and stored:
        newest = f" up to {wording.short_commit(stored.commit)}" if stored.commit else ""
        return f"against {runs}{newest}"
    if row.method == "stored":
        return "against a saved run" if finding.ratio is not None and row.timed else ""
    parts = [wording.counted(row.pairs, "pair")] if row.method == "paired" and row.pairs else []
    if stored and finding is row and (time := wording.duration(stored.seconds)):
        parts.append(f"{time} in {runs}")
    return "; ".join(parts)


_LONGEST_COMMAND = 4000


def reproduce_commands(rows: Iterable[SourcedRow]) -> list[str]:
    """One for each backend. A command that could not be shown exactly is left out."""
    cases: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
    for one in rows:
        if one.source.command and one.row.case.framework != "imported":
            cases[(*one.source.command, "--backend", one.row.backend)][one.row.case.id] = None
    commands = (
        shlex.join([*start, *(word for case_id in ids for word in ("-k", case_id))])
        for start, ids in cases.items()
    )
    return [one for one in commands if len(one) <= _LONGEST_COMMAND and is_printable(one)]
