"""A sweep: tables that set the cases of lone runs side by side, across backends and runners."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Literal

from ci_bench.model.measures import DEVICE_TIME, FIRST_CALL, IMPORT, WALL_TIME, Measure
from ci_bench.model.record import name_some
from ci_bench.report import wording
from ci_bench.report.document import (
    Block,
    Code,
    Column,
    Either,
    Fold,
    Inline,
    List,
    Paragraph,
    Quantity,
    Section,
    Style,
    Styled,
    Table,
    Text,
    item,
    row_count,
    sliced,
)
from ci_bench.report.entries import Labels
from ci_bench.report.lineup import (
    COMPILED,
    THROUGHPUTS,
    Figures,
    LinedCase,
    Lineup,
    Place,
    SpeedUp,
    Times,
    line_up,
    params_text,
    work_out,
)
from ci_bench.report.merge import SourcedRow
from ci_bench.report.view import Report

_SHORT_LIST = 12
"""A list of this many cases of one backend reads as well as a table."""
_UNMEASURED = {"skipped": "skipped", "unclear": "not run"}
_NOT_MEASURED = "Not measured"
_CELL_STYLES = {"best": Style.STRONG, "error": Style.BAD, "absent": Style.FAINT}
_LONGEST_NAME = 120
_LONGEST_NOTE = 500
_ROWS_IN_THE_OPEN = 30
_SHARE_OF_PEAK = Measure("share of peak memory bandwidth", "%", higher_is_better=True)
_SHARE_NOTE = "The share of the peak goes by device time, or by wall time where a case has none."
_SPEED_UP_NOTE = "A over B says how many times faster or slower A is than B."


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None
    kind: Literal["plain", "best", "error", "absent"] = "absent"
    is_blank: bool = False
    """It has neither a number nor a reason to lack one."""


_BLANK = Cell("-", is_blank=True)


@dataclass(frozen=True)
class Heading:
    lines: tuple[str, ...]
    kind: Literal["place", "speed-up", "count"]

    @property
    def text(self) -> str:
        return " ".join(self.lines)


@dataclass(frozen=True)
class SweepRow:
    operation: str
    cells: list[Cell]
    params: dict[str, str]
    cases: list[LinedCase]
    """Its one case, or those of an average."""

    @property
    def detail(self) -> str:
        return params_text(self.params)

    @property
    def label(self) -> str:
        return f"{self.operation} {self.detail}".rstrip()


@dataclass(frozen=True)
class SweepTable:
    title: str
    unit: str
    headings: list[Heading]
    """Places come first."""
    lines: list[SweepRow]
    notes: list[str] = field(default_factory=list)
    of_averages: bool = False

    @property
    def subject(self) -> str:
        return "Operation" if self.of_averages else "Case"


@dataclass(frozen=True)
class Sweep:
    """Its text is not escaped. A table with nothing to say has no lines."""

    averages: SweepTable
    times: SweepTable
    metrics: list[SweepTable]
    """The other measures, throughput, its share of the peak, and compiled backends' first calls."""
    unmeasured: list[str]
    """Why cases without an error have no time: a sentence for each reason."""

    @property
    def tables(self) -> list[SweepTable]:
        """The tables that have lines. The one that says most in the least room comes first."""
        return [table for table in (self.averages, self.times, *self.metrics) if table.lines]


def sweep_of(report: Report) -> Sweep | None:
    """Make the tables, unless something was compared, or they would add nothing to a list."""
    if report.compared:
        return None
    lineup = line_up(report.rows)
    return tabulate(report, lineup) if _gains_from_tables(lineup) else None


def tabulate(report: Report, lineup: Lineup) -> Sweep:
    runners = len({one.runner for one in report.rows})
    tables = _Tables(lineup, work_out(lineup, by_dtype=True), names_runners=runners > 1)
    return Sweep(
        averages=tables.averages(),
        times=tables.times(),
        metrics=[*tables.metrics(), tables.shares_of_peak(), tables.first_calls()],
        unmeasured=_unmeasured(report.rows, Labels(report.rows, runners)),
    )


def terminal_sections(sweep: Sweep) -> list[Block]:
    """Put the table that says most last, where the screen stops scrolling."""
    notes = dict.fromkeys(note for table in sweep.tables for note in table.notes)
    return [
        *(Section(Text(table.title), [_as_block(table)]) for table in reversed(sweep.tables)),
        Section("", [Paragraph(Text(note), Style.SMALL) for note in notes]),
        Section(_NOT_MEASURED, [_unmeasured_list(sweep.unmeasured)]),
    ]


@dataclass(frozen=True)
class CommentSection:
    """A section of a sweep in the comment, which can be cut down to its first rows."""

    title: str
    body: Table | List
    notes: list[str]
    folded: bool

    @property
    def rows(self) -> int:
        return row_count(self.body)

    def cut_to(self, rows: int) -> Block:
        title = Text(self.title, _LONGEST_NAME)
        notes = Paragraph(Text(" ".join(self.notes), _LONGEST_NOTE), Style.SMALL)
        blocks: list[Block] = [sliced(self.body, slice(rows)), notes] if rows else []
        return Fold((title, f" ({self.rows:,})"), blocks) if self.folded else Section(title, blocks)


def comment_sections(sweep: Sweep) -> list[CommentSection]:
    """List the sections in the order in which they get room. Each note stands once."""
    sections: list[CommentSection] = []
    rows = 0
    noted: set[str] = set()
    for table in sweep.tables:
        rows += len(table.lines)
        notes = [note for note in table.notes if note not in noted]
        noted.update(notes)
        folded = rows > _ROWS_IN_THE_OPEN and bool(sections)
        sections.append(CommentSection(table.title, _as_block(table), notes, folded))
    if sweep.unmeasured:
        listed = _unmeasured_list(sweep.unmeasured)
        sections.append(CommentSection(_NOT_MEASURED, listed, [], rows > _ROWS_IN_THE_OPEN))
    return sections


def _as_block(table: SweepTable) -> Table:
    columns = [
        Column(
            [Text(line, _LONGEST_NAME) for line in heading.lines],
            "right",
            group=0 if heading.kind == "place" else 1,
        )
        for heading in table.headings
    ]
    rows = [[Code(row.label, _LONGEST_NAME), *map(_as_inline, row.cells)] for row in table.lines]
    return Table([Column([table.subject], "left"), *columns], rows)


def _as_inline(cell: Cell) -> Inline:
    text = cell.text if cell.is_blank else Quantity(cell.text, _LONGEST_NAME)
    sign: Inline = Either("", "❌\u00a0") if cell.kind == "error" else ""
    return Styled((sign, text), _CELL_STYLES.get(cell.kind, Style.PLAIN))


def _unmeasured_list(sentences: list[str]) -> List:
    return List([item(Text(sentence, _LONGEST_NOTE)) for sentence in sentences], "bulleted")


def _gains_from_tables(lineup: Lineup) -> bool:
    results = [result for case in lineup.cases for result in case.results.values()]
    if not any(result.sourced.row.value for result in results):
        return False
    side_by_side = any(
        sum(result.sourced.row.verdict != "skipped" for result in case.results.values()) > 1
        for case in lineup.cases
    )
    has_throughput = any(len(one.metrics) > len(one.sourced.row.metrics) for one in results)
    has_averages = len({case.operation for case in lineup.cases}) < len(lineup.cases)
    return side_by_side or has_throughput or (has_averages and len(lineup.cases) > _SHORT_LIST)


class _Tables:
    def __init__(self, lineup: Lineup, figures: Figures, *, names_runners: bool) -> None:
        self._lineup = lineup
        self._figures = figures
        self._names_runners = names_runners
        self._constants = (
            [f"Every case has {params_text(lineup.constants)}."] if lineup.constants else []
        )
        self._time_headings = [
            *map(self._place_heading, lineup.places),
            *map(self._speed_up_heading, figures.speed_ups),
        ]
        speed_up_notes = [_SPEED_UP_NOTE] if figures.speed_ups else []
        self._time_notes = self._constants + speed_up_notes + lineup.notes

    def times(self) -> SweepTable:
        lines = [
            SweepRow(case.operation, self._time_cells(times, [case]), case.params, [case])
            for case, times in zip(self._lineup.cases, self._figures.cases, strict=True)
        ]
        told = [line for line in lines if not all(cell.is_blank for cell in line.cells)]
        return SweepTable("Time for one call", "s", self._time_headings, told, self._time_notes)

    def averages(self) -> SweepTable:
        averages = self._figures.averages
        lines = []
        if any(len(average.out_of) > 1 and average.cases for average in averages):
            for one in averages:
                total = len(one.out_of)
                text = f"{one.cases:,}" + (f" of {total:,}" if one.cases < total else "")
                cells = [*self._time_cells(one, one.out_of), Cell(text, one.cases, "plain")]
                lines.append(SweepRow(one.operation, cells, one.params, one.out_of))
        notes = list(self._time_notes)
        if any(average.cases < len(average.out_of) for average in averages):
            notes.append("A case that one backend did not time is in no backend's average.")
        headings = [*self._time_headings, Heading(("cases",), "count")]
        subject = "operation and dtype" if any(one.params for one in averages) else "operation"
        return SweepTable(
            f"Average for each {subject}", "s", headings, lines, notes, of_averages=True
        )

    def metrics(self) -> Iterator[SweepTable]:
        found: dict[Measure, dict[int, dict[Place, float | None]]] = defaultdict(dict)
        for number, case in enumerate(self._lineup.cases):
            for place, result in case.results.items():
                for metric in (one for one in result.metrics if one.verdict != "removed"):
                    found[metric.measure].setdefault(number, {})[place] = metric.value
        found.pop(FIRST_CALL, None)  # It has a table of its own, for compiled backends only.
        found.pop(IMPORT, None)  # It is a file's, and these tables compare cases.
        order = attrgetter("name", "unit", "higher_is_better")
        for measure in sorted(found, key=lambda one: (one in THROUGHPUTS, order(one))):
            title = (
                f"{measure.name} ({'higher' if measure.higher_is_better else 'lower'} is better)"
            )
            if measure in THROUGHPUTS:
                title = measure.name.capitalize()
            elif measure == DEVICE_TIME:
                title = "Device time for one call"
            yield self._table(title, measure, found[measure])

    def shares_of_peak(self) -> SweepTable:
        values = {
            number: {place: _share_of_peak(one.sourced) for place, one in case.results.items()}
            for number, case in enumerate(self._lineup.cases)
        }
        table = self._table(_SHARE_OF_PEAK.name.capitalize(), _SHARE_OF_PEAK, values)
        return replace(table, notes=[_SHARE_NOTE])

    def first_calls(self) -> SweepTable:
        values = {
            number: {
                place: result.sourced.first_call_seconds
                for place, result in case.results.items()
                if place.backend.endswith(COMPILED) and not result.sourced.row.error
            }
            for number, case in enumerate(self._lineup.cases)
        }
        return self._table("First call, with compiling", FIRST_CALL, values)

    def _table(
        self, title: str, measure: Measure, values: Mapping[int, Mapping[Place, float | None]]
    ) -> SweepTable:
        """Tabulate the cases and places that have a value. `values` is by the case's number."""
        known = {
            number: {
                place: value
                for place, value in by_place.items()
                if value is not None and math.isfinite(value)
            }
            for number, by_place in values.items()
        }
        places = [one for one in self._lineup.places if any(one in row for row in known.values())]
        lines = [
            SweepRow(case.operation, _cells(places, row, [case], measure), case.params, [case])
            for case, row in ((self._lineup.cases[number], row) for number, row in known.items())
            if row
        ]
        return SweepTable(title, measure.unit, list(map(self._place_heading, places)), lines)

    def _time_cells(self, times: Times, cases: list[LinedCase]) -> list[Cell]:
        gains = map(times.speed_ups.get, self._figures.speed_ups)
        return [
            *_cells(self._lineup.places, times.seconds, cases, WALL_TIME),
            *(Cell(wording.speed_up(gain), gain, "plain") if gain else _BLANK for gain in gains),
        ]

    def _place_heading(self, place: Place) -> Heading:
        return Heading((place.backend, *self._runner(place)), "place")

    def _speed_up_heading(self, pair: SpeedUp) -> Heading:
        own = self._runner(pair.of) if pair.of.runner != pair.over.runner else ()
        over = f"over {pair.over.backend}"
        return Heading((pair.of.backend, *own, over, *self._runner(pair.over)), "speed-up")

    def _runner(self, place: Place) -> tuple[str, ...]:
        return (f"({place.runner})",) if self._names_runners else ()


def _share_of_peak(sourced: SourcedRow) -> float | None:
    """Return the percentage of its device's peak bandwidth that a case reaches."""
    measured, on_device = sourced.measurement, sourced.row.device_time
    if measured is None or measured.did_no_work:
        return None
    peak = sourced.source.head.peak_bandwidths.get(measured.target)
    seconds = (on_device.value if on_device else None) or sourced.row.value
    if not (peak and seconds and measured.bytes_moved):
        return None
    return 100 * measured.bytes_moved / seconds / peak


def _cells(
    places: list[Place],
    values: Mapping[Place, float],
    cases: list[LinedCase],
    measure: Measure,
) -> list[Cell]:
    contested = len(set(values.values())) > 1
    best = (max if measure.higher_is_better else min)(values.values()) if contested else None
    return [
        Cell(
            wording.quantity(values[place], measure.unit),
            values[place],
            "best" if values[place] == best else "plain",
        )
        if place in values
        else _gap(place, cases)
        for place in places
    ]


def _gap(place: Place, cases: list[LinedCase]) -> Cell:
    """Make the cell that says why a place has no number for these cases."""
    rows = [case.results[place].sourced.row for case in cases if place in case.results]
    if not rows or any(row.value is not None for row in rows):
        return _BLANK
    if kinds := {row.error.kind for row in rows if row.error}:
        return Cell(kinds.pop() if len(kinds) == 1 else "errors", kind="error")
    return Cell(_UNMEASURED[rows[0].verdict]) if rows[0].verdict in _UNMEASURED else _BLANK


def _unmeasured(rows: list[SourcedRow], labels: Labels) -> list[str]:
    groups: dict[tuple[str, str], list[SourcedRow]] = defaultdict(list)
    for one in rows:
        if one.row.value is None and one.row.verdict in _UNMEASURED:
            groups[_UNMEASURED[one.row.verdict], one.row.reason or "no reason was given"].append(
                one
            )
        elif one.measurement and one.row.device_time and (why := one.measurement.no_device_time):
            groups["no device time", why.reason].append(one)
    return [
        f"{name_some(one.row.case.title for one in group)} "
        f"on {name_some(map(labels.place, group), shown=6)}: {outcome}, {reason}"
        for (outcome, reason), group in groups.items()
    ]
