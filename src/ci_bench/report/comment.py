"""The pull request comment and the job summary: a template, given as much of the report as fits."""

import re
import traceback
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

from jinja2 import FunctionLoader, StrictUndefined, TemplateNotFound, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from ci_bench.errors import ExitStatus, UsageError
from ci_bench.model.record import name_some
from ci_bench.report.markdown import Text, as_markdown, code, code_block, with_code
from ci_bench.report.sweep import Cell, Line, Sweep, Table, sweep_of
from ci_bench.report.view import Report
from ci_bench.report.web import built_in_folder
from ci_bench.report.wording import counted, cut_to_bytes, one_line, short_commit, shortened

BUILT_IN = "comment.md.j2"
# No file name, so that a user's own comment.md.j2 can extend ours.
_USERS = "<user's template>"
_FENCE_OR_GAP = re.compile(r"^(`{3,}).*?^\1$|^<pre>.*?</pre>|(\n{3,})", re.MULTILINE | re.DOTALL)


class _Sandbox(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        # Our rows hold only plain data, and checking each field is most of a big report's time.
        if type(obj) is SimpleNamespace and attribute in obj.__dict__:
            return obj.__dict__[attribute]
        return super().getattr(obj, attribute)


class CommentTemplate:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._environment = _Sandbox(
            loader=FunctionLoader(self._load),
            undefined=StrictUndefined,
            autoescape=True,
            finalize=as_markdown,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        self._environment.filters.update(code=code, code_block=code_block, with_code=with_code)

    def render(self, variables: Mapping[str, object]) -> str:
        try:
            template = self._environment.get_template(_USERS if self._path else BUILT_IN)
            text = template.render(variables)
        except UsageError:
            raise
        except Exception as error:
            if self._path is None:
                raise
            raise UsageError(one_line(self._describe(error))) from error
        # Empty blocks leave gaps.
        return (
            _FENCE_OR_GAP.sub(lambda found: "\n\n" if found[2] else found[0], text).strip() + "\n"
        )

    def _load(self, name: str) -> tuple[str, str, None] | None:
        path = {BUILT_IN: built_in_folder() / BUILT_IN, _USERS: self._path}.get(name)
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
            problem = f'there is no template "{error.name}" to build on, only "{BUILT_IN}"'
        return f"template {self._path}{f', line {lines[-1]}' if lines else ''}: {problem}"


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
    return f"| {label} | {' | '.join(map(_markdown_cell, line.cells))} |\n"


def _markdown_cell(cell: Cell) -> str:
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


# The lists of a report, in the order in which they get room.
_URGENT = (
    *(
        "regressions",
        "errors",
        "outputs",
        "absences",
        "backends",
        "accepted",
        "caveats",
        "commands",
    ),
)
_FOLDED = ("improvements", "known_errors", "others")
_FIRST_FEW = 10
_FIRST_TRIAL = 1000
_NAMES_PER_ERROR = 20
_LENGTHS = {
    **{"details": 3000, "caveats": 1000, "message": 500, "summary": 500, "names": 120},
    "commands": None,
}
_USUAL_LENGTH = 300
_SHARE_FOR_SWEEP = 0.7


@dataclass(frozen=True)
class AcceptLabel:
    name: str
    added: bool = False
    by: str = ""


def render_markdown(
    report: Report,
    *,
    template: Path | None = None,
    limit: int | None = None,
    details_url: str | None = None,
    commit: str | None = None,
    label: AcceptLabel | None = None,
) -> str:
    """`limit` is in UTF-8 bytes. `commit` is shown in place of the one that was measured."""
    layout = CommentTemplate(template)
    link = _address(details_url or "")
    sweep = sweep_markdown(report, limit and int(limit * _SHARE_FOR_SWEEP))
    constants = {
        "headline": Text(report.headline),
        "status": _for_template(report.status),
        "counts": _for_template(report.counts),
        "compared": report.compared,
        "thresholds": Text(report.thresholds),
        "only_waiting": report.only_waiting,
        "commit": short_commit(commit or report.commit),
        "base_commit": short_commit(report.base_commit),
        "dirty": report.dirty,
        "details_url": link,
        "label": _for_template(label),
        "sweep": Markup(sweep or ""),
    }
    # The tables of a sweep hold its other results. A user's template may still list them.
    unlisted = ("others",) if sweep and template is None else ()
    lists: dict[str, list[object]] = {
        name: [] if name in unlisted else getattr(report, name) for name in _URGENT + _FOLDED
    }
    totals = SimpleNamespace(**{name: len(items) for name, items in lists.items()})
    queue = _queue_for_room(lists)

    def render(room: int) -> str:
        kept = Counter(queue[:room])
        shown = {
            name: [_for_template(item, name) for item in items[: kept[name]]]
            for name, items in lists.items()
        }
        return layout.render(
            {**constants, **shown, "totals": totals, "left_out": len(queue) - room}
        )

    if limit is None:
        return render(len(queue))
    return _fullest(render, len(queue), limit) or _verdict_alone(report, link, limit)


def _address(url: str) -> Markup:
    return Markup(quote(url, safe="%/:?=&#+,;@~"))


def _for_template(value: object, field: str = "") -> object:
    """Plain data only, with no text so long that it would crowd out the other rows."""
    if isinstance(value, str) and field == "url":
        return _address(value)
    if isinstance(value, str):
        length = _LENGTHS.get(field, _USUAL_LENGTH)
        return Text(shortened(value, length) if length else value)
    if isinstance(value, ExitStatus):
        return value.name.lower()
    if isinstance(value, list):
        return [_for_template(item, field) for item in value[:_NAMES_PER_ERROR]]
    if is_dataclass(value):
        return SimpleNamespace(**{key: _for_template(one, key) for key, one in vars(value).items()})
    return value


def _queue_for_room(lists: dict[str, list[object]]) -> list[str]:
    """Each item's list. They take turns, so that a flood of errors cannot hide a regression."""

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
    """Found by trial, since only rendering tells how much room a user's template takes."""
    best = None
    fits, too_many = -1, items + 1
    # A few percent of the room are not worth another trial.
    room = min(items, _FIRST_TRIAL)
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
    """For a template that is too long even with no rows."""
    rest = f"[the full report]({link})" if link else "the full report"
    text = f"**{as_markdown(report.headline)}**\n\nThe rest did not fit; see {rest}.\n"
    return cut_to_bytes(text, limit)
