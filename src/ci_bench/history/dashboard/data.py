"""The dashboard's data: an overview for the lists, and every point of a case for its charts."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ci_bench.history.report import verdict
from ci_bench.history.timeline import Change, ChangeGroup, History, Timeline
from ci_bench.model.run import Failure
from ci_bench.report import wording
from ci_bench.report.wording import one_line, shortened

_POINTS = 40
_AROUND_CHANGE = 15
# A share of the largest value. Stretched to the full height, a steady case would look wild.
_LEAST_SPAN = 0.2


def recent_trend(timeline: Timeline) -> dict[str, object]:
    return {"heights": _heights(timeline.values[-_POINTS:]), "mark": None}


def trend_around(change: Change) -> dict[str, object]:
    """Return the sparkline of a change. `mark` is the index of the first new height."""
    values = change.timeline.values
    first = max(0, change.last_before - _AROUND_CHANGE)
    last = min(len(values) - 1, change.first_after + _AROUND_CHANGE)
    picked = np.linspace(first, last, min(_POINTS, last - first + 1)).round().astype(int)
    mark = int(np.searchsorted(picked, change.index)) if change.kind == "step" else None
    return {"heights": _heights(values[picked]), "mark": mark}


def _heights(values: NDArray[np.float64]) -> list[int | None]:
    finite = values[np.isfinite(values)]
    if not finite.size:
        return []
    low, high = finite.min(), finite.max()
    span = max(high - low, _LEAST_SPAN * np.abs(finite).max()) or 1.0
    heights = 50 + 100 * (values - (low + high) / 2) / span
    return [round(height) if np.isfinite(height) else None for height in heights.tolist()]


_MESSAGE_LENGTH = 300


def chart_data(timelines: Sequence[Timeline]) -> list[dict[str, object]]:
    return [
        {
            "positionSteps": _steps(timeline.positions),
            "timeSteps": _steps(timeline.times),
            "values": [rounded(value) for value in timeline.values.tolist()],
            "errors": {int(at): describe_failure(one) for at, one in timeline.errors.items()},
            "breaks": _breaks(timeline),
            "levels": [
                {
                    "start": int(level.start),
                    "stop": int(level.stop),
                    "value": rounded(level.value),
                    "low": rounded(level.low),
                    "high": rounded(level.high),
                }
                for level in timeline.levels
            ],
        }
        for timeline in timelines
    ]


def describe_failure(failure: Failure) -> str:
    return f"{failure.kind}: {shortened(one_line(failure.message), _MESSAGE_LENGTH)}"


def rounded(value: float) -> float | None:
    return float(f"{value:.6g}") if math.isfinite(value) else None


def _breaks(timeline: Timeline) -> dict[int, list[dict[str, str]]]:
    by_index = defaultdict(list)
    for one in timeline.breaks:
        described = {"cause": one.cause, "description": one_line(one.description)}
        by_index[int(one.index)].append(described)
    return by_index


def _steps(numbers: ArrayLike) -> list[int]:
    """Return the differences between neighbours, which take fewer digits than the numbers."""
    steps: list[int] = np.diff(np.asarray(numbers, dtype=np.int64), prepend=0).tolist()
    return steps


# A nightly or weekly tier lags its runner's other cases without having been removed.
_RETIRED_AFTER_SECONDS = 8 * 24 * 3600
# Longer than a month, so that a runner with a monthly schedule never counts as stopped.
_STOPPED_AFTER_SECONDS = 35 * 24 * 3600


def overview(history: History, cases: Sequence[Sequence[Timeline]]) -> dict[str, object]:
    """Return the data for the lists. Changes refer to timelines by their number across `cases`."""
    numbers = {one: n for n, one in enumerate(one for timelines in cases for one in timelines)}
    retired = _retired(history.timelines)
    return {
        "runners": _runners(history.timelines),
        "commitCount": len(history.commits),
        "cases": [
            {
                "id": timelines[0].case.id,
                "title": one_line(timelines[0].case.title),
                "file": one_line(timelines[0].case.file),
                "tags": sorted({tag for one in timelines for tag in one.case.tags}),
                "lineup": lineup,
                "timelines": [_timeline(one, one in retired) for one in timelines],
            }
            for timelines, lineup in zip(cases, _lineups(cases), strict=True)
        ],
        "groups": [_group(group, numbers) for group in history.groups],
    }


def _runners(timelines: Sequence[Timeline]) -> list[dict[str, object]]:
    """Tell when each runner last ran, and whether the others have long gone on without it."""
    last_runs = _last_runs(timelines)
    since = max(last_runs.values()) - _STOPPED_AFTER_SECONDS
    return [
        {"name": name, "lastRun": int(time), "stopped": time < since}
        for name, time in last_runs.items()
    ]


def _last_runs(timelines: Sequence[Timeline]) -> dict[str, float]:
    last_runs: dict[str, float] = defaultdict(float)
    for one in timelines:
        last_runs[one.runner] = max(last_runs[one.runner], float(one.times.max()))
    return last_runs


def _timeline(timeline: Timeline, retired: bool) -> dict[str, object]:
    measured = timeline.values[np.isfinite(timeline.values)]
    level = timeline.levels[-1] if timeline.levels else None
    noise = (level.high - level.low) / 2 / abs(level.value) if level and level.value else 0.0
    return {
        "backend": timeline.backend,
        "runner": timeline.runner,
        "metric": timeline.metric.name if timeline.metric else None,
        "unit": one_line(timeline.unit),
        "higherIsBetter": timeline.higher_is_better,
        "latest": rounded(measured[-1]) if measured.size else None,
        "level": rounded(level.value) if level else None,
        "noise": rounded(noise) or None,
        "lastRun": int(timeline.times.max()),
        "retired": retired,
        "failure": _failure(timeline),
        "trend": recent_trend(timeline),
    }


def _failure(timeline: Timeline) -> dict[str, object] | None:
    """Return the newest point's failure, and since when the case has failed without a pause."""
    first = last = len(timeline.values) - 1
    if last not in timeline.errors:
        return None
    while first - 1 in timeline.errors:
        first -= 1
    return {
        "message": describe_failure(timeline.errors[last]),
        "commit": str(timeline.commits[first]),
        "time": int(timeline.times[first]),
    }


def _retired(timelines: Sequence[Timeline]) -> set[Timeline]:
    """Return the timelines that their runner no longer measures."""
    newest_time = _last_runs(timelines)
    newest_position: dict[tuple[str, str], int] = defaultdict(int)
    for one in timelines:
        target = one.runner, one.backend
        newest_position[target] = max(newest_position[target], one.positions[-1])

    def is_retired(one: Timeline) -> bool:
        # The stand-in for a broken file or backend never passes: it is absent once that is mended.
        stands_in = not one.levels and one.case.is_stand_in
        if stands_in and one.positions[-1] < newest_position[one.runner, one.backend]:
            return True
        return bool(one.times.max() < newest_time[one.runner] - _RETIRED_AFTER_SECONDS)

    return set(filter(is_retired, timelines))


def _lineups(cases: Sequence[Sequence[Timeline]]) -> list[int]:
    """Give one number to cases that stand side by side: those of one title in other frameworks."""
    namesakes = defaultdict(list)
    for number, timelines in enumerate(cases):
        namesakes[timelines[0].case.title].append(number)
    lineups = list(range(len(cases)))
    for numbers in namesakes.values():
        frameworks = [name for n in numbers for name in {one.case.framework for one in cases[n]}]
        if len(set(frameworks)) == len(frameworks):
            for number in numbers:
                lineups[number] = numbers[0]
    return lineups


def _group(group: ChangeGroup, numbers: Mapping[Timeline, int]) -> dict[str, object]:
    return {
        "key": group.key,
        "kind": group.kind,
        "commit": group.commit,
        "sharedRange": group.shared_range,
        "time": int(group.time.timestamp()),
        "cause": group.cause,
        "explanation": one_line(group.explanation),
        "changes": [_change(change, numbers[change.timeline]) for change in group.changes],
    }


def _change(change: Change, timeline: int) -> dict[str, object]:
    return {
        "timeline": timeline,
        "index": int(change.index),
        "lastBefore": int(change.last_before),
        "range": change.commit_range,
        "positions": change.timeline.positions[[change.last_before, change.first_after]].tolist(),
        "commit": change.commit,
        "time": int(change.time.timestamp()),
        "explanation": one_line(change.explanation),
        "before": rounded(change.before),
        "after": rounded(change.after),
        "amount": wording.change(change.ratio),
        "verdict": verdict(change),
        "size": rounded(change.size),
        "isRegression": bool(change.is_regression),
        "undone": bool(change.undone),
        "trend": trend_around(change),
    }
