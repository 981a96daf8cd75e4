"""Marking the lines of the diff that made a case slower or broke it, and those of its benchmark."""

from collections.abc import Iterable
from dataclasses import dataclass

from ci_bench.explain.error_lines import error_line
from ci_bench.github.job import Level, announce, in_actions
from ci_bench.model.comparison import Explanation, Location
from ci_bench.report import wording
from ci_bench.report.cases import CaseEntry
from ci_bench.report.entries import Labels, named_location
from ci_bench.report.merge import SourcedRow
from ci_bench.report.view import Report
from ci_bench.report.wording import one_line, shortened
from ci_bench.worker.kinds.command.name import is_command

# GitHub shows ten of each kind for a step, and the Action's verdict may need one.
_MOST = 9
_LONGEST = 500
# The marks get room in this order.
_CAUSE, _BENCHMARK, _LESSER_CAUSE = range(3)


@dataclass(frozen=True)
class _Mark:
    rank: int
    file: str
    line: int | None
    case: str
    news: str


def annotate(report: Report) -> None:
    """One for each line, on its worst case, since cases share lines."""
    if not in_actions():
        return
    labels = Labels(report.rows, runners=2)  # Several jobs mark the same change.
    rows = {(one.runner, *one.row.key): one for one in report.rows}

    def marks(one: SourcedRow, news: str, *causes: tuple[int, Location | None, str]) -> list[_Mark]:
        case, name = one.row.case, f"{labels.name(one.row)} on {labels.place(one)}"
        in_diff = [
            _Mark(rank, place.file, place.line, name, f"{news}{remark}")
            for rank, place, remark in causes
            if place and place.changed
        ]
        return [*in_diff, _Mark(_BENCHMARK, case.file, case.line, name, news)]

    errors, warnings = [], []
    for key, case in report.cases["regressions"].items():
        explanation = rows[key].row.explanation
        warnings += marks(rows[key], _slowdown(case), *_causes(explanation) if explanation else ())
    for one in report.rows:
        if one.row.newly_broken and (error := one.row.error):
            errors += marks(
                one, f"{error.kind}: {error.message}", (_CAUSE, error_line(one.row), "")
            )
        if change := one.row.output_change:
            warnings += marks(one, f"changed output: {change.message}")
    _announce("error", errors)
    _announce("warning", warnings)


def _slowdown(case: CaseEntry) -> str:
    worse = (one for one in (case.lead, *case.news) if one.judged == "slower")
    return "; ".join(
        f"{one.measure_name} {one.change} {one.verdict} ({one.base} → {one.head})".lstrip()
        for one in worse
    )


def _causes(explanation: Explanation) -> list[tuple[int, Location | None, str]]:
    # An annotation is plain text.
    summary = (_CAUSE, named_location(explanation), f". {explanation.summary.replace('`', '')}")
    lesser = (
        (_LESSER_CAUSE, one.location, f". Here {one.name} is {one.share:.0%} of the added time.")
        for one in explanation.causes
    )
    return [summary, *lesser]


def _announce(level: Level, marks: Iterable[_Mark]) -> None:
    by_line: dict[tuple[str, int | None], dict[str, str]] = {}
    for mark in sorted(marks, key=lambda mark: mark.rank):
        by_line.setdefault((mark.file, mark.line), {}).setdefault(mark.case, mark.news)
    for (file, line), cases in list(by_line.items())[:_MOST]:
        (case, news), *others = cases.items()
        text = shortened(one_line(f"{case}: {news}"), _LONGEST)
        if others:
            text = f"{text.rstrip('.')}; and {wording.counted(len(others), 'other')} here"
        announce(level, text, "" if is_command(file) else one_line(file), line)
