"""A sweep's tables as lines of text. Nothing is cut: names wrap, and columns move down."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from rich.cells import cell_len

from ci_bench.report.sweep.tables import Table
from ci_bench.report.wording import one_line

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
