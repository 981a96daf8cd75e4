"""Renders a document as GitHub's Markdown, in which users' text stays text.

Escapes are character references, since a backslash does nothing inside HTML such as `<summary>`.
GitHub finds mentions, references and emoji after it has resolved both, so those are broken with a
zero-width space.
"""

import html
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from markupsafe import Markup

from ci_bench.report.document import (
    Block,
    Code,
    CodeBlock,
    Either,
    FirstFew,
    Fold,
    Inline,
    Item,
    Lines,
    Link,
    List,
    Paragraph,
    Phrases,
    Quantity,
    Section,
    Sentence,
    Style,
    Styled,
    Table,
    Text,
    chosen,
    joined,
    row_count,
    sliced,
)
from ci_bench.report.wording import one_line, printable, shortened

_SYNTAX = re.compile(
    r"""
      [&<>"\\`*\[\]|~\#$]
    | (?<![^\W_])_ | _(?![^\W_])            # Inside a word, an underscore is only that.
    | ^[-+](?![0-9]) | ^[=:]                # A list, a rule or an underline.
    """,
    re.VERBOSE,
)
_LIST_NUMBER = re.compile(r"^([0-9]+)([.)])(?= |$)")
_LINK_START = re.compile(
    r"@(?=\S)|#(?=[0-9])|gh-(?=[0-9])|:(?=//|[\w+-]{1,80}:)|www(?=\.)", re.IGNORECASE
)
_BREAK = "\u200b"
# What a pair of backticks would not protect in a table, or in a block of HTML.
_UNSAFE_IN_BACKTICKS = re.compile(r"[`|<>&@#$\"]")
_RULES = {None: "---", "left": ":--", "right": "--:"}


def to_markdown(blocks: Iterable[Block]) -> str:
    """Render the blocks with an empty line between them, and no newline at the end."""
    return "\n\n".join(filter(None, map(_block, chosen(blocks, "markdown"))))


def _block(block: Block) -> str:
    match block:
        case Paragraph(content, style):
            return _inline(Styled(content, style))
        case Phrases(phrases, style):
            return _inline(Styled(joined("; ", phrases), style))
        case CodeBlock(text, language):
            return str(code_block(text, language))
        case List(items, kind):
            gap = "\n\n" if kind in ("spaced", "quoted") else "\n"
            return gap.join(map(_quoted_item if kind == "quoted" else _bullet, items))
        case Table(columns, rows):
            rule = "|".join(_RULES[column.align] for column in columns)
            headings = _row([Lines(column.heading) for column in columns])
            return "\n".join([headings, f"|{rule}|", *map(_row, rows)])
        case FirstFew():
            return to_markdown(_with_the_rest_folded(block))
        case Section(title, blocks, level):
            body = to_markdown(blocks)
            return f"{'#' * level} {_inline(title)}\n\n{body}" if title and body else body
        case Fold(title, blocks):
            body = to_markdown(blocks)
            return body and f"<details><summary>{_inline(title)}</summary>\n\n{body}\n\n</details>"
        case Either():
            return to_markdown(block.markdown)


def _with_the_rest_folded(few: FirstFew) -> list[Block]:
    whole, size = few.block, row_count(few.block)
    # A fold for a single row would take as much room as the row.
    if size <= few.shown + 1:
        return [whole] if size else []
    rest = sliced(whole, slice(few.shown, None))
    hidden = sum(one.count for one in rest.items) if isinstance(rest, List) else row_count(rest)
    return [sliced(whole, slice(few.shown)), Fold(f"{hidden:,} more {few.noun}", [rest])]


def _bullet(item: Item) -> str:
    labels = "".join(f"{_inline(label)} " for label in item.labels if label)
    first, *rest = _item_body(item.blocks).split("\n")
    return "\n".join([f"- {labels}{first}", *(line and f"  {line}" for line in rest)])


def _quoted_item(item: Item) -> str:
    first, *beneath = chosen(item.blocks, "markdown")
    body = _item_body(beneath)
    quoted = [f"> {line}" if line else ">" for line in body.split("\n")] if body else []
    return "\n".join([_inline(joined(" ", [*item.labels, _block(first)])), *quoted])


def _item_body(blocks: Sequence[Block]) -> str:
    """Keep an item compact: each paragraph is one more line of the first."""
    body = ""
    for block in chosen(blocks, "markdown"):
        if text := _block(block):
            separator = "<br>" if isinstance(block, Paragraph | Phrases) else "\n"
            body += separator + text if body else text
    return body


def _row(cells: Sequence[Inline]) -> str:
    return f"| {' | '.join(map(_inline, cells))} |"


def _inline(content: Inline) -> str:
    match content:
        case str():
            return str(content)
        case tuple():
            return "".join(map(_inline, content))
        case Text():
            return _span(content)
        case Styled(inner, style):
            text = _inline(inner)
            text = f"**{text}**" if text and Style.STRONG in style else text
            return f"<sub>{text}</sub>" if text and Style.SMALL in style else text
        case Link(inner, url):
            return f"[{_inline(inner)}]({url})"
        case Lines(lines):
            return "<br>".join(filter(None, map(_inline, lines)))
        case Either():
            return _inline(content.markdown)


def _span(span: Text) -> str:
    text = shortened(span.text, span.limit) if span.limit else span.text
    if isinstance(span, Code):
        return str(code(text))
    if isinstance(span, Sentence):
        return str(with_code(text))
    return escaped(text).replace(" ", "\u00a0") if isinstance(span, Quantity) else escaped(text)


def as_markdown(value: object) -> Markup:
    """Escape any value, unless it is markup already."""
    if isinstance(value, Markup):
        return value
    return Markup("" if value is None else escaped(str(value)))


def code(value: object) -> Markup:
    text = one_line(str(value))
    if _UNSAFE_IN_BACKTICKS.search(text):
        return Markup(f"<code>{escaped(text)}</code>")
    return Markup(f"`{text}`" if text else "")


def with_code(value: object) -> Markup:
    """Escape text, and show the names that stand between backticks in it as code."""
    pieces = re.split(r"( ?)`([^`]*)`( ?)", one_line(str(value)))
    render = (as_markdown, Markup, code, Markup)  # Escaping would trim the spaces.
    return Markup("").join(render[number % 4](piece) for number, piece in enumerate(pieces))


def code_block(value: object, language: str = "text") -> Markup:
    """Fence the text. The result must stand at the start of a line, after an empty one."""
    text = printable(str(value))
    if "<!--" in text:
        # Verbatim, this could pass for the hidden marker of another comment.
        return Markup(f"<pre>{html.escape(text)}</pre>")
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return Markup(f"{fence}{language}\n{text}\n{fence}")


@lru_cache(maxsize=4096)
def escaped(text: str) -> str:
    unlinked = _LINK_START.sub(lambda found: found[0] + _BREAK, one_line(text))
    escaped = _SYNTAX.sub(lambda found: _reference(found[0]), unlinked)
    escaped = _LIST_NUMBER.sub(lambda found: found[1] + _reference(found[2]), escaped)
    return escaped.replace(_BREAK, _reference(_BREAK))


def _reference(character: str) -> str:
    # GitHub documents the span as the way to keep a dollar sign out of mathematics.
    return "<span>$</span>" if character == "$" else f"&#{ord(character)};"
