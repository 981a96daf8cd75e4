"""What `history` found: for a terminal, as Markdown and as JSON."""

import json
import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import TextIO
from urllib.parse import quote

from ci_bench.history.timeline import Change, ChangeGroup, History
from ci_bench.report import wording
from ci_bench.report.document import (
    Block,
    Code,
    Column,
    Either,
    Fold,
    Inline,
    Item,
    Link,
    List,
    Paragraph,
    Section,
    Style,
    Styled,
    Table,
    Text,
    joined,
    strong,
)
from ci_bench.report.entries import measure_name, verdict_word
from ci_bench.report.exports import spelled_out
from ci_bench.report.listings import VERDICT_STYLES
from ci_bench.report.markdown import to_markdown
from ci_bench.report.terminal import print_document
from ci_bench.report.wording import counted, cut_to_bytes, short_commit

_CAUSES = {
    "fingerprint": "the runner changed ({})",
    "benchmark": "{}",
    "environment": "{}, so something changed on the runner",
}
_LONGEST_TEXT = 300
_UNFOLDED_ROWS = 10
_COLUMNS = [Column([title]) for title in ("Case", "Backend", "Change", "Level")]
_SHOWN_IN_FULL = 100
"""With more changes than this, a terminal shows only the newest groups, and the worst of each."""
_GROUPS_SHOWN = 20
_CHANGES_SHOWN = 5


def print_history(history: History, file: TextIO) -> None:
    """Print the changes. The newest come last, where the screen stops scrolling."""
    in_full = len(history.changes) <= _SHOWN_IN_FULL
    groups = history.groups if in_full else history.groups[:_GROUPS_SHOWN]
    sections = _Sections(groups)
    most = None if in_full else _CHANGES_SHOWN
    blocks: list[Block] = [sections.of(group, most) for group in reversed(groups)]
    blocks.append(Paragraph(summary(history), Style.STRONG))
    if not in_full:
        hint = "Narrow it with -k, --backend or --runner; --format markdown and json list all."
        newest = counted(len(groups), "group")
        blocks.append(Paragraph(f"This is the newest {newest}, in short. {hint}"))
    print_document(blocks, file, wrap=False)


def render_history_markdown(
    groups: Sequence[ChangeGroup], *, repository_url: str | None = None, limit: int | None = None
) -> str:
    """Render a section for each group, under no title, within `limit` bytes of UTF-8.

    To fit, it first cuts long groups down to their worst rows, and then drops the last groups.
    """
    if not groups:
        return cut_to_bytes("No lasting change.\n", limit)
    sections = _Sections(groups, quote((repository_url or "").rstrip("/"), safe="%/:@+,"))
    whole = to_markdown(sections.of(group, None) for group in groups) + "\n"
    if limit is None or len(whole.encode()) <= limit:
        return whole
    short = [to_markdown([sections.of(group, _UNFOLDED_ROWS)]) + "\n" for group in groups]
    ends = list(accumulate(len(section.encode()) + 1 for section in short))
    kept = bisect_right(ends, limit - len(_left_out(len(groups))))
    return cut_to_bytes("\n".join([*short[:kept], _left_out(len(groups) - kept)]), limit)


def summary(history: History) -> str:
    scope = f"{len(history.timelines):,} series over {counted(len(history.commits), 'commit')}"
    if not history.groups:
        return f"No lasting change in {scope}."
    found = f"{counted(len(history.changes), 'lasting change')} in {scope}"
    return f"{found}: {_tally(history.changes)}."


def verdict(change: Change) -> str:
    return verdict_word(change.timeline.measure, "slower" if change.is_regression else "faster")


def _tally(changes: Iterable[Change]) -> str:
    """Count the changes by verdict, as in "3 slower, 1 faster"."""
    counts = Counter(map(verdict, changes))
    words = ("slower", "worse", "faster", "better")
    return ", ".join(f"{counts[word]:,} {word}" for word in words if counts[word])


def _left_out(groups: int) -> str:
    what = f"{counted(groups, 'more group')} did not fit" if groups else "Not every row fits"
    return f"{what}; `ci-bench history --format markdown` lists all.\n"


class _Sections:
    """Makes a section of each of these groups. `site` is the address of the repository."""

    def __init__(self, groups: Sequence[ChangeGroup], site: str = "") -> None:
        self._site = site
        self._ids_by_title: dict[str, set[str]] = defaultdict(set)
        for case in (change.timeline.case for group in groups for change in group.changes):
            self._ids_by_title[case.title].add(case.id)

    def of(self, group: ChangeGroup, most: int | None) -> Section:
        """Show at most `most` of the group's changes, and count the rest."""
        title, when = self._title_and_date(group)
        cause = Text("")
        if group.cause != "commit":
            reason = _CAUSES[group.cause].format(group.explanation)
            cause = Text(f"Not blamed on the code: {reason}.", _LONGEST_TEXT)
        shown = group.changes[:most]
        terminal: list[Block] = [
            Paragraph(cause, Style.WARNING),
            List([self._item(one, group) for one in shown], label_aligns=("left", "right")),
        ]
        rows = [self._row(one, group) for one in shown]
        columns = _COLUMNS if group.shared_range else [*_COLUMNS, Column(["Range"])]
        markdown: list[Block] = [
            Paragraph(joined(" ", [when, cause and strong(cause)])),
            Table(columns, rows[:_UNFOLDED_ROWS]),
        ]
        if folded := rows[_UNFOLDED_ROWS:]:
            markdown.append(Fold(f"and {len(folded):,} more", [Table(columns, folded)]))
        rest = len(group.changes) - len(shown)
        more = Paragraph(f"and {rest:,} more" if rest else "", Style.FAINT)
        return Section(title, [Either(terminal, markdown), more], level=3)

    def _title_and_date(self, group: ChangeGroup) -> tuple[Inline, Inline]:
        """A terminal has the date in the title, and Markdown in a sentence beneath it.

        Where the ranges differ, each change gives its own, and the title gives none.
        """
        commits = self._range(group.shared_range) if group.shared_range else ""
        date, tally = group.time.date().isoformat(), _tally(group.changes)
        if group.kind == "drift":
            over = (" over ", commits) if commits else ""
            return (
                Either((f"{date}  drift", over, f": {tally}"), f"{tally}, by slow drift"),
                ("Over ", commits, f", up to {date}.") if commits else f"Up to {date}.",
            )
        commit = self._link(short_commit(group.commit), f"commit/{group.commit}")
        terminal = (f"{date}  ", commit, (" (range ", commits, ")") if commits else "", ": ", tally)
        return (
            Either(terminal, (f"{tally} at ", commit)),
            (f"Measured {date}.", (" Range: ", commits, ".") if commits else ""),
        )

    def _range(self, commit_range: tuple[str, str]) -> Inline:
        old, new = commit_range
        return self._link(f"{short_commit(old)}..{short_commit(new)}", f"compare/{old}...{new}")

    def _item(self, change: Change, group: ChangeGroup) -> Item:
        name, place, levels = self._describe(change)
        style = VERDICT_STYLES["slower" if change.is_regression else "faster"]
        labels = f"{verdict(change):6}", f"{wording.change(change.ratio):>5}"
        own: Inline = "" if group.shared_range else ("; range ", self._range(change.commit_range))
        note = Styled(("  ", levels, own, "; undone since" if change.undone else ""), Style.SMALL)
        line = Paragraph((name, " on ", place, note))
        return Item([line], [Styled(label, style) for label in labels])

    def _row(self, change: Change, group: ChangeGroup) -> list[Inline]:
        name, place, levels = self._describe(change)
        size = joined(" ", [wording.change(change.ratio), verdict(change)])
        own = [] if group.shared_range else [self._range(change.commit_range)]
        return [name, place, (size, ", undone since" if change.undone else ""), levels, *own]

    def _describe(self, change: Change) -> tuple[Code, Text, Text]:
        """Return what changed, where, and from which level to which."""
        timeline, case = change.timeline, change.timeline.case
        name = case.id if len(self._ids_by_title[case.title]) > 1 else case.title
        metric, unit = measure_name(timeline.measure), timeline.measure.unit
        levels = (wording.quantity(one, unit) for one in (change.before, change.after))
        return (
            Code(f"{name}: {metric}" if metric else name, _LONGEST_TEXT),
            Text(f"{timeline.backend} ({timeline.runner})", _LONGEST_TEXT),
            Text(" → ".join(levels), _LONGEST_TEXT),
        )

    def _link(self, label: str, path: str) -> Inline:
        return Link(Code(label), f"{self._site}/{path}") if self._site else Code(label)


def render_history_json(history: History) -> str:
    changes = [_json_change(one, group) for group in history.groups for one in group.changes]
    return json.dumps({"changes": spelled_out(changes)}, indent=2) + "\n"


def _json_change(change: Change, group: ChangeGroup) -> dict[str, object]:
    timeline, ratio = change.timeline, change.ratio
    return {
        "id": timeline.case.id,
        "benchmark": timeline.case.benchmark,
        "params": timeline.case.params,
        "backend": timeline.backend,
        "runner": timeline.runner,
        "commit": change.commit,
        "ratio": ratio if ratio and math.isfinite(ratio) else None,
        "range": change.commit_range,
        "kind": change.kind,
        "metric": timeline.metric and timeline.metric.model_dump(),
        "before": change.before,
        "after": change.after,
        "regression": change.is_regression,
        "undone": change.undone,
        "cause": change.cause,
        "explanation": change.explanation or None,
        "group": group.key,
    }
