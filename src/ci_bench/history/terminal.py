"""A history for a terminal or a log. The newest comes last, where the screen stops scrolling."""

from collections.abc import Iterator, Sequence
from typing import TextIO

from rich.console import Console
from rich.text import Text

from ci_bench.history.timeline import History
from ci_bench.history.view import ChangeEntry, GroupEntry, group_entries, tally, verdict
from ci_bench.report.wording import counted, one_line, short_commit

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
