"""What the self-contained HTML pages share: templates, their filters, and data for scripts."""

import math
import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from ci_bench.report.wording import printable

_LONGEST_WHOLE_PART = 24


def built_in_folder() -> Path:
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "templates"
    return in_wheel if in_wheel.is_dir() else package.parents[1] / "templates"


def html_environment() -> Environment:
    """Return an environment that escapes all that it prints.

    In a template, `{{ inline("page.css") }}` gives a built-in file as it is.
    """
    environment = Environment(
        loader=FileSystemLoader(built_in_folder()),
        undefined=StrictUndefined,
        autoescape=True,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["inline"] = _inline
    environment.filters["printable"] = printable
    environment.filters.update(breakable=_breakable, with_code=_with_code, number=_script_number)
    return environment


def script_json(value: object) -> Markup:
    """Write JSON in which no text can end the `<script>` around it. It must hold no NaN."""
    return htmlsafe_json_dumps(value, allow_nan=False, separators=(",", ":"))


def _inline(name: str) -> Markup:
    return Markup((built_in_folder() / name).read_text(encoding="utf-8"))


def _breakable(name: str) -> Markup:
    """Let a name wrap between its parts, and a long part at its punctuation."""
    pieces = [
        piece
        for part in re.split(r"(?<=[/,[ ])|(?<=::)", printable(name))
        for piece in (re.split(r"(?<=[_.=])", part) if len(part) > _LONGEST_WHOLE_PART else [part])
    ]
    marked = Markup("<wbr>").join(filter(None, pieces))
    return Markup(re.sub("(?<= )<wbr>|<wbr>(?= )", "", marked))  # A space needs no help.


def _with_code(sentence: str) -> Markup:
    """Set the names that stand between backticks as code."""
    parts = re.split(r"`([^`]*)`", printable(sentence))
    return Markup().join(
        Markup("<code>{}</code>").format(_breakable(part)) if index % 2 else part
        for index, part in enumerate(parts)
    )


def _script_number(value: float | None) -> str | None:
    """Spell a number as JavaScript reads it."""
    if value is None or math.isnan(value):
        return None
    return repr(float(value)).replace("inf", "Infinity")


def _shown(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return "" if value is None else value
