"""Renders a document for a terminal or a log. Nothing is ever cut: text wraps instead.

Lines are laid out by hand, since Rich's tables cut long names and take seconds for a big suite.
"""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, zip_longest
from typing import TextIO

from rich.cells import cell_len

from ci_bench.report.document import (
    Align,
    Block,
    CodeBlock,
    Column,
    Either,
    FirstFew,
    Fold,
    Inline,
    Lines,
    Link,
    List,
    Paragraph,
    Phrases,
    Section,
    Style,
    Styled,
    Table,
    Text,
    chosen,
    joined,
)
from ci_bench.report.wording import one_line, printable

_Line = list[tuple[str, Style]]
"""Pieces of text, each with its style. Rich reads no markup in them."""

_RICH_STYLES = {
    Style.STRONG: "bold",
    Style.SMALL: "dim",
    Style.FAINT: "dim",
    Style.GOOD: "green",
    Style.WARNING: "yellow",
    Style.BAD: "red",
}
_IN_ASCII = str.maketrans({"µ": "u", "→": ">"})
_GAP = "  "
_NARROWEST_TEXT = 20
_QUOTED_LINES = 12
"""A code block in a list shows only its last lines, where a traceback has its cause."""
_WIDEST_NAMES = 72
"""In a log, a longer name in a table pushes only its own numbers aside."""
_NARROWEST_NAMES = 32
"""A table's names are wrapped down to this width before columns move to a second table."""


def print_document(blocks: Iterable[Block], file: TextIO, *, wrap: bool = True) -> None:
    """Print the blocks. Text is never wrapped in a log, which is searched line by line."""
    # Rich's console is slow to import, and the Action's jobs that only publish never need it.
    from rich.console import Console
    from rich.segment import Segment, Segments
    from rich.style import Style as RichStyle

    @cache
    def rich_style(style: Style) -> RichStyle | None:
        names = [name for flag, name in _RICH_STYLES.items() if flag in style]
        return RichStyle.parse(" ".join(names)) if names else None

    console = Console(file=file)
    layout = _Layout(console.width if wrap and console.is_terminal else None)
    pieces = (piece for line in layout.document(blocks) for piece in (*line, ("\n", Style.PLAIN)))
    # One segment for each run of a style, so that no escape code splits a phrase in a log.
    segments = [
        Segment(_encodable(_plain(list(run)), console.encoding), rich_style(style))
        for style, run in groupby(pieces, key=lambda piece: piece[1])
    ]
    console.print(Segments(segments), crop=False)


@dataclass(frozen=True)
class _Layout:
    width: int | None

    def document(self, blocks: Iterable[Block]) -> list[_Line]:
        """Lay out the blocks, with an empty line on each side of a section."""
        lines: list[_Line] = []
        after_section = False
        for block in chosen(blocks, "terminal"):
            is_section = isinstance(block, Section | Fold)
            indent = len(_GAP) if isinstance(block, List | Table | FirstFew) else 0
            if body := list(self._block(block, indent)):
                lines += [[], *body] if lines and (is_section or after_section) else body
                after_section = is_section
        return lines

    def _block(self, block: Block, indent: int, *, in_list: bool = False) -> Iterator[_Line]:
        match block:
            case Paragraph(content, style, wrap):
                yield from self._paragraph(_line(content, style), indent, wrap=wrap)
            case Phrases(phrases, style):
                for content in self._packed(phrases, indent):
                    yield from self._paragraph(_line(content, style), indent)
            case CodeBlock(text) if in_list:
                lines = printable(text).splitlines()
                if len(lines) > _QUOTED_LINES:
                    lines = ["...", *lines[-_QUOTED_LINES:]]
                yield from ([(f"{' ' * indent}| {line}".rstrip(), Style.FAINT)] for line in lines)
            case CodeBlock(text):
                yield from (_line(line) for line in printable(text).split("\n"))
            case List():
                yield from self._list(block, indent)
            case Table():
                room = self.width and self.width - indent
                yield from (line and _indented(line, indent) for line in _table(block, room))
            case FirstFew():
                yield from self._block(block.block, indent)
            case Section(title, blocks) | Fold(title, blocks):
                inner = indent + len(_GAP)
                body = [
                    line for part in chosen(blocks, "terminal") for line in self._block(part, inner)
                ]
                if body and title:
                    yield _indented(_line(title, Style.STRONG), indent)
                yield from body

    def _list(self, listed: List, indent: int) -> Iterator[_Line]:
        for item, labels in zip(listed.items, _aligned_labels(listed), strict=True):
            lead = [*_line("- "), *labels] if listed.kind == "bulleted" else labels
            start = indent + _width(lead)
            first, *rest = chosen(item.blocks, "terminal")
            for number, line in enumerate(self._block(first, start)):
                yield line if number else _indented(lead + _sliced(line, start, None), indent)
            for block in rest:
                yield from self._block(block, start if lead else start + len(_GAP), in_list=True)

    def _paragraph(self, line: _Line, indent: int, *, wrap: bool = True) -> Iterator[_Line]:
        if wrap and self.width and indent + len(_plain(line)) > self.width:
            room = max(self.width - indent, _NARROWEST_TEXT)
            yield from (_indented(part, indent) for part in _wrapped(line, room))
        elif line:
            yield _indented(line, indent)

    def _packed(self, phrases: Iterable[Inline], indent: int) -> list[Inline]:
        """Break between phrases, so that a number stays with its unit."""
        lines: list[Inline] = []
        for phrase in filter(None, phrases):
            longer = (lines[-1], "; ", phrase) if lines else ()
            if longer and not (self.width and indent + len(_plain(_line(longer))) > self.width):
                lines[-1] = longer
            else:
                lines.append(phrase)
        return lines


def _aligned_labels(listed: List) -> list[_Line]:
    """Pad each item's labels into columns. A column that is empty throughout takes no room."""
    rows = [list(map(_line, item.labels)) for item in listed.items]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return [
        [
            piece
            for label, width, align in zip_longest(row, widths, listed.label_aligns)
            if width
            for piece in (*_padded(label, width, align), *_line(_GAP))
        ]
        for row in rows
    ]


@dataclass(frozen=True)
class _LaidOutColumn:
    spec: Column
    heading: list[_Line]
    cells: list[_Line]
    width: int

    @classmethod
    def of(cls, table: Table, number: int) -> "_LaidOutColumn":
        spec = table.columns[number]
        heading = [_line(line, Style.FAINT) for line in spec.heading]
        cells = [_line(row[number]) for row in table.rows]
        return cls(spec, heading, cells, max(map(_width, heading + cells)))


def _table(table: Table, room: int | None) -> Iterator[_Line]:
    """Lay out a table. Where it is too wide, names wrap, and then columns move down."""
    names, *columns = (_LaidOutColumn.of(table, number) for number in range(len(table.columns)))
    widest = min(names.width, _WIDEST_NAMES)
    if room is None:
        yield from _panel(names.heading, [[name] for name in names.cells], widest, columns)
        return
    for number, panel in enumerate(_panels(columns, room - min(widest, _NARROWEST_NAMES))):
        width = min(widest, max(room - _total_width(panel), *map(_width, names.heading)))
        if number:
            yield []
        wrapped = [_wrapped_name(name, width) for name in names.cells]
        yield from _panel(names.heading, wrapped, width, panel)


def _panels(columns: list[_LaidOutColumn], room: int) -> list[list[_LaidOutColumn]]:
    if _total_width(columns) <= room:
        return [columns]
    panels: list[list[_LaidOutColumn]] = []
    for _, group in groupby(columns, key=lambda column: column.spec.group):
        panels.append([])
        for column in group:
            if panels[-1] and _total_width([*panels[-1], column]) > room:
                panels.append([])
            panels[-1].append(column)
    return panels


def _panel(
    heading: list[_Line], names: list[list[_Line]], width: int, columns: list[_LaidOutColumn]
) -> Iterator[_Line]:
    def laid_out(name: _Line, cells: Sequence[_Line]) -> _Line:
        line = _padded(name, width, "left")
        for cell, column in zip(cells, columns, strict=True):
            line += _line(_GAP) + _padded(cell, column.width, column.spec.align)
        return _sliced(line, 0, len(_plain(line).rstrip()))

    # Headings of different heights end on the same line.
    headings = [heading, *(column.heading for column in columns)]
    bottom_up = zip_longest(*map(reversed, headings), fillvalue=_line(""))
    yield from (laid_out(name, cells) for name, *cells in reversed(list(bottom_up)))
    for number, name in enumerate(names):
        yield from name[:-1]
        yield laid_out(name[-1], [column.cells[number] for column in columns])


def _wrapped_name(name: _Line, width: int) -> list[_Line]:
    """The numbers go beside the last line, which is empty where a word leaves them no room."""
    parts = _wrapped(name, width, hanging=len(_GAP))
    return parts if parts and _width(parts[-1]) <= width else [*parts, []]


def _total_width(columns: Sequence[_LaidOutColumn]) -> int:
    return sum(len(_GAP) + column.width for column in columns)


def _line(content: Inline, style: Style = Style.PLAIN) -> _Line:
    match content:
        case str():
            return [(content, style)] if content else []
        case tuple():
            return [piece for part in content for piece in _line(part, style)]
        case Text(text):
            return _line(one_line(text), style)
        case Styled(inner, added):
            return _line(inner, style | added)
        case Link(inner):
            return _line(inner, style)
        case Lines(lines):
            return _line(joined("; ", lines), style)
        case Either():
            return _line(content.terminal, style)


def _wrapped(line: _Line, width: int, hanging: int = 0) -> list[_Line]:
    """Wrap at spaces only. Each line after the first is indented by `hanging`."""
    text, end = _plain(line), 0
    lines: list[_Line] = []
    for part in textwrap.wrap(
        text, width, subsequent_indent=" " * hanging, break_long_words=False, break_on_hyphens=False
    ):
        start = text.index(part.lstrip(), end)
        end = start + len(part.lstrip())
        lines.append(_indented(_sliced(line, start, end), hanging if lines else 0))
    return lines


def _sliced(line: _Line, start: int, end: int | None) -> _Line:
    pieces, offset = [], 0
    for text, style in line:
        if kept := text[max(start - offset, 0) : None if end is None else max(end - offset, 0)]:
            pieces.append((kept, style))
        offset += len(text)
    return pieces


def _padded(line: _Line, width: int, align: Align | None) -> _Line:
    gap = _line(" " * (width - _width(line)))
    return gap + line if align == "right" else line + gap


def _indented(line: _Line, indent: int) -> _Line:
    return _line(" " * indent) + line


def _plain(line: _Line) -> str:
    return "".join(text for text, _ in line)


def _width(line: _Line) -> int:
    return cell_len(_plain(line))


def _encodable(text: str, encoding: str) -> str:
    if encoding.startswith("utf"):
        return text
    return text.translate(_IN_ASCII).encode(encoding, "backslashreplace").decode(encoding)
