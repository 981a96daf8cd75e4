"""A sweep's tables in GitHub's Markdown."""

from dataclasses import dataclass

from ci_bench.model.record import name_some
from ci_bench.report.markdown_text import as_markdown, code
from ci_bench.report.sweep.tables import Cell, Line, Sweep, Table, sweep_of
from ci_bench.report.view import Report
from ci_bench.report.wording import counted, shortened

_LONGEST_NAME = 120
_LONGEST_NOTE = 500
_ROWS_IN_THE_OPEN = 30
_NO_ROOM = "The tables did not fit.\n"


@dataclass(frozen=True)
class _Block:
    title: str
    opening: str
    rows: list[str]
    closing: str

    def text(self, rows: int) -> str:
        return self.opening + "".join(self.rows[:rows]) + self.closing if rows else ""


def sweep_markdown(report: Report, limit: int | None) -> str | None:
    """Escaped, and at most `limit` bytes of UTF-8. None where the report is no sweep."""
    sweep = sweep_of(report)
    if sweep is None:
        return None
    blocks = _blocks(sweep)
    whole = "".join(block.text(len(block.rows)) for block in blocks)
    if limit is None or _size(whole) <= limit:
        return whole
    room = limit
    while room >= 0:
        tables, notice = _fitted(blocks, room)
        if _size(tables + notice) <= limit:
            return tables + notice
        room = limit - _size(notice)
    return _NO_ROOM if _size(_NO_ROOM) <= limit else ""


def _blocks(sweep: Sweep) -> list[_Block]:
    """In the order in which they get room."""
    blocks: list[_Block] = []
    shown = 0
    said: set[str] = set()
    for table in sweep.tables:
        shown += len(table.lines)
        folded = shown > _ROWS_IN_THE_OPEN and bool(blocks)
        notes = [note for note in table.notes if note not in said]
        said.update(notes)
        rows = list(map(_row, table.lines))
        blocks.append(_block(table.title, _header(table), rows, notes, folded=folded))
    if sweep.unmeasured:
        rows = [f"- {_text(one, _LONGEST_NOTE)}\n" for one in sweep.unmeasured]
        blocks.append(_block("Not measured", "", rows, [], folded=shown > _ROWS_IN_THE_OPEN))
    return blocks


def _block(title: str, header: str, rows: list[str], notes: list[str], *, folded: bool) -> _Block:
    note = f"<sub>{_text(' '.join(notes), _LONGEST_NOTE)}</sub>\n\n" if notes else ""
    if folded:
        summary = f"<details><summary>{_text(title)} ({len(rows):,})</summary>"
        return _Block(title, f"{summary}\n\n{header}", rows, f"\n{note}</details>\n\n")
    return _Block(title, f"#### {_text(title)}\n\n{header}", rows, f"\n{note}")


def _header(table: Table) -> str:
    headings = ("<br>".join(map(_text, heading.lines)) for heading in table.headings)
    return f"| {table.subject} | {' | '.join(headings)} |\n|:--|{'--:|' * len(table.headings)}\n"


def _row(line: Line) -> str:
    label = code(shortened(line.label, _LONGEST_NAME))
    return f"| {label} | {' | '.join(map(_cell, line.cells))} |\n"


def _cell(cell: Cell) -> str:
    # In a wide table, a unit would otherwise wrap away from its number.
    text = "-" if cell == Cell() else _text(cell.text).replace(" ", "\u00a0")
    return {"best": f"**{text}**", "error": f"❌\u00a0{text}"}.get(cell.kind, text)


def _fitted(blocks: list[_Block], room: int) -> tuple[str, str]:
    """As much as fits in `room`, and a notice of the rest."""
    tables, cut = "", []
    for block in blocks:
        rows = _rows_that_fit(block, room - _size(tables))
        tables += block.text(rows)
        if rest := len(block.rows) - rows:
            cut.append(f"{counted(rest, 'row')} of “{shortened(block.title, 40)}”")
    left_out = as_markdown(name_some(cut))
    return tables, f"Left out for lack of room: {left_out}. `ci-bench report` prints them all.\n"


def _rows_that_fit(block: _Block, room: int) -> int:
    room -= _size(block.opening + block.closing)
    for number, row in enumerate(block.rows):
        room -= _size(row)
        if room < 0:
            return number
    return len(block.rows)


def _text(text: str, length: int = _LONGEST_NAME) -> str:
    return str(as_markdown(shortened(text, length)))


def _size(text: str) -> int:
    return len(text.encode())
