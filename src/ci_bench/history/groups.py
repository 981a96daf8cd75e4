"""Gathering the changes that one commit or upgrade made, and choosing those worth reporting."""

import hashlib
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ci_bench.history.timeline import Change, ChangeGroup, History


def group_changes(changes: Iterable[Change]) -> list[ChangeGroup]:
    """Newest first."""
    alike: dict[tuple[str, str, str], list[Change]] = defaultdict(list)
    for change in changes:
        alike[change.kind, change.cause, change.explanation].append(change)
    gathered = [
        members
        for (kind, _, _), found in alike.items()
        for members in (_steps_together if kind == "step" else _drifts_together)(found)
    ]
    gathered.sort(key=lambda members: (_position(members[0]), members[0].time))
    groups, uses = [], Counter[str]()
    for members in gathered:
        key = _key(members)
        uses[key] += 1
        groups.append(_group(members, key if uses[key] == 1 else f"{key}-{uses[key]}"))
    return groups[::-1]


def _steps_together(steps: Sequence[Change]) -> Iterable[list[Change]]:
    """The sharpest step leads. A blurred one joins the nearest leader within its range."""
    groups: dict[int, list[Change]] = {}
    led: list[int] = []
    for step in sorted(steps, key=lambda step: (len(_span(step)), -step.size)):
        own, span = _position(step), _span(step)
        at = bisect_left(led, own)
        near = [one for one in led[max(at - 1, 0) : at + 1] if one in span or one == own]
        if near:
            groups[min(near, key=lambda one: abs(one - own))].append(step)
        else:
            groups[own] = [step]
            insort(led, own)
    return groups.values()


def _drifts_together(drifts: Sequence[Change]) -> Iterator[list[Change]]:
    """The longest drift leads those that cover more than half of it."""
    waiting = sorted(drifts, key=lambda drift: (-len(_span(drift)), -drift.size))
    spans = np.array([(_span(drift).start, _span(drift).stop) for drift in waiting])
    free = np.ones(len(waiting), bool)
    for at, (start, stop) in enumerate(spans):
        if free[at]:
            shared = np.minimum(spans[:, 1], stop) - np.maximum(spans[:, 0], start)
            joining = free & ((2 * shared > stop - start) | (spans == spans[at]).all(axis=1))
            free &= ~joining
            yield [waiting[one] for one in np.flatnonzero(joining)]


def _group(members: Sequence[Change], key: str) -> ChangeGroup:
    leader = members[0]
    return ChangeGroup(
        key=key,
        kind=leader.kind,
        commit=leader.commit,
        commit_range=leader.commit_range,
        time=leader.time,
        cause=leader.cause,
        explanation=leader.explanation,
        changes=sorted(members, key=lambda change: (not change.is_regression, -change.size)),
    )


def _key(members: Sequence[Change]) -> str:
    leader = members[0]
    if leader.kind == "step":
        subject = _commit_of_largest_jump(leader)
    else:
        # Both ends of a drift move as runs come in, so it goes by what drifts.
        timelines = (change.timeline for change in members)
        subject = min(f"{one.case.id} {one.backend} {one.runner}" for one in timelines)
    name = f"{leader.cause} {leader.explanation} {subject}".encode(errors="replace")
    return f"{leader.kind}-{hashlib.sha256(name).hexdigest()[:12]}"


def _commit_of_largest_jump(step: Change) -> str:
    """Later runs move the estimate within the range, and leave the jumps in it as they are."""
    values = step.timeline.values[step.last_before : step.first_after + 1]
    measured = np.flatnonzero(np.isfinite(values))
    jumps = np.diff(values[measured]) * np.sign(step.after - step.before)
    return str(step.timeline.commits[step.last_before + measured[jumps.argmax() + 1]])


def _position(change: Change) -> int:
    return int(change.timeline.positions[change.index])


def _span(change: Change) -> range:
    """The positions of the commits that may have made it."""
    positions = change.timeline.positions
    return range(positions[change.last_before] + 1, positions[change.first_after] + 1)


_CONFIRMING_POINTS = 5
_RECENT_POINTS = 50
_RECENT_SECONDS = 14 * 86400


def recent_regressions(history: History) -> list[ChangeGroup]:
    """What a maintainer can still act on, newest first. Each group holds only those changes."""
    newest = max((timeline.times.max() for timeline in history.timelines), default=0.0)
    since = newest - _RECENT_SECONDS
    groups = (
        replace(group, changes=[one for one in group.regressions if _is_news(one, since)])
        for group in history.groups
        if group.cause == "commit"
    )
    return [group for group in groups if group.changes]


def _is_news(change: Change, since: float) -> bool:
    timeline = change.timeline
    measured = np.flatnonzero(np.isfinite(timeline.values))
    points = np.count_nonzero(measured >= change.index)
    still_measured = timeline.times[measured].max() >= since
    confirmed = change.kind == "drift" or points >= _CONFIRMING_POINTS
    recent = points <= _RECENT_POINTS or timeline.times[change.index] >= since
    return bool(still_measured and confirmed and recent and not change.undone)
