"""Groups of changes as Markdown, for a job summary or an issue."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from urllib.parse import quote

from ci_bench.history.timeline import ChangeGroup
from ci_bench.history.view import ChangeEntry, GroupEntry, group_entries
from ci_bench.report.markdown_text import as_markdown, code
from ci_bench.report.wording import counted, cut_to_bytes, short_commit, shortened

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
