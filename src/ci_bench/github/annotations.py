"""Marking the line of each benchmark that got slower or broke."""

from ci_bench.github.job import Level, announce, in_actions
from ci_bench.report import wording
from ci_bench.report.entries import Labels, measure_entry
from ci_bench.report.merge import SourcedRow
from ci_bench.report.view import Report
from ci_bench.report.wording import one_line, shortened

# GitHub shows ten of each kind for a step, and the Action's verdict may need one.
_MOST = 9
_LONGEST = 500


def annotate(report: Report) -> None:
    """One for each benchmark, on its worst case, since its cases share a line."""
    if not in_actions():
        return
    labels = Labels(report.rows, runners=2)  # Several jobs mark the same change.
    broken = [
        (one, f"{labels.name(one.row)} on {labels.place(one)}: {error.kind}: {error.message}")
        for one in report.rows
        if one.row.newly_broken and (error := one.row.error)
    ]
    slower = [
        (one, finding)
        for one in report.rows
        if one.row.regressed
        for finding in one.row.deciding
        if finding.verdict == "slower"
    ]
    slower.sort(key=lambda measure: -measure[1].cost)
    entries = [(one, measure_entry(one, finding, labels)) for one, finding in slower]
    sentences = [
        (one, f"{e.name} on {e.place}: {e.change} {e.verdict} {e.metric} ({e.base} → {e.head})")
        for one, e in entries
    ]
    changed = [
        (one, f"{labels.name(one.row)} on {labels.place(one)}: changed output: {change.message}")
        for one in report.rows
        if (change := one.row.output_change)
    ]
    _mark("error", broken)
    _mark("warning", sentences + changed)


def _mark(level: Level, sentences: list[tuple[SourcedRow, str]]) -> None:
    by_line: dict[tuple[str, int | None], list[str]] = {}
    for one, sentence in sentences:
        by_line.setdefault((one.row.case.file, one.row.case.line), []).append(sentence)
    for (file, line), (first, *others) in list(by_line.items())[:_MOST]:
        rest = f"; and {wording.counted(len(others), 'other')} here" if others else ""
        announce(level, shortened(one_line(first), _LONGEST) + rest, one_line(file), line)
