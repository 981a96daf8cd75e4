"""Keeping users' text as text, in GitHub's Markdown.

Escapes are character references, since a backslash does nothing inside HTML such as `<summary>`.
GitHub finds mentions, references and emoji after it has resolved both, so those are broken with a
zero-width space.
"""

import html
import re
from functools import lru_cache

from markupsafe import Markup

from ci_bench.report.wording import one_line, printable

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


class Text(str):
    """Jinja escapes it as Markdown even where it is joined to markup."""

    def __html__(self) -> str:
        return _escaped(self)


def as_markdown(value: object) -> Markup:
    """Applied to everything that a template prints."""
    if isinstance(value, Markup):
        return value
    return Markup("" if value is None else _escaped(str(value)))


def code(value: object) -> Markup:
    text = one_line(str(value))
    if _UNSAFE_IN_BACKTICKS.search(text):
        return Markup(f"<code>{_escaped(text)}</code>")
    return Markup(f"`{text}`" if text else "")


def with_code(value: object) -> Markup:
    """Text in which names stand between backticks."""
    pieces = re.split(r"( ?)`([^`]*)`( ?)", one_line(str(value)))
    render = (as_markdown, Markup, code, Markup)  # Escaping would trim the spaces.
    return Markup("").join(render[number % 4](piece) for number, piece in enumerate(pieces))


def code_block(value: object, language: str = "text") -> Markup:
    """It must stand at the start of a line, after an empty one."""
    text = printable(str(value))
    if "<!--" in text:
        # Verbatim, this could pass for the hidden marker of another comment.
        return Markup(f"<pre>{html.escape(text)}</pre>")
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return Markup(f"{fence}{language}\n{text}\n{fence}")


@lru_cache(maxsize=4096)
def _escaped(text: str) -> str:
    unlinked = _LINK_START.sub(lambda found: found[0] + _BREAK, one_line(text))
    escaped = _SYNTAX.sub(lambda found: _reference(found[0]), unlinked)
    escaped = _LIST_NUMBER.sub(lambda found: found[1] + _reference(found[2]), escaped)
    return escaped.replace(_BREAK, _reference(_BREAK))


def _reference(character: str) -> str:
    # GitHub documents the span as the way to keep a dollar sign out of mathematics.
    return "<span>$</span>" if character == "$" else f"&#{ord(character)};"
