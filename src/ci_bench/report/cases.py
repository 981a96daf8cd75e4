"""One entry for each case, which holds all of its measures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ci_bench.judge.acceptance import AcceptedRow
from ci_bench.judge.outcome import unjudged_in
from ci_bench.model.comparison import Explanation, Row, RowVerdict
from ci_bench.report import wording
from ci_bench.report.advice import advice
from ci_bench.report.clocks import what_grew
from ci_bench.report.entries import (
    Labels,
    MeasureEntry,
    RowKey,
    measure_entry,
    named_location,
    slowdown_entry,
    unjudged_entry,
    why,
)
from ci_bench.report.merge import SourcedRow
from ci_bench.report.source_links import SourceLinks

Topic = Literal["regressions", "accepted", "unjudged", "improvements", "others"]
"""The part of a report that a case stands in."""
TOPICS: tuple[Topic, ...] = ("regressions", "accepted", "unjudged", "improvements", "others")

_CHANGES = ("slower", "faster")
_BY_INTEREST = {"slower": -1, "fixed": 0, "unclear": 1, "removed": 2, "new": 3, "skipped": 5}
_ORDINARY = 4


@dataclass(frozen=True)
class CaseEntry:
    lead: MeasureEntry
    """The measure for which it stands where it does. It has the case's name and explanation."""
    news: list[MeasureEntry]
    """The other measures that changed or lack a verdict."""
    steady: list[str]
    """A phrase for each of the rest."""
    figure: str
    """The change of time in the benchmark's own terms, such as GB/s."""
    advice: str
    url: str
    """The address of its benchmark."""
    benchmark: str
    file: str
    cause: object
    """Equal for cases with the same cause, and None where no profile was taken."""


Cases = dict[Topic, dict[RowKey, CaseEntry]]


def is_unjudged(row: Row) -> bool:
    """Tell whether a case counts as not judged. A regression has its verdict, whatever it lacks."""
    return not row.regressed and bool(unjudged_in(row))


def by_interest(verdict: str) -> int:
    """Order the results that have no section of their own: the fixed and the unclear first."""
    return _BY_INTEREST.get(verdict, _ORDINARY)


def case_entries(
    rows: Iterable[SourcedRow],
    labels: Labels,
    links: SourceLinks,
    dashboard_url: str | None,
    *,
    compared: bool,
) -> Cases:
    """Give each topic its cases, with the gravest news first."""
    found: dict[Topic, list[tuple[float, CaseEntry]]] = {topic: [] for topic in TOPICS}
    for sourced in rows:
        for topic in _topics(sourced.row, compared=compared):
            result = _leading(sourced.row, topic)
            if topic in ("regressions", "accepted"):
                lead = slowdown_entry(sourced, result, labels, links, dashboard_url)
                lead = replace(lead, why=why(sourced, links))
            elif topic == "unjudged":
                lead = unjudged_entry(sourced, result, labels)
            else:
                lead = measure_entry(sourced, result, labels)
            ranks = {"improvements": result.cost, "others": by_interest(result.verdict)}
            entry = _case_entry(sourced, result, lead, labels, links, compared=compared)
            found[topic].append((ranks.get(topic, -result.cost), entry))
    return {
        topic: {entry.lead.row: entry for _, entry in sorted(ranked, key=lambda one: one[0])}
        for topic, ranked in found.items()
    }


def _topics(row: Row, *, compared: bool) -> list[Topic]:
    """A case stands in one place, but an accepted slowdown must not hide what was not judged."""
    unjudged: list[Topic] = ["unjudged"] if compared and is_unjudged(row) else []
    if row.regressed:
        return ["regressions"]
    if row.error:
        return unjudged
    if isinstance(row, AcceptedRow):
        return ["accepted", *unjudged]
    is_faster = any(result.verdict == "faster" for result in row.deciding)
    return unjudged or ["improvements" if is_faster else "others"]


def _leading(row: Row, topic: Topic) -> RowVerdict:
    """Choose the wall time if it has the topic's news, or else the measure that has most."""
    if topic == "others":
        return next(iter(row.verdicts), row)
    if topic == "unjudged":
        results = unjudged_in(row)
    else:
        verdict = "faster" if topic == "improvements" else "slower"
        results = [result for result in row.deciding if result.verdict == verdict]
    if results[0] is row:
        return row
    return (min if topic == "improvements" else max)(results, key=lambda result: result.cost)


def _case_entry(
    sourced: SourcedRow,
    leading: RowVerdict,
    lead: MeasureEntry,
    labels: Labels,
    links: SourceLinks,
    *,
    compared: bool,
) -> CaseEntry:
    row = sourced.row
    lacking = unjudged_in(row) if compared else []
    news, steady = [], []
    for result in () if row.error else row.verdicts:
        if result is leading:
            continue
        reason = "" if result.reason == leading.reason else result.reason or ""
        if result.verdict in _CHANGES or any(result is one for one in lacking):
            entry = measure_entry(sourced, result, labels)
            news.append(replace(entry, metric=result.measure.name, reason=reason))
        elif result.measure.kind != "import":  # It is the file's, and no news about the case.
            steady.append(_in_brief(result, leading, reason))
    has_first_call = any(one.measure.kind == "first-call" for one in row.metrics)
    if not has_first_call and (seconds := wording.duration(sourced.first_call_seconds)):
        steady.append(f"first call {seconds}")
    if (growth := what_grew(row)) and growth not in lead.reason:
        lead = replace(lead, reason="; ".join(filter(None, (lead.reason, growth))))
    pieces = (advice(sourced, result) for result in lacking)
    return CaseEntry(
        lead=lead,
        news=news,
        steady=list(filter(None, steady)),
        figure=_change_of_figure(sourced),
        advice=next(filter(None, pieces), ""),
        url=links.benchmark(sourced),
        benchmark=row.case.benchmark,
        file=row.case.file,
        cause=_cause_of(row.explanation) if row.explanation else None,
    )


def _in_brief(result: RowVerdict, leading: RowVerdict, reason: str) -> str:
    measure = result.measure
    value = wording.quantity(result.value, measure.unit)
    if not value:
        return f"no {measure.name}: {reason}" if reason else ""
    remarks: list[str] = []
    if result.verdict != "same" and result.verdict != leading.verdict:
        remarks.append("not judged" if result.verdict == "skipped" else result.verdict)
    if not measure.is_footprint or result.verdict == "unclear":
        value = " → ".join(filter(None, (wording.quantity(result.base_value, measure.unit), value)))
        remarks.insert(0, wording.change(result.ratio))
    remark = ", ".join(filter(None, remarks))
    return f"{measure.name} {value}" + (f" ({remark})" if remark else "")


def _change_of_figure(sourced: SourcedRow) -> str:
    row, head, base = sourced.row, sourced.measurement, sourced.source.base
    if row.verdict not in _CHANGES or head is None or head.figure is None:
        return ""
    before = [one.figure for one in base.measurements if one.key == row.key] if base else []
    shown = (wording.quantity(one, row.case.figure_unit or "") for one in (*before, head.figure))
    return f"result {' → '.join(filter(None, shown))}"


def _cause_of(explanation: Explanation) -> object:
    """Operators trade places from one size to the next, so a diagnosis counts for more."""
    place = named_location(explanation)
    if explanation.diagnosis:
        return explanation.diagnosis, place and place.file
    if place and place.changed:
        return place.file, place.line
    return tuple(cause.name for cause in explanation.causes[:1])


def sharing_a_cause(cases: Sequence[CaseEntry]) -> list[list[CaseEntry]]:
    """Group the cases of each benchmark by cause, and keep their order.

    Only the worst few are profiled. The others join the first group of their benchmark that
    is led by the same measure, and that has a case on their backend if there is such a group.
    """
    groups: dict[tuple[str, str, str], dict[object, list[CaseEntry]]] = {}
    for case in sorted(cases, key=lambda case: case.cause is None):
        by_cause = groups.setdefault((case.file, case.benchmark, case.lead.metric), {})
        cause = case.cause
        if cause is None and len(by_cause) > 1:
            places = {key: {one.lead.place for one in group} for key, group in by_cause.items()}
            cause = max(places, key=lambda key: case.lead.place in places[key])
        elif cause is None:
            cause = next(iter(by_cause), None)
        by_cause.setdefault(cause, []).append(case)
    position = {id(case): number for number, case in enumerate(cases)}
    ordered = (
        sorted(group, key=lambda case: position[id(case)])
        for by_cause in groups.values()
        for group in by_cause.values()
    )
    return sorted(ordered, key=lambda group: position[id(group[0])])
