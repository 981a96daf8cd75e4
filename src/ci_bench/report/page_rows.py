"""The rows of the report page's tables, with the words by which its filter finds each."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ci_bench.judge.acceptance import AcceptedRow
from ci_bench.judge.sequential import UNTOUCHED
from ci_bench.model.comparison import Row, RowVerdict
from ci_bench.report import wording
from ci_bench.report.entries import Labels, MeasureEntry, measure_entry, why
from ci_bench.report.merge import SourcedRow
from ci_bench.report.source_links import SourceLinks
from ci_bench.report.sweep import SweepRow, SweepTable
from ci_bench.report.view import Report

_TONES = {"slower": "bad", "faster": "good", "fixed": "good", "unclear": "warning"}
_ORDER = [
    *("regressed", "slower", "faster", "fixed", "unclear", "removed", "new"),
    *("measured", "same", "untouched", "skipped", "error"),
]


@dataclass(frozen=True)
class VerdictRow:
    """One measure of a case."""

    entry: MeasureEntry
    case: int
    """The rows of one case, backend and runner share this number."""
    measure: str
    """Empty for a case that has nothing but its wall time."""
    verdict: str
    tone: str
    remark: str
    """Why a slowdown fails nothing, where that is so."""
    evidence: list[str]
    words: str
    url: str
    """The address of its benchmark."""


def verdict_rows(report: Report) -> list[VerdictRow]:
    """List the measures. Those of a case stand together, and the gravest case comes first."""
    if not report.compared:
        return []
    labels = Labels(report.rows, len({one.runner for one in report.rows}) + len(report.absences))
    cases = [one for one in report.rows if not one.row.error and one.row.verdicts]
    cases.sort(key=lambda one: min(_gravity(one.row, result) for result in one.row.verdicts))
    return [
        row
        for number, one in enumerate(cases)
        for row in _rows_of(one, number, labels, report.links)
    ]


def _gravity(row: Row, result: RowVerdict) -> tuple[int, float]:
    """Give a key that puts the worst regression first, and the best among the improvements."""
    if result.verdict == "slower":
        fails = row.regressed and not result.advisory
        return _ORDER.index("regressed" if fails else "slower"), -result.cost
    if _is_untouched(row, result):
        return _ORDER.index("untouched"), 0
    if _is_steady_footprint(row, result):
        return len(_ORDER), 0
    return _ORDER.index(result.verdict), result.cost if result.verdict == "faster" else 0


def _is_untouched(row: Row, result: RowVerdict) -> bool:
    return row.reached is False and result.verdict == "same"


def _is_steady_footprint(row: Row, result: RowVerdict) -> bool:
    """Tell whether a footprint has no news. Each case has several, which would bury the rest."""
    if not result.measure.is_footprint:
        return False
    has_same_reason = result.verdict == row.verdict and result.reason == row.reason
    return result.verdict in ("same", "new") or (result.verdict == "unclear" and has_same_reason)


def _rows_of(
    sourced: SourcedRow, number: int, labels: Labels, links: SourceLinks
) -> Iterator[VerdictRow]:
    row = sourced.row
    shown = [one for one in row.verdicts if not _is_steady_footprint(row, one)] or row.verdicts
    asides = [
        f"{one.measure.name} " + wording.quantity(one.value, one.measure.unit).replace(" ", "\xa0")
        for one in row.verdicts
        if one not in shown and one.value is not None
    ]
    entries = [measure_entry(sourced, result, labels) for result in shown]
    explained = next((one for one in shown if one.verdict == "slower"), shown[0])
    for result, entry in zip(shown, entries, strict=True):
        is_first, is_untouched = result is shown[0], _is_untouched(row, result)
        # What holds for the whole case is said once, and what the verdict says is not repeated.
        is_news = is_first or entry.reason != entries[0].reason
        evidence = [
            entry.reason if is_news and entry.reason != UNTOUCHED else "",
            *([entry.compared_with, *asides] if is_first else []),
        ]
        if row.explanation and result is explained:
            entry = replace(entry, why=why(sourced, links))
        verdict = "not touched" if is_untouched else entry.verdict
        remark = _remark(row, result)
        is_named = entry.metric or len(shown) > 1
        # Lower is better goes without saying.
        name = entry.metric if result.measure.higher_is_better else result.measure.name
        yield VerdictRow(
            entry=entry,
            case=number,
            measure=name if is_named else "",
            verdict=verdict,
            tone=_TONES.get(result.verdict, ""),
            remark=remark,
            url=links.benchmark(sourced),
            evidence=list(filter(None, evidence)),
            words=_words(
                [entry.name, entry.place, result.measure.name, entry.verdict, verdict, remark],
                _case_words(sourced),
            ),
        )


def _remark(row: Row, result: RowVerdict) -> str:
    if result.verdict != "slower":
        return ""
    if result.advisory:
        return "advisory"
    return "accepted" if isinstance(row, AcceptedRow) else ""


def sweep_words(table: SweepTable, line: SweepRow) -> str:
    """Give the words of a sweep's row. An average has only those that all of its cases have."""
    of_cases = [
        {
            word
            for result in case.results.values()
            for word in (*_case_words(result.sourced), *_verdict_words(result.sourced.row))
        }
        for case in line.cases
    ]
    measure = "wall time" if table.of_averages else table.title
    return _words([line.label, measure], sorted(set.intersection(*of_cases)))


def _verdict_words(row: Row) -> list[str]:
    return [row.verdict, "not touched" if _is_untouched(row, row) else ""]


def _case_words(sourced: SourcedRow) -> list[str]:
    """List what a case is known by, with the parameters that a table leaves out as constant."""
    case = sourced.row.case
    params = (
        f"{name}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for name, value in case.params.items()
    )
    return [*params, *case.tags, sourced.row.backend, sourced.runner]


def _words(*groups: Iterable[str]) -> str:
    words = dict.fromkeys(word for group in groups for word in group)
    return wording.one_line(" ".join(words)).lower()
