"""The pull request comment and the job summary: a template, given as much of the report as fits."""

import re
import traceback
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import is_dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

from jinja2 import (
    FunctionLoader,
    StrictUndefined,
    TemplateNotFound,
    TemplateSyntaxError,
    pass_context,
)
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from ci_bench.errors import UsageError
from ci_bench.model.record import name_some
from ci_bench.report import case_lists, listings
from ci_bench.report.document import Block, List, Paragraph, chosen
from ci_bench.report.markdown import as_markdown, code, code_block, escaped, to_markdown, with_code
from ci_bench.report.sections import SECTIONS, Contents, all_fine
from ci_bench.report.sections import AcceptLabel as AcceptLabel
from ci_bench.report.sweep import CommentSection, comment_sections, sweep_of
from ci_bench.report.view import Report
from ci_bench.report.web import built_in_folder
from ci_bench.report.wording import counted, cut_to_bytes, one_line, short_commit, shortened

_BUILT_IN = "comment.md.j2"
# This is no file name, so that a user's own comment.md.j2 can extend ours.
_USERS = "<user's template>"
_FENCE_OR_GAP = re.compile(r"^(`{3,}).*?^\1$|^<pre>.*?</pre>|(\n{3,})", re.MULTILINE | re.DOTALL)
_LISTINGS: dict[str, Callable[[Any], Block]] = {
    "absence_list": listings.absence_list,
    "caveat_list": listings.caveat_list,
    "error_list": listings.error_list,
    "output_list": listings.output_list,
    "profile": case_lists.profile,
    "status_table": listings.status_table,
}
_CASE_LISTINGS: dict[str, Callable[[Any], Block]] = {
    "change_list": case_lists.change_list,
    "result_table": case_lists.result_table,
}

# The lists of a report, in the order in which they get room.
_URGENT = (
    *("regressions", "errors", "outputs", "absences", "unjudged", "omissions"),
    *("backends", "accepted", "caveats", "commands"),
)
_FOLDED = ("improvements", "known_errors", "not_benchmarked", "others")
_FIRST_FEW = 10
_FIRST_TRY = 1000
_NAMES_PER_ERROR = 20
# The most characters that a template gets of each field. A command is useless once cut.
_LENGTHS = {
    **{"details": 3000, "caveats": 1000, "message": 500, "summary": 500, "names": 120},
    "omissions": 1000,
    "commands": None,
}
_USUAL_LENGTH = 300
_SHARE_FOR_SWEEP = 0.7
_NO_ROOM = "The tables did not fit.\n"


def render_markdown(
    report: Report,
    *,
    template: Path | None = None,
    limit: int | None = None,
    details_url: str | None = None,
    commit: str | None = None,
    label: AcceptLabel | None = None,
) -> str:
    """Render the comment within `limit` bytes of UTF-8.

    `commit` is shown in place of the one that was measured.
    """
    link = _address(details_url or "")
    sweep = sweep_markdown(report, limit and int(limit * _SHARE_FOR_SWEEP))
    if template is None:
        # The tables of a sweep hold its other results. A user's template may still list them.
        report = replace(report.by_case(), others=[]) if sweep else report.by_case()
    layout = _Template(template, report)
    lists: dict[str, list[object]] = {name: getattr(report, name) for name in _URGENT + _FOLDED}
    constants = {
        "headline": _TemplateText(report.headline),
        "status": report.status.name.lower(),
        "all_fine": all_fine(report),
        "counts": report.counts,
        "compared": report.compared,
        "thresholds": _TemplateText(report.thresholds),
        "only_waiting": report.outcome.only_waiting,
        "commit": short_commit(commit or report.commit),
        "base_commit": short_commit(report.base_commit),
        "dirty": report.dirty,
        "details_url": link,
        "label": _for_template(label),
        "sweep": Markup(sweep or ""),
        "totals": SimpleNamespace(**{name: len(items) for name, items in lists.items()}),
    }
    queue = _queue_for_room(lists)

    def render(room: int) -> str:
        kept = Counter(queue[:room])
        shown = {
            name: [_for_template(item, name) for item in items[: kept[name]]]
            for name, items in lists.items()
        }
        return layout.render({**constants, **shown, "left_out": len(queue) - room})

    if limit is None:
        return render(len(queue))
    return _fullest(render, len(queue), limit) or _verdict_alone(report, link, limit)


def sweep_markdown(report: Report, limit: int | None) -> str | None:
    """Render a sweep's tables within `limit` bytes of UTF-8. Return None for any other report."""
    sweep = sweep_of(report)
    if sweep is None:
        return None
    sections = comment_sections(sweep)
    whole = "".join(_first_rows(section, section.rows) for section in sections)
    if limit is None or _size(whole) <= limit:
        return whole
    room = limit
    while room >= 0:
        tables, notice = _fitted(sections, room)
        if _size(tables + notice) <= limit:
            return tables + notice
        room = limit - _size(notice)
    return _NO_ROOM if _size(_NO_ROOM) <= limit else ""


class _TemplateText(str):
    """Users' text in a template. Jinja escapes it as Markdown even where it is joined to markup."""

    def __html__(self) -> str:
        return escaped(self)


class _Template:
    """The comment's template, ours or a user's, in a sandbox."""

    def __init__(self, path: Path | None, report: Report) -> None:
        self._path = path
        self._environment = ImmutableSandboxedEnvironment(
            loader=FunctionLoader(self._load),
            undefined=StrictUndefined,
            autoescape=True,
            finalize=as_markdown,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )

        @pass_context
        def section(variables: Context, *names: str) -> Markup:
            contents = _contents(variables, report)
            blocks = [block for name in names for block in SECTIONS[name](contents)]
            return _with_ending(blocks)

        self._environment.filters.update(code=code, code_block=code_block, with_code=with_code)
        self._environment.globals.update(section=section, listing=partial(_listing, report))

    def render(self, variables: Mapping[str, object]) -> str:
        try:
            template = self._environment.get_template(_USERS if self._path else _BUILT_IN)
            text = template.render(variables)
        except UsageError:
            raise
        except Exception as error:
            if self._path is None:
                raise
            raise UsageError(one_line(self._describe(error))) from error
        # Empty blocks leave runs of empty lines. Only those in a code block must stay.
        text = _FENCE_OR_GAP.sub(lambda found: "\n\n" if found[2] else found[0], text)
        return text.strip() + "\n"

    def _load(self, name: str) -> tuple[str, str, None] | None:
        path = {_BUILT_IN: built_in_folder() / _BUILT_IN, _USERS: self._path}.get(name)
        if path is None:
            return None
        try:
            return path.read_text(encoding="utf-8-sig"), str(path), None
        except OSError as error:
            raise UsageError(f"cannot read the template {path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise UsageError(f"the template {path} is not UTF-8 text") from error

    def _describe(self, error: Exception) -> str:
        # Jinja rewrites tracebacks so that they hold the template's own lines.
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(self._path)]
        problem = str(error)
        if isinstance(error, TemplateSyntaxError):
            lines, problem = [error.lineno], error.message or problem
        elif isinstance(error, TemplateNotFound):
            problem = f'there is no template "{error.name}" to build on, only "{_BUILT_IN}"'
        return f"template {self._path}{f', line {lines[-1]}' if lines else ''}: {problem}"


def _contents(variables: Context, report: Report) -> Contents:
    """Read what to show from the template's variables, which a user's template may have set."""
    fields: dict[str, Any] = {name: list(variables[name]) for name in _URGENT + _FOLDED}
    for name in ("headline", "compared", "thresholds", "commit", "base_commit", "dirty"):
        fields[name] = variables[name]
    left_out, label, url = (variables[name] for name in ("left_out", "label", "details_url"))
    return Contents(replace(report, **fields), report, left_out, label, url)


def _with_ending(blocks: Sequence[Block]) -> Markup:
    """Render blocks so that a template's next line continues a paragraph, but no list or table."""
    text = to_markdown(blocks)
    if not text:
        return Markup()
    *_, last = chosen(blocks, "markdown")
    return Markup(text + ("\n" if isinstance(last, Paragraph) else "\n\n"))


def _listing(report: Report, name: str, entries: Any) -> Markup:
    """Render the body of one of the template's macros. A tight list or a table can be continued."""
    if name in _CASE_LISTINGS:
        block = _CASE_LISTINGS[name](report.cases_of(entries))
    else:
        block = _LISTINGS[name](entries)
    text = to_markdown([block])
    loose = isinstance(block, List) and block.kind in ("spaced", "quoted")
    return Markup(text and text + ("\n\n" if loose else "\n"))


def _address(url: str) -> Markup:
    return Markup(quote(url, safe="%/:?=&#+,;@~"))


def _for_template(value: object, field: str = "") -> object:
    """Copy a value, with no text so long that it would crowd out the other entries."""
    if isinstance(value, str) and field == "url":
        return _address(value)
    if isinstance(value, str):
        length = _LENGTHS.get(field, _USUAL_LENGTH)
        return _TemplateText(shortened(value, length) if length else value)
    if isinstance(value, list):
        return [_for_template(item, field) for item in value[:_NAMES_PER_ERROR]]
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{key: _for_template(one, key) for key, one in vars(value).items()})
    return value


def _queue_for_room(lists: dict[str, list[object]]) -> list[str]:
    """Name the list of each entry, in the order in which the entries get room.

    The lists take turns, so that a flood of errors cannot hide a regression.
    """

    def in_turns(names: tuple[str, ...], start: int, stop: int | None) -> list[str]:
        turns = [(turn, name) for name in names for turn in range(len(lists[name]))[start:stop]]
        return [name for _, name in sorted(turns, key=lambda one: one[0])]

    return [
        *in_turns(_URGENT, 0, _FIRST_FEW),
        *in_turns(_FOLDED, 0, _FIRST_FEW),
        *in_turns(_URGENT, _FIRST_FEW, None),
        *(name for name in _FOLDED for _ in lists[name][_FIRST_FEW:]),
    ]


def _fullest(render: Callable[[int], str], items: int, limit: int) -> str | None:
    """Search for the most items that fit. Only rendering tells what room a template takes."""
    best = None
    fits, too_many = -1, items + 1
    # A few percent of the room are not worth another try.
    room = min(items, _FIRST_TRY)
    while too_many - fits > 1 + (max(fits, 0) // 16 if too_many <= items else 0):
        text = render(room)
        size = len(text.encode())
        if size <= limit:
            best, fits = text, room
            if size > 0.94 * limit:
                break
        else:
            too_many = room
        # Aim just below the limit, or at all the items where they might fit.
        guess = int(room * limit / size * 0.97)
        guess = items if guess > 0.9 * items and too_many > items else guess
        room = guess if fits < guess < too_many else (fits + too_many) // 2
    return best


def _verdict_alone(report: Report, link: str, limit: int) -> str:
    """Stand in for a template that is too long even with no entries."""
    rest = f"[the full report]({link})" if link else "the full report"
    text = f"**{as_markdown(report.headline)}**\n\nThe rest did not fit; see {rest}.\n"
    return cut_to_bytes(text, limit)


def _first_rows(section: CommentSection, rows: int) -> str:
    return str(_with_ending([section.cut_to(rows)]))


def _fitted(sections: list[CommentSection], room: int) -> tuple[str, str]:
    """Return as much of a sweep as fits in `room`, and a notice of the rest."""
    tables, cut = "", []
    for section in sections:
        rows = _rows_that_fit(section, room - _size(tables))
        tables += _first_rows(section, rows)
        if rest := section.rows - rows:
            cut.append(f"{counted(rest, 'row')} of “{shortened(section.title, 40)}”")
    left_out = as_markdown(name_some(cut))
    return tables, f"Left out for lack of room: {left_out}. `ci-bench report` prints them all.\n"


def _rows_that_fit(section: CommentSection, room: int) -> int:
    counts = range(1, section.rows + 1)
    return bisect_right(counts, room, key=lambda rows: _size(_first_rows(section, rows)))


def _size(text: str) -> int:
    return len(text.encode())
