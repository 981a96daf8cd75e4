"""The sections of a report."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from ci_bench.errors import ExitStatus
from ci_bench.report.entries import Entry, ErrorEntry, OutputEntry, Why
from ci_bench.report.sweep import Sweep, Table, sweep_of
from ci_bench.report.view import Report
from ci_bench.report.wording import one_line, printable, short_commit

StyledLine = list[tuple[str, str]]
"""Pieces of text, each with its style. Rich reads no markup in them."""

_STYLES = {"best": "bold", "error": "red", "absent": "dim"}
_GAP = "  "
_WIDEST_NAMES = 72
"""In a log, a longer name pushes only its own numbers aside."""
_NARROWEST_NAMES = 32
"""Names are wrapped down to this before columns move to a second table."""


@dataclass(frozen=True)
class _Column:
    heading: list[str]
    cells: list[tuple[str, str]]
    is_place: bool
    width: int


def table_lines(table: Table, width: int | None) -> Iterator[StyledLine]:
    """Without the title and notes. `width` is None for a log, which has one line for each case."""
    labels = [one_line(line.label) for line in table.lines]
    names = min(max(map(cell_len, [table.subject, *labels])), _WIDEST_NAMES)
    columns = [_column(table, number) for number in range(len(table.headings))]
    if width is None:
        yield from _panel(table.subject, [[label] for label in labels], names, columns)
        return
    room = width - len(_GAP)
    for number, panel in enumerate(_panels(columns, room - min(names, _NARROWEST_NAMES))):
        fitted = min(names, max(room - _width(panel), len(table.subject)))
        if number:
            yield []
        yield from _panel(table.subject, [_wrapped(one, fitted) for one in labels], fitted, panel)


def _column(table: Table, number: int) -> _Column:
    heading = table.headings[number]
    lines = list(map(one_line, heading.lines))
    cells = [
        (one_line(cell.text), _STYLES.get(cell.kind, ""))
        for cell in (line.cells[number] for line in table.lines)
    ]
    width = max(map(cell_len, [*lines, *(text for text, _ in cells)]))
    return _Column(lines, cells, heading.kind == "place", len(_GAP) + width)


def _panels(columns: list[_Column], room: int) -> list[list[_Column]]:
    """Where one is not enough, times part from speed-ups first."""
    if _width(columns) <= room:
        return [columns]
    panels: list[list[_Column]] = []
    for _, group in groupby(columns, key=lambda column: column.is_place):
        panels.append([])
        for column in group:
            if panels[-1] and _width([*panels[-1], column]) > room:
                panels.append([])
            panels[-1].append(column)
    return panels


def _panel(
    subject: str, labels: list[list[str]], names: int, columns: list[_Column]
) -> Iterator[StyledLine]:
    def laid_out(name: str, style: str, cells: Sequence[tuple[str, str]]) -> StyledLine:
        line = [(_GAP + name + " " * (names - cell_len(name)), style)]
        for (text, cell_style), column in zip(cells, columns, strict=True):
            line.append((" " * (column.width - cell_len(text)) + text, cell_style))
        while not line[-1][0].strip() and len(line) > 1:
            line.pop()
        return line

    height = max(len(column.heading) for column in columns)
    for row in range(-height, 0):
        words = [(([""] * height + column.heading)[row], "dim") for column in columns]
        yield laid_out(subject if row == -1 else "", "dim", words)
    for number, label in enumerate(labels):
        yield from ([(_GAP + part, "")] for part in label[:-1])
        yield laid_out(label[-1], "", [column.cells[number] for column in columns])


def _wrapped(label: str, width: int) -> list[str]:
    """The numbers go beside its last line, which is empty where a word leaves them no room."""
    parts = textwrap.wrap(
        label, width, subsequent_indent=_GAP, break_long_words=False, break_on_hyphens=False
    )
    return parts if parts and cell_len(parts[-1]) <= width else [*parts, ""]


def _width(columns: Sequence[_Column]) -> int:
    return sum(column.width for column in columns)


_STATUS_STYLES = {ExitStatus.FINE: "green", ExitStatus.REGRESSION: "red"}
_VERDICT_STYLES = {
    **dict.fromkeys(("slower", "worse"), "bold red"),
    **dict.fromkeys(("faster", "better", "fixed"), "green"),
    "unclear": "yellow",
}
_TRACEBACK_LINES = 12
_CAUSES = 3
_ORDINARY_IN_A_SWEEP = ("oom", "unsupported")
"""Their tracebacks would only push the tables off the screen."""
_IN_ASCII = str.maketrans({"µ": "u", "→": ">"})


def print_terminal(report: Report, file: TextIO) -> None:
    console = Console(file=file)
    # A log is searched line by line, so only a terminal gets wrapped text.
    page = _Page(console.width if console.is_terminal else None)
    any_new = report.compared and report.counts.new_errors
    sweep = sweep_of(report)
    listed = report.improvements + report.others
    errors = [
        replace(error, details="") if sweep and error.kind in _ORDINARY_IN_A_SWEEP else error
        for error in report.errors
    ]
    sections = [
        *(page.tables(sweep) if sweep else page.measures_by_place(listed)),
        _titled("Known errors", page.errors(report.known_errors, tracebacks=False)),
        _titled("New errors" if any_new else "Errors", page.errors(errors)),
        _titled("Accepted slowdowns", page.measures(report.accepted, with_place=True)),
        _titled("Regressions", page.measures(report.regressions, with_place=True)),
        _titled("Changed outputs", page.outputs(report.outputs)),
        _titled("Caveats", page.caveats(report.caveats)),
        # Neither wrapped nor indented, so that it can be pasted.
        _titled("Reproduce", ([(command, "")] for command in report.commands)),
        list(page.verdict(report)),
    ]
    lines = [line for section in sections if section for line in (*section, [])][:-1]
    segments = [
        Segment(_encodable(text, console.encoding), Style.parse(style) if style else None)
        for line in lines
        for text, style in (*line, ("\n", ""))
    ]
    console.print(Segments(segments), crop=False)


class _Page:
    """Lays lines out by hand: a table would cut long names, and takes seconds for a big suite."""

    def __init__(self, width: int | None) -> None:
        self._width = width

    def tables(self, sweep: Sweep) -> Iterator[list[StyledLine]]:
        for table in reversed(sweep.tables):
            yield _titled(table.title, table_lines(table, self._width))
        notes = dict.fromkeys(note for table in sweep.tables for note in table.notes)
        yield [line for note in notes for line in self._prose(note, 2, "dim")]
        yield _titled("Not measured", self.caveats(sweep.unmeasured))

    def measures_by_place(self, entries: Iterable[Entry]) -> Iterator[list[StyledLine]]:
        places: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            places[entry.place].append(entry)
        for place, group in sorted(places.items()):
            yield _titled(place, self.measures(group, with_place=False))

    def measures(self, entries: Sequence[Entry], *, with_place: bool) -> Iterator[StyledLine]:
        leads = _aligned([_lead(entry) for entry in entries], right=(1,))
        for entry, lead in zip(entries, leads, strict=True):
            name = f"{entry.name} on {entry.place}" if with_place else entry.name
            yield [(lead, _VERDICT_STYLES.get(entry.verdict, "")), (one_line(name), "")]
            for line in self._packed(_evidence(entry), cell_len(lead)):
                yield from self._prose(line, cell_len(lead), "dim")
            yield from self._prose(entry.reason, cell_len(lead))
            if entry.why:
                yield from self._why(entry.why, cell_len(lead))

    def outputs(self, outputs: Iterable[OutputEntry]) -> Iterator[StyledLine]:
        for one in outputs:
            change = f" ({one.change})" if one.change else ""
            yield from self._prose(f"{one.name} on {one.place}{change}", 2)
            yield from self._prose(one.message, 4, "yellow")

    def errors(
        self, errors: Iterable[ErrorEntry], *, tracebacks: bool = True
    ) -> Iterator[StyledLine]:
        for error in errors:
            names = ", ".join(error.names)
            yield from self._prose(f"{names} on {error.place}" if names else error.place, 2)
            yield from self._prose(f"{error.kind}: {error.message}", 4, "red" if tracebacks else "")
            lines = printable(error.details).splitlines() if tracebacks else []
            if len(lines) > _TRACEBACK_LINES:
                lines = ["...", *lines[-_TRACEBACK_LINES:]]
            yield from ([(f"    | {line}".rstrip(), "dim")] for line in lines)

    def caveats(self, caveats: Iterable[str]) -> Iterator[StyledLine]:
        for caveat in caveats:
            yield from self._prose(caveat, 4, start="  - ")

    def verdict(self, report: Report) -> Iterator[StyledLine]:
        leads = _aligned([(one.runner, one.backend) for one in report.backends])
        for one, lead in zip(report.backends, leads, strict=True):
            style = _STATUS_STYLES.get(one.status, "yellow")
            yield from self._prose(one.summary, cell_len(lead), style, start=lead)
        subject = [
            f"at {short_commit(report.commit)}" if report.commit else "",
            "with uncommitted changes" if report.dirty else "",
            f"against {short_commit(report.base_commit)}" if report.base_commit else "",
        ]
        style = f"bold {_STATUS_STYLES.get(report.status, 'yellow')}"
        for line in self._packed([report.headline, " ".join(filter(None, subject))], 0):
            yield from self._prose(line, 0, style)

    def _why(self, why: Why, indent: int) -> Iterator[StyledLine]:
        yield from self._prose(why.summary, indent)
        for cause in why.causes[1:_CAUSES]:
            parts = (f"{cause.share} {cause.name}", cause.calls, cause.location)
            yield from self._prose(f"then {', '.join(filter(None, parts))}", indent, "dim")

    def _packed(self, phrases: Iterable[str], indent: int) -> list[str]:
        """Break between phrases, so that a number stays with its unit."""
        lines: list[str] = []
        for phrase in filter(None, phrases):
            if lines and not (self._width and indent + len(f"{lines[-1]}; {phrase}") > self._width):
                lines[-1] += f"; {phrase}"
            else:
                lines.append(phrase)
        return lines

    def _prose(
        self, text: str, indent: int, style: str = "", start: str = ""
    ) -> Iterator[StyledLine]:
        lines = [one_line(text)] if text else []
        if lines and self._width and indent + len(lines[0]) > self._width:
            room = max(self._width - indent, 20)
            lines = textwrap.wrap(lines[0], room, break_long_words=False, break_on_hyphens=False)
        for number, line in enumerate(lines):
            yield [(start if start and not number else " " * indent, ""), (line, style)]


def _lead(entry: Entry) -> tuple[str, str]:
    if entry.verdict == "measured":
        return entry.verdict, entry.head or "?"
    return entry.verdict, entry.change


def _evidence(entry: Entry) -> list[str]:
    head = "" if entry.verdict == "measured" else entry.head
    values = " → ".join(filter(None, (entry.base, head)))
    return [
        entry.metric,
        f"{values} (95%: {entry.interval})" if entry.interval else values,
        entry.compared_with,
        entry.first_call and f"first call {entry.first_call}",
        entry.memory,
        entry.also,
    ]


def _aligned(rows: Sequence[tuple[str, ...]], right: tuple[int, ...] = ()) -> list[str]:
    """Each row's cells, indented and padded. A column that is empty throughout takes no room."""
    cleaned = [list(map(one_line, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cleaned, strict=True)]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - cell_len(cell))
        return (
            "" if not widths[column] else f"{gap}{cell}  " if column in right else f"{cell}{gap}  "
        )

    return ["  " + "".join(padded(*cell) for cell in enumerate(row)) for row in cleaned]


def _titled(title: str, lines: Iterable[StyledLine]) -> list[StyledLine]:
    body = list(lines)
    return [[(one_line(title), "bold")], *body] if body else []


def _encodable(text: str, encoding: str) -> str:
    if encoding.startswith("utf"):
        return text
    return text.translate(_IN_ASCII).encode(encoding, "backslashreplace").decode(encoding)
