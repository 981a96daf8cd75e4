"""Groups of changes put into words, for the terminal and for Markdown."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ci_bench.history.timeline import Change, ChangeGroup
from ci_bench.report import wording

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
