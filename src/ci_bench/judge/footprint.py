"""Verdicts on peak memory and the first call.

These come once from each worker, and their noise has a long tail. So in place of a test that would
spend a part of the false alarm rate, a change must be plain in nearly every reading.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from ci_bench.judge.rule import Policy, combine
from ci_bench.judge.sequential import matched_processes, other_work
from ci_bench.model.comparison import MeasureVerdict, Verdict
from ci_bench.model.measures import PAIRS_TO_CONFIRM, reading, readings, smallest_change
from ci_bench.model.run import Measurement, MetricSpec
from ci_bench.model.summary import Observation

_AGREEING_SHARE = 0.8
_STORED_RUNS = 5
_NOISE_WIDTHS = 3
_INCONSISTENT = "the change did not show in enough workers"


@dataclass(frozen=True)
class _Bar:
    """What a change must exceed: both a share and an amount."""

    share: float
    amount: float

    def verdict(self, old: float, new: float) -> Verdict:
        if abs(new - old) < self.amount or max(old, new) <= min(old, new) * (1 + self.share):
            return "same"
        return "slower" if new > old else "faster"


def paired_footprint(
    base: Measurement, head: Measurement, spec: MetricSpec, policy: Policy
) -> MeasureVerdict:
    found = ((reading(old, spec), reading(new, spec)) for old, new in matched_processes(base, head))
    pairs = [(old, new) for old, new in found if old is not None and new is not None]
    if not pairs or (spec.footprint == "memory" and base.memory_source != head.memory_source):
        return MeasureVerdict(verdict="new")
    bar = _Bar(policy.footprint.of(spec), smallest_change(spec))
    steady = _steady_change(spec, base.median(), head.median())
    old, new = (statistics.median(side) for side in zip(*pairs, strict=True))
    verdict, reason = _beyond_steady(bar, old, new, steady), None
    agreeing = sum(_beyond_steady(bar, *pair, steady) == verdict for pair in pairs)
    if verdict != "same" and agreeing < max(PAIRS_TO_CONFIRM, _AGREEING_SHARE * len(pairs)):
        verdict, reason = "unclear", _INCONSISTENT
    elif verdict != "same" and spec.footprint == "memory" and _only_moved(base, head, new - old):
        verdict, reason = "same", "it moved to or from a global, and the worker's total did not"
    elif verdict != "same" and (difference := other_work(base, head)):
        verdict, reason = "unclear", difference
    finding = MeasureVerdict(verdict=verdict, base_value=old, ratio=_ratio(old, new), reason=reason)
    if len(pairs) < 2 or min(map(min, pairs)) <= 0:
        return finding
    estimate = combine([math.log(after / before) for before, after in pairs])
    fields = {"ratio": estimate.ratio, "interval": estimate.interval()}
    return finding.model_copy(update=fields | {"base_value": new / estimate.ratio})


def stored_footprint(
    head: Measurement, spec: MetricSpec, history: Sequence[Observation], policy: Policy
) -> MeasureVerdict:
    """Every worker of head must lie beyond most workers of every recent run."""
    runs = [one.series for one in history if spec in one.series.metrics][:_STORED_RUNS]
    past = [values for one in runs if (values := one.process_medians(spec.name))]
    if not past:
        return MeasureVerdict(verdict="new")
    share = policy.footprint.of(spec)
    if spec.footprint == "first-call":  # A time, which moves with the machine's mood.
        share = (1 + share) * (1 + _NOISE_WIDTHS * policy.assumed_noise) - 1
    bar, now = _Bar(share, smallest_change(spec)), readings(head, spec)
    steady = _steady_change(spec, runs[0].median(), head.median())
    old, new = statistics.median(past[0]), statistics.median(now)
    verdict, reason = _beyond_steady(bar, old, new, steady), None
    if verdict != "same":
        rose = verdict == "slower"
        # The first worker of a run compiles with an empty cache, so the largest is left out.
        usual = [value for values in past for value in sorted(values)[: max(len(values) - 1, 3)]]
        nearest = (max(usual), min(now)) if rose else (min(usual), max(now))
        if _beyond_steady(bar, *nearest, steady) != verdict:
            verdict, reason = "unclear", _INCONSISTENT
    return MeasureVerdict(verdict=verdict, base_value=old, ratio=_ratio(old, new), reason=reason)


def _steady_change(spec: MetricSpec, old: float | None, new: float | None) -> float:
    return new - old if spec.footprint == "first-call" and old and new else 0.0


def _beyond_steady(bar: _Bar, old: float, new: float, steady: float) -> Verdict:
    """What every call gained or lost, the first did too. That is told once, as the time."""
    verdict = bar.verdict(old, new)
    return verdict if bar.verdict(old + steady, new) == verdict else "same"


def _only_moved(base: Measurement, head: Measurement, change: float) -> bool:
    """Both workers of a pair have served the same cases, so their totals can be compared."""
    totals = [
        new.worker_bytes - old.worker_bytes
        for old, new in matched_processes(base, head)
        if new.worker_bytes is not None and old.worker_bytes is not None
    ]
    return bool(totals) and statistics.median(totals) / change < 0.5


def _ratio(old: float, new: float) -> float | None:
    return new / old if old > 0 else None
