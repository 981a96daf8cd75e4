"""The document model, which `terminal` and `markdown` each render.

A plain `str` holds ci-bench's own words, and is printed as it is. Anything that came from a user,
a file or a framework goes in `Text`, `Code` or `Sentence`, which each renderer escapes.
A section, fold or list with nothing in it is left out.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Flag, auto
from typing import Generic, Literal, TypeAlias, TypeVar

_Content = TypeVar("_Content")
Align = Literal["left", "right"]


class Style(Flag):
    """Markdown shows only `STRONG` and `SMALL`, so a colour must never carry meaning alone."""

    PLAIN = 0
    STRONG = auto()
    SMALL = auto()
    FAINT = auto()
    GOOD = auto()
    WARNING = auto()
    BAD = auto()


@dataclass(frozen=True)
class Either(Generic[_Content]):
    """Content that differs by format. `()` stands for nothing."""

    terminal: _Content
    markdown: _Content


@dataclass(frozen=True)
class Text:
    """Users' text, shown on one line."""

    text: str
    limit: int | None = None
    """Markdown, whose room is limited, shortens it to this many characters."""

    def __bool__(self) -> bool:
        return bool(self.text)


class Code(Text):
    """A name, such as that of a case or a commit."""


class Sentence(Text):
    """Text in which names stand between backticks, as in a stored explanation."""


class Quantity(Text):
    """A number and its unit, which stay on one line."""


@dataclass(frozen=True)
class Styled:
    content: "Inline"
    style: Style


@dataclass(frozen=True)
class Link:
    """A terminal shows only the content."""

    content: "Inline"
    url: str
    """Already percent-encoded, so that it cannot end a Markdown link."""


@dataclass(frozen=True)
class Lines:
    """Several lines in one cell of a table. A terminal puts semicolons between them."""

    lines: Sequence["Inline"]


Inline: TypeAlias = "str | Text | Styled | Link | Lines | Either[Inline] | tuple[Inline, ...]"


@dataclass(frozen=True)
class Paragraph:
    content: Inline
    style: Style = Style.PLAIN
    wrap: bool = True
    """False keeps it on one line of a terminal, however narrow."""


@dataclass(frozen=True)
class Phrases:
    """A paragraph of phrases with semicolons between them, where a terminal prefers to break."""

    phrases: Sequence[Inline]
    style: Style = Style.PLAIN


@dataclass(frozen=True)
class CodeBlock:
    """Users' text, line for line. Outside a list a terminal prints it bare, ready to paste."""

    text: str
    language: str = "text"


@dataclass(frozen=True)
class Item:
    blocks: Sequence["Block"]
    """The first is the item's own line, and the rest stand beneath it."""
    labels: Sequence[Inline] = ()
    """They come before the first line. A terminal lines them up in columns."""
    count: int = 1
    """How many things it stands for, in the title of a fold that hides it."""


@dataclass(frozen=True)
class List:
    items: Sequence[Item]
    kind: Literal["plain", "bulleted", "spaced", "quoted"] = "plain"
    """A terminal shows bullets only for `bulleted`. In Markdown, `spaced` parts the items with
    empty lines, and `quoted` has no bullets, but quotes what stands beneath each item."""
    label_aligns: Sequence[Align] = ()
    """Labels beyond these are aligned left."""


@dataclass(frozen=True)
class Column:
    heading: Sequence[Inline]
    """Its lines."""
    align: Align | None = None
    group: int = 0
    """A terminal that is too narrow for the table splits it between groups first."""


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    """The first names the row."""
    rows: Sequence[Sequence[Inline]]


@dataclass(frozen=True)
class FirstFew:
    """Markdown shows the first rows or items, and folds the rest. A terminal shows them all."""

    block: List | Table
    shown: int
    noun: str
    """In the plural, for the fold's title."""


@dataclass(frozen=True)
class Section:
    title: Inline
    blocks: Sequence["Block"]
    level: int = 4
    """Of its heading in Markdown."""


@dataclass(frozen=True)
class Fold:
    """A section that Markdown shows closed, and a terminal shows open."""

    title: Inline
    blocks: Sequence["Block"]


Block: TypeAlias = (
    "Paragraph | Phrases | CodeBlock | List | Table | FirstFew | Section | Fold"
    " | Either[Sequence[Block]]"
)


def strong(content: Inline) -> Styled:
    return Styled(content, Style.STRONG)


def linked(content: Inline, url: str) -> Inline:
    return Link(content, url) if content and url else content


def joined(separator: Inline, parts: Iterable[Inline]) -> tuple[Inline, ...]:
    """Put the separator between the parts that are not empty."""
    return tuple(piece for part in parts if part for piece in (separator, part))[1:]


def item(line: Inline, *beneath: Block) -> Item:
    return Item([Paragraph(line), *beneath])


def row_count(block: List | Table) -> int:
    return len(block.items if isinstance(block, List) else block.rows)


def sliced(block: List | Table, rows: slice) -> List | Table:
    if isinstance(block, List):
        return replace(block, items=block.items[rows])
    return replace(block, rows=block.rows[rows])


def chosen(blocks: Iterable[Block], side: Literal["terminal", "markdown"]) -> Iterator[Block]:
    """Yield the blocks, with each `Either` replaced by one of its sides."""
    for block in blocks:
        if isinstance(block, Either):
            yield from chosen(block.terminal if side == "terminal" else block.markdown, side)
        else:
            yield block
