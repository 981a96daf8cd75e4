"""Which regressions of a history are worth telling a maintainer about."""

from dataclasses import replace

import numpy as np

from ci_bench.history.timeline import Change, ChangeGroup, History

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
