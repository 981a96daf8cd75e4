"""The comment and the job summary: a template, given as much of the report as fits."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

from markupsafe import Markup

from ci_bench.errors import ExitStatus
from ci_bench.report.comment_template import CommentTemplate
from ci_bench.report.markdown_text import Text, as_markdown
from ci_bench.report.sweep.markdown import sweep_markdown
from ci_bench.report.view import Report
from ci_bench.report.wording import cut_to_bytes, short_commit, shortened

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
