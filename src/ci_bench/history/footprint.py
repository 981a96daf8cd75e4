"""Changes of peak memory and of the first call, which have thresholds of their own."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ci_bench.history.changes import analyse
from ci_bench.history.points import Setups
from ci_bench.history.timeline import Change, Level, Timeline
from ci_bench.model.measures import FootprintThresholds, smallest_change


def analyse_with_footprints(
    timelines: Iterable[tuple[Timeline, Setups]], threshold: float, footprint: FootprintThresholds
) -> Iterator[tuple[Timeline, list[Change]]]:
    """The time of each case comes before its metrics."""
    of_times: dict[tuple[str, str, str], list[Change]] = {}
    for plain, setups in timelines:
        spec, series = plain.metric, (plain.case.id, plain.backend, plain.runner)
        if spec is None or spec.footprint is None:
            timeline, changes = analyse(plain, setups, plain.case.threshold or threshold)
            if spec is None:
                of_times[series] = changes
            yield timeline, changes
            continue
        low, middle, high = np.nanquantile(plain.values, [0, 0.5, 1]).tolist()
        if high - low < smallest_change(spec):  # As for most cases, which saves the search.
            yield replace(plain, levels=[Level(0, len(setups), middle, low, high)]), []
            continue
        timeline, changes = analyse(plain, setups, footprint.of(spec))
        steady = of_times.get(series, []) if spec.footprint == "first-call" else []
        yield timeline, [one for one in changes if _own_part(one, steady) >= smallest_change(spec)]


def _own_part(change: Change, of_time: list[Change]) -> float:
    """What every call gained or lost, the first did too. That is told once, as the time."""
    step = change.after - change.before
    steady = sum(
        one.after - one.before
        for one in of_time
        if one.last_before < change.first_after and change.last_before < one.first_after
    )
    return 0.0 if steady / step > 0.5 else abs(step - steady)
