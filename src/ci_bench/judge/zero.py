"""Verdicts on a metric that reaches 0 or leaves it, where no ratio can be estimated.

Values are the medians of workers. Every one of them must agree.
"""

import math
from collections.abc import Sequence
from itertools import chain, takewhile

from ci_bench.judge.noise_band import RUNS_FOR_OWN_NOISE, recent_level
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.model.run import MetricSpec

_SMALL_COUNT = 10
"""A count of chance events that is usually this large is 0 once in 20,000 runs."""


def judge_zero(
    metric: MetricSpec, before: Sequence[float], after: Sequence[float]
) -> MeasureVerdict | None:
    """None unless it is plainly worse, or a cost that stayed at 0."""
    if not (before and after):
        return None
    if metric.higher_is_better:
        return _worse(0) if min(before) > 0 and not any(after) else None
    if any(before):
        return None
    if not any(after):
        return MeasureVerdict(verdict="same")
    return _worse(math.inf) if min(after) > 0 else None


def judge_stored_zero(
    metric: MetricSpec, runs: Sequence[Sequence[float]], after: Sequence[float]
) -> MeasureVerdict | None:
    """`runs` are newest first."""
    finding = judge_zero(metric, runs[0], after) if runs else None
    if finding is None:
        return None
    if finding.verdict == "same":
        return finding.model_copy(update={"base_value": 0.0})
    alike = list(takewhile(lambda run: judge_zero(metric, run, after) == finding, runs))
    values, enough = list(chain(*alike)), len(alike) >= RUNS_FOR_OWN_NOISE
    earlier = runs[len(alike) :]
    # What lasted, and was then mended for good, does not come and go.
    was_mended = (
        enough
        and len(earlier) >= RUNS_FOR_OWN_NOISE
        and not any(judge_zero(metric, run, after) == finding for run in earlier)
    )
    if earlier and not was_mended:
        reason = "it has been 0 in some stored runs, and not in others"
    elif not metric.higher_is_better and not enough:
        reason = f"its value is 0 at base, but in fewer than {RUNS_FOR_OWN_NOISE} stored runs"
    elif _is_small_count(values) and not (enough and len(set(values)) == 1):
        reason = "its value is 0 in head, which so small a count may be by chance"
    else:
        return finding.model_copy(update={"base_value": recent_level(values)})
    return MeasureVerdict(verdict="unclear", base_value=recent_level(values), reason=reason)


def is_worse_without_ratio(metric: MetricSpec, before: float | None, after: float | None) -> bool:
    if before is None or after is None or min(before, after) > 0:
        return False
    return after < before if metric.higher_is_better else after > before


def _worse(ratio: float) -> MeasureVerdict:
    return MeasureVerdict(verdict="slower", ratio=ratio, interval=(ratio, ratio))


def _is_small_count(values: Sequence[float]) -> bool:
    return min(values) < _SMALL_COUNT and all(value == round(value) for value in values)
