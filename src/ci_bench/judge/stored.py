"""Verdicts against runs that were measured at another time."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence

from ci_bench.judge.clocks import with_clock
from ci_bench.judge.noise_band import (
    RUNS_FOR_OWN_NOISE,
    common_shift,
    machine_swing,
    measured_band,
    recent_level,
    typical_noise,
)
from ci_bench.judge.rows import (
    counterpart,
    judged_row,
    plain_row,
    removed_rows,
    status_row,
    weakening_caveats,
    with_losses,
)
from ci_bench.judge.rule import Policy
from ci_bench.judge.sequential import NO_WORK
from ci_bench.judge.stored_measure import (
    SHIFT_WORTH_SAYING,
    Machine,
    Standard,
    usable_runs,
    values_of,
    why_no_level,
)
from ci_bench.judge.verdicts import stored_verdict
from ci_bench.model.comparison import UNJUDGED, Comparison, Row, StoredBaseline
from ci_bench.model.measures import WALL_TIME
from ci_bench.model.record import Caveat, caveats_naming, name_some
from ci_bench.model.run import Failure, Measurement, Run, Series, SeriesKey
from ci_bench.model.summary import (
    Baseline,
    Observation,
    SeriesSummary,
    describe_commit,
    fingerprint_change,
    summarise,
)

_RUNS_IN_TREND = 12


def judge_stored(
    head: Run, baseline: Baseline, policy: Policy, selected: Callable[[Series], bool]
) -> tuple[list[Row], list[Caveat]]:
    """Judge head against its baseline. `selected` says whether head would measure a series."""
    head = _with_speakers_of(baseline, head)
    base_cases = {one.key: one.case for one in baseline.series}
    stored = {one.key: stored_baseline(baseline, one.key) for one in head.measurements}
    backends = dict.fromkeys(one.backend for one in head.measurements)
    machines = {backend: _machine(head, backend, stored, policy) for backend in backends}
    alpha = policy.alpha(head.measurements, head.shard)
    rows = []
    for one in head.measurements:
        threshold = policy.threshold_for(one.case, base_cases.get(one.key))
        standard = Standard(threshold, alpha, policy.assumed_noise, machines[one.backend])
        rows.append(_row(one, baseline, stored[one.key], standard, policy))

    dead = {row.backend for row in rows if row.unavailable}
    covered = [one for one in baseline.series if one.backend not in dead and selected(one)]
    gone = removed_rows(covered, head)
    caveats = [*baseline.caveats, *_presumed_known(rows, baseline), *_shift_caveats(machines)]
    if baseline.distance == 0:
        rows += gone
    else:
        place = describe_commit(baseline.commit, baseline.distance)
        sentence = f"This change, or a commit since {place}, removes {{}}."
        caveats += caveats_naming(UNJUDGED, sentence, (row.case.title for row in gone))
    rows = [with_clock(row, policy.clock) for row in with_losses(rows, baseline.series)]
    return rows, caveats + weakening_caveats(rows, baseline.series, policy)


def _with_speakers_of(baseline: Baseline, head: Run) -> Run:
    """Give a file's own measures, such as its import, to the case under which they are stored."""
    stored = {
        one.key for one in baseline.series if any(each.rule.is_per_file for each in one.measures)
    }
    speakers = {one.case.file: one for one in head.measurements if one.key in stored}
    measurements = [
        one.model_copy(update={"speaks_for_file": one is speakers[one.case.file]})
        if one.case.file in speakers and speakers[one.case.file].processes
        else one
        for one in head.measurements
    ]
    return head.model_copy(update={"measurements": measurements})


def compare_runs(base: Run, head: Run, policy: Policy) -> Comparison:
    """Compare two runs that the user chose, whatever differs between them."""
    backends = {one.backend for one in head.measurements}
    rows, caveats = judge_stored(
        head,
        _as_baseline(base, head),
        policy,
        lambda old: old.backend in backends and head.shard in (None, base.shard),
    )
    return Comparison(
        method="stored",
        head=head,
        base=base,
        base_commit=base.commit,
        rows=rows,
        caveats=[*_differences(base, head), *caveats, *head.caveats],
    )


def stored_baseline(baseline: Baseline, key: SeriesKey) -> StoredBaseline | None:
    """Summarise the case's stored wall times, or return None if none is comparable."""
    history = baseline.history.get(key)
    if not history or why_no_level(history, WALL_TIME):
        return None
    runs = usable_runs(history, WALL_TIME)
    past = values_of(runs, WALL_TIME)
    return StoredBaseline(
        commit=runs[0].commit,
        runs=len(past),
        seconds=recent_level(past),
        noise=math.expm1(measured_band(past).noise) if len(past) >= RUNS_FOR_OWN_NOISE else None,
        recent=past[:_RUNS_IN_TREND][::-1],
    )


def _row(
    head: Measurement,
    baseline: Baseline,
    stored: StoredBaseline | None,
    standard: Standard,
    policy: Policy,
) -> Row:
    latest = baseline.latest.get(head.key, [])
    if row := status_row(head, _base_status(head, latest)):
        return row
    if head.did_no_work:
        return plain_row(head, "unclear", NO_WORK)
    history = baseline.history.get(head.key)
    if not history:
        return _without_history(head, baseline, latest)
    if _has_other_laps(history[0].series, head):
        return plain_row(head, "unclear", "no baseline: it was recorded with other laps")
    history = [past for past in history if not _has_other_laps(past.series, head)]
    row = judged_row(head, lambda measure: stored_verdict(measure, history, head, standard, policy))
    return row.model_copy(
        update={"method": "stored", "threshold": standard.threshold, "baseline": stored}
    )


def _has_other_laps(past: SeriesSummary, head: Measurement) -> bool:
    """A lap changes the phase after it, and its wait for the device changes the whole call."""
    before, now = (
        {spec.name for spec in side.metrics if spec.lap and side.process_medians(spec.measure)}
        for side in (past, head)
    )
    return bool(past.seconds) and before != now


def _base_status(head: Measurement, latest: Sequence[Observation]) -> Series | None:
    """Return the failed series of base that makes head's error known, or its success a fix."""
    exact = [one.series for one in latest if one.speaks_for_base]
    if head.error is None:
        # One pass among base's runs leaves a time to compare with.
        return exact[0] if exact and all(one.error for one in exact) else None
    if exact:
        return next((one for one in exact if one.error and one.error.kind == head.error.kind), None)
    # The runs are not of base itself, so the message must match too, and not only the kind.
    return next((one.series for one in latest if _same_failure(one.series.error, head.error)), None)


def _same_failure(before: Failure | None, now: Failure) -> bool:
    def gist(failure: Failure) -> tuple[str, str]:
        return failure.kind, re.sub(r"0x[0-9a-f]+|[\d.]+", "", failure.message)

    return before is not None and gist(before) == gist(now)


def _without_history(head: Measurement, baseline: Baseline, latest: Sequence[Observation]) -> Row:
    if baseline.absence:
        return plain_row(head, "unclear", f"no baseline: {baseline.absence}")
    if not latest:
        return plain_row(head, "new")
    nearest = latest[0]
    if nearest.series.key != head.key:
        reason = f"its file did not run at {describe_commit(nearest.commit, nearest.distance)}"
    elif nearest.series.case.source_hash != head.case.source_hash:
        reason = "the benchmark was edited since it was recorded"
    else:
        reason = f"the runner changed since it was recorded ({nearest.fingerprint_change})"
    return plain_row(head, "unclear", f"no baseline: {reason}")


def _machine(
    head: Run, backend: str, stored: dict[SeriesKey, StoredBaseline | None], policy: Policy
) -> Machine:
    """Find how all the cases on a backend moved, and how noisy they are.

    Cases with few runs have no say, since their assumed noise already allows for the machine.
    """
    noises = []
    moves: dict[tuple[str, str], list[float]] = defaultdict(list)
    for one in head.measurements:
        past = stored[one.key]
        if one.backend != backend or not (past and past.noise and past.seconds):
            continue
        noises.append(math.log1p(past.noise))
        if (seconds := one.median() or 0) > 0:
            # The cases of one benchmark share their code, and move together without the machine.
            benchmark = one.case.file, one.case.benchmark
            moves[benchmark].append(math.log(seconds) - math.log(past.seconds))
    is_imported = any(one.case.is_imported for one in head.measurements if one.backend == backend)
    largest_gain = machine_swing(policy.assumed_noise, to_faster=True) if is_imported else 0.0
    shift = common_shift([statistics.median(cases) for cases in moves.values()], largest_gain)
    return Machine(shift, typical_noise(noises))


def _shift_caveats(machines: dict[str, Machine]) -> list[Caveat]:
    return [
        Caveat(
            kind="device",
            message=f"On {backend}, most benchmarks take about "
            f"{abs(math.expm1(machine.shift)):.0%} {'more' if machine.shift > 0 else 'less'} time "
            "than in stored runs. It may be the machine or this change; --mode paired can tell.",
        )
        for backend, machine in machines.items()
        if abs(machine.shift) > SHIFT_WORTH_SAYING
    ]


def _presumed_known(rows: Sequence[Row], baseline: Baseline) -> list[Caveat]:
    presumed = (
        row.case.title
        for row in rows
        if row.known and not any(one.speaks_for_base for one in baseline.latest[row.key])
    )
    sentence = (
        "The error of {} counts as known because the nearest stored run has the same message, "
        "though that run is of an older commit or another fingerprint."
    )
    return caveats_naming("baseline", sentence, presumed)


def _as_baseline(base: Run, head: Run) -> Baseline:
    seen = {
        one.key: Observation(one, base.commit)
        for one in summarise(base).series
        if not (one.error and one.error.kind == "unavailable")
    }
    if not seen:
        return Baseline(absence="base measured nothing")
    series: dict[SeriesKey, Series] = {key: one.series for key, one in seen.items()}
    matches = {one.key: counterpart(one, series) for one in head.measurements}
    return Baseline(
        commit=base.commit,
        series=list(series.values()),
        latest={key: [seen[old.key]] for key, old in matches.items() if old},
        history={key: [seen[key]] for key in matches if key in seen},
    )


def _differences(base: Run, head: Run) -> list[Caveat]:
    changes: dict[str, list[str]] = defaultdict(list)
    for target in sorted(base.fingerprints.keys() & head.fingerprints.keys()):
        if change := fingerprint_change(base.fingerprints[target], head.fingerprints[target]):
            changes[change].append(target)
    messages = [
        f"For {name_some(names)}, the runs differ in {why}." for why, names in changes.items()
    ]
    if base.runner != head.runner:
        messages.insert(0, f"Base ran on {base.runner}, and head on {head.runner}.")
    hashes = {one.key: one.case.source_hash for one in base.measurements}
    edited = (
        one.case.title
        for one in head.measurements
        if hashes.get(one.key, one.case.source_hash) != one.case.source_hash
    )
    backends = {one.backend for one in head.measurements}
    left_out = (one.backend for one in base.measurements if one.backend not in backends)
    return [
        *(Caveat(kind="fingerprint", message=message) for message in messages),
        *caveats_naming("benchmark", "The source of {} was edited between the runs.", edited),
        *caveats_naming("baseline", "Only base ran on {}.", left_out),
    ]
