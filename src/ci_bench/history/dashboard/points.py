"""Every point of one case, as its charts need them."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ci_bench.history.timeline import Timeline
from ci_bench.model.run import Failure
from ci_bench.report.printable import one_line, shortened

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
    """Differences, which take a few digits each."""
    steps: list[int] = np.diff(np.asarray(numbers, dtype=np.int64), prepend=0).tolist()
    return steps
