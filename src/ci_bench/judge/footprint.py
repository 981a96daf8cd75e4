"""Verdicts on footprints, such as peak memory and the first call. See `FootprintRule`."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from ci_bench.judge.rule import Policy, combine
from ci_bench.judge.sequential import matched_processes, other_work
from ci_bench.model.comparison import MeasureVerdict, Verdict
from ci_bench.model.measures import PAIRS_TO_CONFIRM, FootprintRule, Measure
from ci_bench.model.run import Measurement
from ci_bench.model.summary import Observation, SeriesSummary

_AGREEING_SHARE = 0.8
_STORED_RUNS = 5
_NOISE_WIDTHS = 3
_INCONSISTENT = "the change did not show in enough workers"


@dataclass(frozen=True)
class _Limits:
    """What a change must exceed to count."""

    threshold: float
    floor: float
    higher_is_better: bool
    steady_change: float
    """The change in the measure that this one includes, such as wall time in the first call."""

    def verdict(self, old: float, new: float) -> Verdict:
        """A change must exceed the limits both with and without the steady change."""
        verdict = self._compare(old, new)
        return verdict if self._compare(old + self.steady_change, new) == verdict else "same"

    def _compare(self, old: float, new: float) -> Verdict:
        if abs(new - old) < self.floor or max(old, new) <= min(old, new) * (1 + self.threshold):
            return "same"
        return "slower" if (new > old) != self.higher_is_better else "faster"


def paired_footprint(
    base: Measurement, head: Measurement, measure: Measure, rule: FootprintRule, policy: Policy
) -> MeasureVerdict:
    """Judge a footprint from pairs. Nearly every pair must show the change."""
    found = (
        (old.median(measure), new.median(measure)) for old, new in matched_processes(base, head)
    )
    pairs = [(old, new) for old, new in found if old is not None and new is not None]
    if not pairs or not base.has(measure):
        return MeasureVerdict(verdict="new")
    steady = _steady_change(rule, base, head)
    limits = _Limits(policy.footprint.of(rule), rule.floor, measure.higher_is_better, steady)
    old, new = (statistics.median(side) for side in zip(*pairs, strict=True))
    verdict, reason = limits.verdict(old, new), None
    agreeing = sum(limits.verdict(*pair) == verdict for pair in pairs)
    if verdict != "same" and agreeing < max(PAIRS_TO_CONFIRM, _AGREEING_SHARE * len(pairs)):
        verdict, reason = "unclear", _INCONSISTENT
    elif verdict != "same" and rule.can_move_to_global and _only_moved(base, head, new - old):
        verdict, reason = "same", "it moved to or from a global, and the worker's total did not"
    elif verdict != "same" and (difference := other_work(base, head)):
        verdict, reason = "unclear", difference
    result = MeasureVerdict(verdict=verdict, base_value=old, ratio=_ratio(old, new), reason=reason)
    if len(pairs) < 2 or min(map(min, pairs)) <= 0:
        return result
    estimate = combine([math.log(after / before) for before, after in pairs])
    fields = {"ratio": estimate.ratio, "interval": estimate.interval()}
    return result.model_copy(update=fields | {"base_value": new / estimate.ratio})


def stored_footprint(
    history: Sequence[Observation],
    head: Measurement,
    measure: Measure,
    rule: FootprintRule,
    policy: Policy,
) -> MeasureVerdict:
    """Judge a footprint from stored runs. All of head's workers must lie beyond most of theirs."""
    runs = [run.series for run in history if run.series.has(measure)][:_STORED_RUNS]
    past = [values for run in runs if (values := run.process_medians(measure))]
    if not past:
        return MeasureVerdict(verdict="new")
    threshold = policy.footprint.of(rule)
    if rule.varies_with_machine:
        threshold = (1 + threshold) * (1 + _NOISE_WIDTHS * policy.assumed_noise) - 1
    steady = _steady_change(rule, runs[0], head)
    limits = _Limits(threshold, rule.floor, measure.higher_is_better, steady)
    now = head.process_medians(measure)
    old, new = statistics.median(past[0]), statistics.median(now)
    verdict, reason = limits.verdict(old, new), None
    if verdict != "same":
        # The first worker of a run compiles with an empty cache, so the largest is left out.
        usual = [value for values in past for value in sorted(values)[: max(len(values) - 1, 3)]]
        nearest = (max(usual), min(now)) if new > old else (min(usual), max(now))
        if limits.verdict(*nearest) != verdict:
            verdict, reason = "unclear", _INCONSISTENT
    return MeasureVerdict(verdict=verdict, base_value=old, ratio=_ratio(old, new), reason=reason)


def _steady_change(
    rule: FootprintRule, base: Measurement | SeriesSummary, head: Measurement
) -> float:
    if rule.includes is None:
        return 0.0
    old, new = base.median(rule.includes), head.median(rule.includes)
    return new - old if old and new else 0.0


def _only_moved(base: Measurement, head: Measurement, change: float) -> bool:
    """Say whether the workers' totals show less than half of the change.

    Both workers of a pair have served the same cases, so their totals can be compared.
    """
    totals = [
        new.worker_bytes - old.worker_bytes
        for old, new in matched_processes(base, head)
        if new.worker_bytes is not None and old.worker_bytes is not None
    ]
    return bool(totals) and statistics.median(totals) / change < 0.5


def _ratio(old: float, new: float) -> float | None:
    return new / old if old > 0 else None
