"""Verdicts on a measure that reaches 0 or leaves it, where no ratio can be estimated.

Values are the medians of workers. Every one of them must agree.
"""

import math
from collections.abc import Sequence
from itertools import chain, takewhile

from ci_bench.judge.noise_band import RUNS_FOR_OWN_NOISE, recent_level
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.model.measures import Measure

_SMALL_COUNT = 10
"""A count of chance events that is usually this large is 0 once in 20,000 runs."""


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
    return _worse(math.inf) if min(after) > 0 else None


def judge_stored_zero(
    measure: Measure, runs: Sequence[Sequence[float]], after: Sequence[float]
) -> MeasureVerdict | None:
    """Judge as `judge_zero` does, if the stored runs agree with each other. Newest come first."""
    result = judge_zero(measure, runs[0], after) if runs else None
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


def _worse(ratio: float) -> MeasureVerdict:
    return MeasureVerdict(verdict="slower", ratio=ratio, interval=(ratio, ratio))


def _is_small_count(values: Sequence[float]) -> bool:
    return min(values) < _SMALL_COUNT and all(value == round(value) for value in values)
