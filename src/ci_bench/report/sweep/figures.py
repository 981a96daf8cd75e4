"""The arithmetic of a sweep: averages and speed-ups. Importing this imports pandas."""

import math
from collections import Counter
from dataclasses import dataclass

import pandas as pd

from ci_bench.report.sweep.lineup import Lineup, Place
from ci_bench.report.sweep.speed_ups import SpeedUp, choose_speed_ups


@dataclass(frozen=True)
class Times:
    """What is unknown has no key."""

    seconds: dict[Place, float]
    speed_ups: dict[SpeedUp, float]


@dataclass(frozen=True)
class Average(Times):
    operation: str
    cases: int
    """How many were averaged: those with a time in every place that timed this operation."""
    out_of: int


@dataclass(frozen=True)
class Figures:
    speed_ups: list[SpeedUp]
    cases: list[Times]
    """In the order of the lineup."""
    averages: list[Average]


def work_out(lineup: Lineup) -> Figures:
    if not lineup.cases:
        return Figures([], [], [])
    pairs = choose_speed_ups(lineup)
    seconds = pd.DataFrame(
        [
            [
                case.results[place].sourced.row.value if place in case.results else None
                for place in lineup.places
            ]
            for case in lineup.cases
        ],
        dtype=float,
    )
    operations = pd.Series([case.operation for case in lineup.cases], dtype=object)
    sizes = Counter(case.operation for case in lineup.cases)

    # A place that lacks its slowest case would otherwise get the best average.
    timed = seconds.notna()
    takes_part = timed.groupby(operations).transform("any")
    everywhere = timed.eq(takes_part).all(axis="columns") & timed.any(axis="columns")
    means = seconds.where(everywhere, axis="index").groupby(operations, sort=False).mean()
    averaged = everywhere.groupby(operations, sort=False).sum().tolist()

    averages = [
        Average(times.seconds, times.speed_ups, operation, cases, sizes[operation])
        for operation, times, cases in zip(
            sizes, _times(means, lineup.places, pairs), averaged, strict=True
        )
    ]
    return Figures(pairs, _times(seconds, lineup.places, pairs), averages)


def _times(seconds: pd.DataFrame, places: list[Place], pairs: list[SpeedUp]) -> list[Times]:
    positive = seconds.where(seconds > 0).to_numpy()
    over = positive[:, [places.index(pair.over) for pair in pairs]]
    of = positive[:, [places.index(pair.of) for pair in pairs]]
    return [
        Times(
            {place: time for place, time in zip(places, times, strict=True) if math.isfinite(time)},
            {pair: gain for pair, gain in zip(pairs, gains, strict=True) if math.isfinite(gain)},
        )
        for times, gains in zip(seconds.to_numpy().tolist(), (over / of).tolist(), strict=True)
    ]
