"""What `history` found: for a terminal, as Markdown and as JSON."""

import json
import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TextIO
from urllib.parse import quote

from rich.console import Console
from rich.text import Text

from ci_bench.history.timeline import Change, ChangeGroup, History
from ci_bench.report import wording
from ci_bench.report.exports import spelled_out
from ci_bench.report.markdown import as_markdown, code
from ci_bench.report.wording import counted, cut_to_bytes, one_line, short_commit, shortened

_CAUSES = {
    "fingerprint": "the runner changed ({})",
    "benchmark": "{}",
    "environment": "{}, so something changed on the runner",
}


@dataclass(frozen=True)
class ChangeEntry:
    verdict: str
    change: str
    """Empty where there is no ratio."""
    name: str
    place: str
    values: str
    undone: bool


@dataclass(frozen=True)
class GroupEntry:
    is_drift: bool
    commit: str
    commit_range: tuple[str, str]
    date: str
    tally: str
    """Such as "3 slower, 1 faster"."""
    excuse: str
    """A sentence, where the commit is not to blame."""
    changes: list[ChangeEntry]


def group_entries(groups: Sequence[ChangeGroup]) -> list[GroupEntry]:
    ids: dict[str, set[str]] = defaultdict(set)
    for case in (change.timeline.case for group in groups for change in group.changes):
        ids[case.title].add(case.id)
    ambiguous = {title for title, found in ids.items() if len(found) > 1}
    return [
        GroupEntry(
            is_drift=group.kind == "drift",
            commit=group.commit,
            commit_range=group.commit_range,
            date=group.time.date().isoformat(),
            tally=tally(map(verdict, group.changes)),
            excuse=_excuse(group),
            changes=[_change_entry(change, ambiguous) for change in group.changes],
        )
        for group in groups
    ]


def verdict(change: Change) -> str:
    if change.timeline.metric:
        return "worse" if change.is_regression else "better"
    return "slower" if change.is_regression else "faster"


def tally(verdicts: Iterable[str]) -> str:
    counts = Counter(verdicts)
    words = ("slower", "worse", "faster", "better")
    return ", ".join(f"{counts[word]:,} {word}" for word in words if counts[word])


def _excuse(group: ChangeGroup) -> str:
    if group.cause == "commit":
        return ""
    return f"Not blamed on the code: {_CAUSES[group.cause].format(group.explanation)}."


def _change_entry(change: Change, ambiguous: set[str]) -> ChangeEntry:
    timeline = change.timeline
    name = timeline.case.id if timeline.case.title in ambiguous else timeline.case.title
    levels = (wording.quantity(one, timeline.unit) for one in (change.before, change.after))
    return ChangeEntry(
        verdict=verdict(change),
        change=wording.change(change.ratio),
        name=f"{name}: {timeline.metric.name}" if timeline.metric else name,
        place=f"{timeline.backend} ({timeline.runner})",
        values=" → ".join(levels),
        undone=change.undone,
    )


_UNFOLDED_ROWS = 10
_LONGEST_TEXT = 300
_HEADER = "| Case | Backend | Change | Level |\n|---|---|---|---|\n"


def render_history_markdown(
    groups: Sequence[ChangeGroup], *, repository_url: str | None = None, limit: int | None = None
) -> str:
    """A section for each group, under no title. `limit` is in UTF-8 bytes.

    To fit, it first cuts long groups down to their worst rows, and then drops the last groups.
    """
    if not groups:
        return cut_to_bytes("No lasting change.\n", limit)
    entries = group_entries(groups)
    site = quote((repository_url or "").rstrip("/"), safe="%/:@+,")
    whole = "\n".join(_section(one, site, folded=True) for one in entries)
    if limit is None or len(whole.encode()) <= limit:
        return whole
    sections = [_section(one, site, folded=False) for one in entries]
    ends = list(accumulate(len(section.encode()) + 1 for section in sections))
    kept = bisect_right(ends, limit - len(_left_out(len(groups))))
    return cut_to_bytes("\n".join([*sections[:kept], _left_out(len(groups) - kept)]), limit)


def _left_out(groups: int) -> str:
    what = f"{counted(groups, 'more group')} did not fit" if groups else "Not every row fits"
    return f"{what}; `ci-bench history --format markdown` lists all.\n"


def _section(group: GroupEntry, site: str, *, folded: bool) -> str:
    old, new = group.commit_range
    commits = _link(f"{short_commit(old)}..{short_commit(new)}", site, f"compare/{old}...{new}")
    if group.is_drift:
        blocks = [f"### {group.tally}, by slow drift", f"Over {commits}, up to {group.date}."]
    else:
        commit = _link(short_commit(group.commit), site, f"commit/{group.commit}")
        blocks = [f"### {group.tally} at {commit}", f"Measured {group.date}. Range: {commits}."]
    if group.excuse:
        blocks[-1] += f" **{_text(group.excuse)}**"
    blocks.append(_table(group.changes[:_UNFOLDED_ROWS]))
    if rest := group.changes[_UNFOLDED_ROWS:]:
        more = f"and {len(rest):,} more"
        fold = f"<details><summary>{more}</summary>\n\n{_table(rest)}\n\n</details>"
        blocks.append(fold if folded else more)
    return "\n\n".join(blocks) + "\n"


def _table(changes: Sequence[ChangeEntry]) -> str:
    return _HEADER + "\n".join(map(_row, changes))


def _row(one: ChangeEntry) -> str:
    change = f"{one.change} {one.verdict}{', undone since' if one.undone else ''}".strip()
    name = code(shortened(one.name, _LONGEST_TEXT))
    return f"| {name} | {_text(one.place)} | {change} | {_text(one.values)} |"


def _link(label: str, site: str, path: str) -> str:
    return f"[`{label}`]({site}/{path})" if site else f"`{label}`"


def _text(text: str) -> str:
    return str(as_markdown(shortened(text, _LONGEST_TEXT)))


_SHOWN_IN_FULL = 100
_GROUPS_SHOWN = 20
_CHANGES_SHOWN = 5
_STYLES = {"slower": "bold red", "worse": "bold red", "faster": "green", "better": "green"}


def print_history(history: History, file: TextIO) -> None:
    in_full = len(history.changes) <= _SHOWN_IN_FULL
    groups = group_entries(history.groups if in_full else history.groups[:_GROUPS_SHOWN])
    lines = [
        line
        for group in reversed(groups)
        for line in (*_group(group, None if in_full else _CHANGES_SHOWN), Text())
    ]
    lines.append(Text(summary(history), "bold"))
    if not in_full:
        hint = "Narrow it with -k, --backend or --runner; --format markdown and json list all."
        lines.append(Text(f"This is the newest {counted(len(groups), 'group')}, in short. {hint}"))
    Console(file=file).print(*lines, sep="\n", soft_wrap=True)


def summary(history: History) -> str:
    scope = f"{len(history.timelines):,} series over {counted(len(history.commits), 'commit')}"
    if not history.groups:
        return f"No lasting change in {scope}."
    found = f"{counted(len(history.changes), 'lasting change')} in {scope}"
    return f"{found}: {tally(map(verdict, history.changes))}."


def _group(group: GroupEntry, most: int | None) -> Iterator[Text]:
    commits = "..".join(map(short_commit, group.commit_range))
    where = f"{short_commit(group.commit)} (range {commits})"
    if group.is_drift:
        where = f"drift over {commits}"
    yield Text(f"{group.date}  {where}: {group.tally}", "bold")
    if group.excuse:
        yield Text(f"  {one_line(group.excuse)}", "yellow")
    shown = group.changes[:most]
    yield from _changes(shown)
    if rest := group.changes[len(shown) :]:
        yield Text(f"  and {len(rest):,} more", "dim")


def _changes(changes: Sequence[ChangeEntry]) -> Iterator[Text]:
    width = max(5, *(len(one.change) for one in changes))
    for one in changes:
        yield Text.assemble(
            (f"  {one.verdict:6}  {one.change:>{width}}  ", _STYLES[one.verdict]),
            one_line(f"{one.name} on {one.place}"),
            (f"  {one_line(one.values)}{'; undone since' if one.undone else ''}", "dim"),
        )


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
