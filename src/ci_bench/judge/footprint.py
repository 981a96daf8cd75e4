"""Verdicts on footprints, such as peak memory and the first call. See `FootprintRule`."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ci_bench.judge.rule import Policy, combine
from ci_bench.judge.sequential import cut_short, matched_processes, other_work
from ci_bench.model.comparison import MeasureVerdict, Verdict
from ci_bench.model.measures import (
    FIRST_CALL,
    PAIRS_TO_CONFIRM,
    SMALLEST_ONE_OFF_WORK,
    FootprintRule,
    FootprintThresholds,
    Measure,
)
from ci_bench.model.run import Measurement, ProcessSamples
from ci_bench.model.summary import Observation, SeriesSummary
from ci_bench.worker.backends import CPU_BACKENDS

_AGREEING_SHARE = 0.8
_STORED_RUNS = 5
_NOISE_WIDTHS = 3
_OVERLAPPING = "some of head's workers are too close to those of the stored runs"
_ONE_OFF = "it does work that later calls skip"
_TOO_ROUGH = MeasureVerdict(verdict="skipped", reason="this count is too rough to be judged")
_PER_FILE = "this is for the whole of {}, with all that it imports"

_SMALLEST_WORK_ON_BASE = SMALLEST_ONE_OFF_WORK / 2
"""Below this, head may only have added a table or a cache that pays for itself."""
_MIXED_FACTOR, _MIXED_THRESHOLD, _MIXED_FLOOR = 20, 2.0, 0.01
"""For a first call of this many later ones, where a cache and a framework's start may be mixed."""

_Pairs = list[tuple[float, float]]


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
    if rule.is_only_shown:
        return _TOO_ROUGH
    pairs = _readings(base, head, lambda process: process.median(measure))
    if not pairs or not base.has(measure):
        return MeasureVerdict(verdict="new")
    steady = _steady_change(rule, base, head)
    limits = _Limits(policy.footprint.of(rule), rule.floor, measure.higher_is_better, steady)
    result = _from_pairs(pairs, limits, rule, base, head)
    closer = _limits_for_work(base, head, limits) if rule.can_hold_the_work else None
    if closer and result.verdict not in ("slower", "faster"):
        # The whole must have changed too, or work that only moved out of an import would count.
        whole = closer.verdict(*_medians(pairs))
        work = _readings(base, head, lambda process: process.first_call_work)
        of_work = _from_pairs(work, closer, rule, base, head)
        if whole != "same" and of_work.verdict in (whole, "unclear"):
            changes = {"verdict": of_work.verdict, "reason": of_work.reason or _ONE_OFF}
            return result.model_copy(update=changes)
    return _with_subject(result, rule, head)


def may_be_worse(base: Measurement, head: Measurement, measure: Measure, policy: Policy) -> bool:
    """Tell whether a footprint looks worse, but in too few pairs for a verdict."""
    rule, pairs = measure.rule, _readings(base, head, lambda process: process.median(measure))
    if not (isinstance(rule, FootprintRule) and pairs) or other_work(base, head):
        return False
    loosest = _Limits(policy.footprint.of(rule), 0.0, measure.higher_is_better, 0.0)
    return (
        loosest.verdict(*_medians(pairs)) == "slower"
        and paired_footprint(base, head, measure, rule, policy).verdict == "unclear"
    )


def is_slower_start(pairs: _Pairs) -> bool:
    """Judge the seconds of something that is no measure by the default rule of the first call."""
    limits = _Limits(FootprintThresholds().first_call, FIRST_CALL.rule.floor, False, 0.0)
    return bool(pairs) and _agreed(pairs, limits) == "slower"


def agreed_start(pairs: _Pairs, threshold: float) -> Verdict:
    """Judge seconds as a first call's are, but with no floor and at least that threshold."""
    limits = _Limits(max(FootprintThresholds().first_call, threshold), 0.0, False, 0.0)
    return _agreed(pairs, limits) if pairs else "unclear"


def _readings(
    base: Measurement, head: Measurement, read: Callable[[ProcessSamples], float | None]
) -> _Pairs:
    found = ((read(old), read(new)) for old, new in matched_processes(base, head))
    return [(old, new) for old, new in found if old is not None and new is not None]


def _medians(pairs: _Pairs) -> tuple[float, float]:
    old, new = (statistics.median(side) for side in zip(*pairs, strict=True))
    return old, new


def _agreed(pairs: _Pairs, limits: _Limits) -> Verdict:
    verdict = limits.verdict(*_medians(pairs))
    agreeing, needed = _agreement(pairs, limits)
    return verdict if verdict == "same" or agreeing >= needed else "unclear"


def _agreement(pairs: _Pairs, limits: _Limits) -> tuple[int, int]:
    """Count the pairs that show what the medians do, and how many must for a change."""
    verdict = limits.verdict(*_medians(pairs))
    agreeing = sum(limits.verdict(*pair) == verdict for pair in pairs)
    return agreeing, max(PAIRS_TO_CONFIRM, math.ceil(_AGREEING_SHARE * len(pairs)))


def _why_unconfirmed(pairs: _Pairs, limits: _Limits, head: Measurement) -> str:
    agreeing, needed = _agreement(pairs, limits)
    reason = f"{needed} pairs must show the change, and {agreeing} of {len(pairs)} did"
    is_cut_short = head.budget_needed is not None or head.cut_by_signal
    return cut_short(head, reason) if is_cut_short else reason


def _limits_for_work(base: Measurement, head: Measurement, usual: _Limits) -> _Limits | None:
    """Return closer limits if the first call holds the case's work, and not only its start."""
    before = base.first_call_work or 0.0
    if before < _SMALLEST_WORK_ON_BASE:
        return None
    if base.works_once or head.works_once:
        return replace(usual, floor=SMALLEST_ONE_OFF_WORK)
    # A GPU or a compiler can spend tens of milliseconds on any kernel that is new to it.
    if head.backend in CPU_BACKENDS and before > _MIXED_FACTOR * (base.median() or math.inf):
        return replace(usual, threshold=max(usual.threshold, _MIXED_THRESHOLD), floor=_MIXED_FLOOR)
    return None


def _with_subject(result: MeasureVerdict, rule: FootprintRule, head: Measurement) -> MeasureVerdict:
    if rule.is_per_file and result.verdict in ("slower", "faster"):
        return result.model_copy(update={"reason": _PER_FILE.format(head.case.file)})
    return result


def _from_pairs(
    pairs: _Pairs, limits: _Limits, rule: FootprintRule, base: Measurement, head: Measurement
) -> MeasureVerdict:
    old, new = _medians(pairs)
    verdict, reason = _agreed(pairs, limits), None
    if verdict == "unclear":
        reason = _why_unconfirmed(pairs, limits, head)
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
    if rule.is_only_shown:
        return _TOO_ROUGH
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
    if rule.can_hold_the_work and head.works_once and old >= _SMALLEST_WORK_ON_BASE:
        imports = new - (head.first_call_work or 0.0)
        limits = replace(limits, floor=min(rule.floor, SMALLEST_ONE_OFF_WORK + imports))
    verdict, reason = limits.verdict(old, new), None
    if verdict != "same":
        # The first worker of a run compiles with an empty cache, so the largest is left out.
        usual = [value for values in past for value in sorted(values)[: max(len(values) - 1, 3)]]
        nearest = (max(usual), min(now)) if new > old else (min(usual), max(now))
        if limits.verdict(*nearest) != verdict:
            verdict, reason = "unclear", _OVERLAPPING
    result = MeasureVerdict(verdict=verdict, base_value=old, ratio=_ratio(old, new), reason=reason)
    return _with_subject(result, rule, head)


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
