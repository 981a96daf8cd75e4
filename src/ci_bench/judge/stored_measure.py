"""Judging one sampled measure against its values in earlier runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ci_bench.judge.noise_band import (
    RUNS_FOR_OWN_NOISE,
    Band,
    assumed_band,
    largest_spike,
    machine_swing,
    measured_band,
)
from ci_bench.judge.rule import Estimate, decide
from ci_bench.judge.zero import judge_stored_zero, stored_levels
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.model.measures import Measure, SampleRule
from ci_bench.model.run import Measurement, Series, finite_median
from ci_bench.model.summary import Observation, describe_commit

SHIFT_WORTH_SAYING = 0.05
# The next spike is seldom exactly as high as the highest so far.
_SPIKE_MARGIN = 1.3


@dataclass(frozen=True)
class Machine:
    """What all the cases on one backend show."""

    shift: float = 0.0
    """The log ratio by which they moved together in this run."""
    noise: float | None = None
    """The noise of a typical case."""


@dataclass(frozen=True)
class Standard:
    """The threshold and the allowances for noise that apply to one case."""

    threshold: float
    alpha: float
    assumed_noise: float
    machine: Machine


def stored_samples(
    history: Sequence[Observation],
    head: Measurement,
    measure: Measure,
    rule: SampleRule,
    standard: Standard,
) -> MeasureVerdict:
    """Judge a sampled measure from stored runs. `history` is not empty."""
    threshold = measure.threshold_within(standard.threshold, history[0].series.median)
    standard = replace(standard, threshold=threshold)
    result = _against_history(history, head, measure, rule, standard)
    is_finite = set(map(math.isfinite, stored_levels(measure, head)))
    if result.verdict in ("same", "faster") and len(is_finite) > 1:
        # A store drops such workers, so nothing tells whether base had them too.
        reason = "it is not finite in some of head's workers"
        return result.model_copy(update={"verdict": "unclear", "reason": reason})
    return result


def _against_history(
    history: Sequence[Observation],
    head: Measurement,
    measure: Measure,
    rule: SampleRule,
    standard: Standard,
) -> MeasureVerdict:
    if not any(_has_name_of(past.series, measure) for past in history):
        return MeasureVerdict(verdict="new")
    recorded = _recorded(history, measure) if rule.can_be_zero else []
    if at_zero := judge_stored_zero(measure, recorded, stored_levels(measure, head), standard):
        return at_zero
    if reason := why_no_level(history, measure):
        nearest = finite_median(recorded[0]) if recorded else None
        return MeasureVerdict(verdict="unclear", base_value=nearest, reason=reason)
    runs = usable_runs(history, measure)
    past = values_of(runs, measure)
    value = head.median(measure)
    if value is None or value <= 0:
        reason = f"{_describe_value(value)} in head, which gives no ratio"
        return MeasureVerdict(verdict="unclear", base_value=past[0], reason=reason)
    if len(past) >= RUNS_FOR_OWN_NOISE:
        band = measured_band(past)
        if rule.borrows_noise and standard.machine.noise:
            band = band.moderated(standard.machine.noise)
    else:
        workers = [
            head.process_medians(measure),
            *(one.series.process_medians(measure) for one in runs),
        ]
        if len(head.processes) == 1:
            # A run is no steadier than its one process. This only ever widens the band.
            workers.append([one for one in head.processes[0].values(measure) if math.isfinite(one)])
        band = assumed_band(past, workers, standard.assumed_noise)
    result = _decide(value, band, past, standard, measure.higher_is_better)
    if head.case.is_imported and len(past) < RUNS_FOR_OWN_NOISE and measure.unit != "bytes":
        result = _allowing_for_a_swing(result, value, band, standard, measure.higher_is_better)
    return result.model_copy(update={"base_value": band.level})


def usable_runs(history: Sequence[Observation], measure: Measure) -> list[Observation]:
    return [one for one in history if _why_unusable(one, measure) is None]


def values_of(runs: Sequence[Observation], measure: Measure) -> list[float]:
    values = (one.series.median(measure) for one in runs)
    return [value for value in values if value is not None]


def why_no_level(history: Sequence[Observation], measure: Measure) -> str | None:
    """Say why the nearest commit gives no value to compare with, if it gives none.

    Older runs cannot stand in for it: whatever broke the case may have changed its speed too.
    """
    nearest = [one for one in history if one.commit == history[0].commit]
    if usable_runs(nearest, measure):
        return None
    place = describe_commit(nearest[0].commit, nearest[0].distance)
    return f"{_why_unusable(nearest[0], measure)} at {place}, which gives no ratio"


def _has_name_of(series: Series, measure: Measure) -> bool:
    """Say whether the series has the measure, perhaps with another unit or direction."""
    return series.has(measure) or any(spec.name == measure.name for spec in series.metrics)


def _recorded(history: Sequence[Observation], measure: Measure) -> list[list[float]]:
    """Return each run's values, zeros included, or nothing if the nearest commit has none."""
    runs = [
        (one.commit, values)
        for one in history
        if one.series.has(measure)
        and not one.series.error
        and (values := list(filter(math.isfinite, one.series.process_medians(measure))))
    ]
    return [values for _, values in runs] if runs and runs[0][0] == history[0].commit else []


def _why_unusable(past: Observation, measure: Measure) -> str | None:
    series = past.series
    if series.error:
        return f"it failed ({series.error.kind})"
    if series.skipped is not None:
        return "it was skipped"
    if not series.has(measure):
        return "it was absent, or had another unit or direction,"
    value = series.median(measure)
    return _describe_value(value) if value is None or value <= 0 else None


def _describe_value(value: float | None) -> str:
    return "it has no finite value" if value is None else f"its value is {value:g}"


def _decide(
    value: float, band: Band, past: Sequence[float], standard: Standard, higher_is_better: bool
) -> MeasureVerdict:
    """Apply the rule, then doubt a change that one odd run, or the machine, could explain."""

    def apply_rule(estimate: Estimate) -> MeasureVerdict:
        return decide(
            estimate, standard.threshold, standard.alpha, higher_is_better=higher_is_better
        )

    estimate = band.against_level(value)
    result = apply_rule(estimate)
    against_newest = apply_rule(band.against_newest(value)).verdict

    def doubted(reason: str | None) -> MeasureVerdict:
        return result.model_copy(update={"verdict": "unclear", "reason": reason})

    if result.verdict == "unclear":
        if band.runs >= RUNS_FOR_OWN_NOISE:
            return result
        return doubted(
            f"{result.reason}; a noise of {standard.assumed_noise * 100:g}% is assumed until a "
            f"case has {RUNS_FOR_OWN_NOISE} stored runs, and this has {band.runs}"
        )
    disagreement = (
        f"it is {value / band.level:.2f} times the median of recent runs, "
        f"but {value / band.newest:.2f} times the newest"
    )
    shift = -standard.machine.shift if higher_is_better else standard.machine.shift
    beyond_shift = apply_rule(replace(estimate, log_ratio=estimate.log_ratio - shift)).verdict
    moved = f"most benchmarks moved by {math.expm1(standard.machine.shift):+.0%} together"
    if result.verdict == "same":
        if standard.machine.shift < -SHIFT_WORTH_SAYING and beyond_shift == "slower":
            return doubted(f"{moved} and this did not, so a faster machine may hide a slowdown")
        return doubted(disagreement) if against_newest == "slower" else result
    if against_newest != result.verdict:
        return doubted(disagreement)
    if abs(estimate.log_ratio) <= _SPIKE_MARGIN * largest_spike(
        past, upward=estimate.log_ratio > 0
    ):
        return doubted("an earlier run strayed about as far, and the runs after it came back")
    if shift * estimate.log_ratio > 0 and beyond_shift != result.verdict:
        return doubted(f"{moved}, so it may be the machine; --mode paired can tell")
    return result


def _allowing_for_a_swing(
    result: MeasureVerdict, value: float, band: Band, standard: Standard, higher_is_better: bool
) -> MeasureVerdict:
    """Doubt what the machine alone can do to another tool's run, while no history shows its noise.

    The swing moves every case at once, so unlike the noise it does not grow with their number.
    """
    loss, gain = (
        math.exp(machine_swing(standard.assumed_noise, to_faster=way)) for way in (False, True)
    )
    up, down = (gain, loss) if higher_is_better else (loss, gain)
    ratios = value / band.level, value / band.newest
    if result.verdict == "same":
        # An apparent gain may be the machine's, so it is no evidence against a slowdown.
        unchanged = decide(band.against_level(band.level), standard.threshold, standard.alpha)
        if unchanged.verdict == "same":
            return result
    if result.ratio and result.interval:
        low, high = result.interval
        interval = min(low, result.ratio / up), max(high, result.ratio * down)
        result = result.model_copy(update={"interval": interval})
    if min(ratios) > up or max(ratios) < 1 / down:
        return result
    reason = (
        f"a busy machine alone can move an imported result by {1 / down - 1:+.0%} to "
        f"{up - 1:+.0%}; record {RUNS_FOR_OWN_NOISE} stored runs (this has {band.runs}) or, on a "
        "steady machine, lower assumed-noise"
    )
    return result.model_copy(update={"verdict": "unclear", "reason": reason})
