"""Verdicts on a metric that has no ratio, because it is 0, negative or not finite.

Its change is then a difference, as a share of its usual size. That stands in for the log ratio, to
which it is close for small changes, so the same rule and threshold apply.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, takewhile
from typing import Protocol

from ci_bench.judge.noise_band import (
    RUNS_FOR_OWN_NOISE,
    assumed_band,
    largest_spike,
    measured_band,
    recent_level,
)
from ci_bench.judge.rule import decide
from ci_bench.model.comparison import MeasureVerdict, Verdict
from ci_bench.model.measures import Measure
from ci_bench.model.run import Measurement

_SMALL_COUNT = 10
"""A count of chance events that is usually this large is 0 once in 20,000 runs."""
_LARGEST_SHARE = 40.0
"""What a move to or from infinity counts as. No finite one counts as more."""


def level(measure: Measure, values: Sequence[float]) -> float:
    """Return one worker's value. If any of its samples is NaN, that is the worst infinity."""
    worst = -math.inf if measure.higher_is_better else math.inf
    if any(math.isnan(value) or value == worst for value in values):
        return worst
    # A median of 0 can hide a few samples that are not 0.
    return statistics.median(values) or sum(value / len(values) for value in values)


def finite_if_any(values: list[float]) -> list[float]:
    return list(filter(math.isfinite, values)) or values


def stored_levels(measure: Measure, side: Measurement) -> list[float]:
    """Return each worker's value as a store keeps it, or an infinity if none was finite."""
    return [
        level(measure, values) if (median := one.median(measure)) is None else median
        for one in side.processes
        if (values := one.values(measure))
    ]


def differences(before: Sequence[float], after: Sequence[float]) -> list[float]:
    """Return the change in each pair of levels, as a share of base's usual size."""
    size = _usual_size(before) or _usual_size([one for one in (*before, *after) if one]) or 1.0
    return [_share(old, new, size) for old, new in zip(before, after, strict=True)]


def without_ratio(
    result: MeasureVerdict, measure: Measure, before: Sequence[float], after: Sequence[float]
) -> MeasureVerdict:
    """Turn a verdict on differences into one on the metric, whose levels are given."""
    if result.verdict == "slower" and (at_zero := judge_zero(measure, before, after)):
        return at_zero
    broken = [not all(map(math.isfinite, side)) for side in (before, after)]
    if any(broken):
        reason = "it is not finite " + (
            "on both sides" if all(broken) else "on base" if broken[0] else "on head"
        )
        reason += ", in too few workers to judge" if result.verdict == "unclear" else ""
    elif result.verdict == "unclear":
        reason = "it has no ratio, and varies too much to confirm or rule out a change"
    else:
        return MeasureVerdict(verdict=result.verdict)
    return MeasureVerdict(verdict=result.verdict, reason=reason)


def judge_zero(
    measure: Measure, before: Sequence[float], after: Sequence[float]
) -> MeasureVerdict | None:
    """Return a verdict only if the measure plainly got worse, or is a cost that stayed at 0."""
    if not (before and after):
        return None
    if measure.higher_is_better:
        return _worse(0) if min(before) > 0 and not any(after) else None
    if any(before):
        return None
    if not any(after):
        return MeasureVerdict(verdict="same")
    return _worse(math.inf) if min(after) > 0 and max(after) < math.inf else None


class Allowances(Protocol):
    """The threshold and the allowances for noise that apply to one case."""

    @property
    def threshold(self) -> float: ...

    @property
    def alpha(self) -> float: ...

    @property
    def assumed_noise(self) -> float: ...


def judge_stored_zero(
    measure: Measure, runs: Sequence[Sequence[float]], after: Sequence[float], allowed: Allowances
) -> MeasureVerdict | None:
    """Judge head's workers against those of stored runs, unless their values give a ratio.

    The newest run comes first.
    """
    if not (runs and after):
        return None
    if not any(map(math.isfinite, after)):
        return _no_longer_finite(measure, runs, after)
    after = list(filter(math.isfinite, after))
    if worse := _to_or_from_zero(measure, runs, after):
        return worse
    reverse = replace(measure, higher_is_better=not measure.higher_is_better)
    if better := _to_or_from_zero(reverse, runs, after):
        verdict = "faster" if better.verdict == "slower" else better.verdict
        return MeasureVerdict(verdict=verdict, base_value=better.base_value, reason=better.reason)
    recent = after, *runs[:RUNS_FOR_OWN_NOISE]
    if all(min(one) >= 0 and statistics.median(one) > 0 for one in recent):
        return None
    return _by_difference(measure, runs, after, allowed)


def _no_longer_finite(
    measure: Measure, runs: Sequence[Sequence[float]], after: Sequence[float]
) -> MeasureVerdict:
    usual = recent_level([statistics.median(run) for run in runs])
    is_better = all((one > 0) == measure.higher_is_better for one in after)
    verdict: Verdict = "faster" if is_better else "slower"
    return MeasureVerdict(verdict=verdict, base_value=usual, reason="it is not finite on head")


def _by_difference(
    measure: Measure, runs: Sequence[Sequence[float]], after: Sequence[float], allowed: Allowances
) -> MeasureVerdict:
    """Use the bands of positive values, on a scale whose logarithm is the difference."""
    levels = [statistics.median(run) for run in runs]
    usual = recent_level(levels)
    size = _usual_size(levels) or _usual_size([one for one in chain(after, *runs) if one]) or 1.0

    def scaled(values: Sequence[float]) -> list[float]:
        return [math.exp(_share(usual, value, size)) for value in values]

    past, now = scaled(levels), scaled(after)
    if len(past) >= RUNS_FOR_OWN_NOISE:
        band = measured_band(past)
    else:
        band = assumed_band(past, [past, now, *map(scaled, runs)], allowed.assumed_noise)
    upward, middle = measure.higher_is_better, statistics.median_low(now)
    estimates = [band.against_level(middle), band.against_newest(middle)]
    result, *others = (
        decide(one, allowed.threshold, allowed.alpha, higher_is_better=upward)
        for one in (*estimates, *map(band.against_level, now))
    )
    if result.verdict == "same":
        is_doubtful = others[0].verdict == "slower"
    else:
        change = estimates[0].log_ratio
        # One value on each side cannot show that it is not noise around 0.
        knows_no_spread = len(runs) == len(runs[0]) == len(after) == 1
        is_doubtful = (
            any(other.verdict != result.verdict for other in others)
            or abs(change) <= largest_spike(past, upward=change > 0)
            or (knows_no_spread and after[0] * usual <= 0)
        )
    result = MeasureVerdict(verdict="unclear") if is_doubtful else result
    return without_ratio(result, measure, levels, after).model_copy(update={"base_value": usual})


def _to_or_from_zero(
    measure: Measure, runs: Sequence[Sequence[float]], after: Sequence[float]
) -> MeasureVerdict | None:
    """Judge as `judge_zero` does, if the stored runs agree with each other."""
    result = judge_zero(measure, runs[0], after)
    if result is None:
        return None
    if result.verdict == "same":
        return result.model_copy(update={"base_value": 0.0})
    alike = list(takewhile(lambda run: judge_zero(measure, run, after) == result, runs))
    values, enough = list(chain(*alike)), len(alike) >= RUNS_FOR_OWN_NOISE
    earlier = runs[len(alike) :]
    # A value that lasted, and then changed for good, is not one that comes and goes.
    was_mended = (
        enough
        and len(earlier) >= RUNS_FOR_OWN_NOISE
        and not any(judge_zero(measure, run, after) == result for run in earlier)
    )
    if earlier and not was_mended:
        reason = "it has been 0 in some stored runs, and not in others"
    elif not measure.higher_is_better and not enough:
        reason = f"its value is 0 at base, but in fewer than {RUNS_FOR_OWN_NOISE} stored runs"
    elif _is_small_count(values) and not (enough and len(set(values)) == 1):
        reason = "its value is 0 in head, which so small a count may be by chance"
    else:
        return result.model_copy(update={"base_value": recent_level(values)})
    return MeasureVerdict(verdict="unclear", base_value=recent_level(values), reason=reason)


def is_worse_without_ratio(measure: Measure, before: float | None, after: float | None) -> bool:
    if before is None or after is None or min(before, after) > 0:
        return False
    return after < before if measure.higher_is_better else after > before


def _usual_size(values: Sequence[float]) -> float:
    sizes = [abs(value) for value in values if math.isfinite(value)]
    return statistics.median(sizes) if sizes else 0.0


def _share(old: float, new: float, size: float) -> float:
    return 0.0 if old == new else max(-_LARGEST_SHARE, min((new - old) / size, _LARGEST_SHARE))


def _worse(ratio: float) -> MeasureVerdict:
    return MeasureVerdict(verdict="slower", ratio=ratio, interval=(ratio, ratio))


def _is_small_count(values: Sequence[float]) -> bool:
    return min(values) < _SMALL_COUNT and all(value == round(value) for value in values)
