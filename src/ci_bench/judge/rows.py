"""Making rows: the verdicts that need no statistics, and caveats for a loosened check."""

import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence

from ci_bench.judge.rule import Policy
from ci_bench.judge.sequential import BUDGET_ENDED, INTERRUPTED
from ci_bench.model.comparison import (
    UNJUDGED,
    Comparison,
    MeasureVerdict,
    MetricVerdict,
    Row,
    Verdict,
)
from ci_bench.model.measures import DEVICE_TIME, Measure
from ci_bench.model.record import Caveat, caveats_naming
from ci_bench.model.run import Measurement, MetricSpec, Run, Series, SeriesKey

_GRAVITY = {"slower": 0, "faster": 1, "unclear": 2, "same": 3}


def as_comparison(run: Run) -> Comparison:
    """Turn a lone run into a comparison with no base, which is the form that reports read."""
    rows = [status_row(one, None) or plain_row(one, "measured") for one in run.measurements]
    # Only here: if base could run the case, then losing it is news, however well it is known.
    rows = [
        row.model_copy(update={"known": True}) if row.error and row.error.expected else row
        for row in rows
    ]
    return Comparison(method=None, head=run, rows=rows, caveats=run.caveats)


def status_row(head: Measurement, base: Series | None) -> Row | None:
    """Return the row of a case that was skipped, failed, was fixed or has no samples."""
    base_error = base.error if base and base.error and base.error.kind != "unavailable" else None
    if head.skipped is not None:
        return Row(case=head.case, backend=head.backend, verdict="skipped", reason=head.skipped)
    if head.error:
        # That a file did not import on base does not make the errors of its cases known.
        known = bool(
            base and base.key == head.key and base_error and base_error.kind == head.error.kind
        )
        return Row(
            case=head.case, backend=head.backend, verdict="error", error=head.error, known=known
        )
    if not head.processes:
        reason = f"{INTERRUPTED if head.interrupted else BUDGET_ENDED} before it was measured"
        return plain_row(head, "unclear", reason).model_copy(
            update={"interrupted": head.interrupted}
        )
    if base_error:
        return plain_row(head, "fixed", f"base fails: {base_error.message}")
    return None


def plain_row(head: Measurement, verdict: Verdict, reason: str | None = None) -> Row:
    """Return a row with head's values, one verdict for all of them, and no ratio."""
    return judged_row(head, lambda measure: MeasureVerdict(verdict=verdict, reason=reason))


def judged_row(head: Measurement, judge: Callable[[Measure], MeasureVerdict]) -> Row:
    """Ask `judge` about each of head's measures, and add head's values to its verdicts."""

    def fields(measure: Measure) -> dict[str, object]:
        result = judge(measure)
        if result.verdict in _GRAVITY and (fault := head.why_distrusted(measure)):
            result = MeasureVerdict(verdict="unclear", reason=fault)
        return dict(result) | {"value": head.median(measure)}

    wall_time, *others = head.measures
    metrics = [
        MetricVerdict.model_validate(dict(MetricSpec.of(one)) | fields(one)) for one in others
    ]
    own = fields(wall_time)
    if metrics and head.processes and not any(one.seconds for one in head.processes):
        gravest = min(metrics, key=lambda one: _GRAVITY.get(one.verdict, len(_GRAVITY)))
        own = {"verdict": gravest.verdict, "reason": gravest.reason, "timed": False}
    if head.processes and (absent := head.no_device_time):
        lacking = {"verdict": "unclear" if absent.is_fault else "skipped", "reason": absent.reason}
        metrics.append(MetricVerdict.model_validate(dict(MetricSpec.of(DEVICE_TIME)) | lacking))
    return Row.model_validate(
        own | {"case": head.case, "backend": head.backend, "metrics": metrics}
    )


def removed_rows(base: Iterable[Series], head: Run) -> list[Row]:
    """Return a row for each case that head no longer has.

    `base` must hold only what this run would have measured: its filters, backends and shard.
    """
    keys = {one.key for one in head.measurements}
    files = {one.case.file for one in head.measurements}
    unread = {one.case.file for one in head.measurements if one.case.is_whole_file}
    return [
        Row(case=one.case, backend=one.backend, verdict="removed")
        for one in base
        if one.key not in keys
        and one.case.file
        and one.case.file not in unread
        and not (one.case.is_whole_file and one.case.file in files)
    ]


def with_losses(rows: Sequence[Row], base: Iterable[Series]) -> list[Row]:
    """Mark the cases that base has and head does not measure, and add the measures it lacks."""
    before = {one.key: one for one in base}
    ran_files = {(one.case.file, one.backend) for one in before.values() if one.skipped is None}
    paired = {_wherever_it_is(row): row for row in rows if row.method == "paired"}

    def marked(row: Row) -> Row:
        old = before.get(row.key)
        if row.verdict not in ("removed", "skipped"):
            is_compared = row.method and not row.error
            return _with_lost_measures(row, old) if old and is_compared else row
        moved = paired.get(_wherever_it_is(row)) if row.verdict == "removed" else None
        if moved and row.case.source_hash and _is_as_strict(moved, row):
            return row.model_copy(update={"missed": False, "reason": f"moved to {moved.case.file}"})
        ran = (old and old.skipped is None) or (row.case.is_whole_file and row.key in ran_files)
        return row.model_copy(update={"missed": bool(ran)})

    return list(map(marked, rows))


def _wherever_it_is(row: Row) -> tuple[str, str, str]:
    return row.case.title, row.case.source_hash, row.backend


def _is_as_strict(moved: Row, removed: Row) -> bool:
    """A case is new under its new id, so base's own threshold for it did not apply there."""
    return (moved.threshold or 0) <= (removed.case.threshold or math.inf)


def _with_lost_measures(row: Row, base: Series) -> Row:
    metrics = {one.name: one for one in row.metrics}
    for measure in base.measures[1:]:
        kept = metrics.get(measure.name)
        if kept is None and measure.rule.is_per_file:
            continue  # Another case of the file has it.
        if kept is None or (kept.verdict == "skipped" and kept.value is None):
            why = "base has this measure, and head does not" + (f": {kept.reason}" if kept else "")
            lost = {"verdict": "removed", "reason": why}
            metrics[measure.name] = MetricVerdict.model_validate(
                dict(MetricSpec.of(measure)) | lost
            )
        elif kept.measure != measure and kept.verdict not in ("slower", "unclear"):
            better = "higher" if measure.higher_is_better else "lower"
            reason = f"on base it is in {measure.unit or 'no unit'}, and {better} is better"
            metrics[measure.name] = kept.model_copy(update={"verdict": "unclear", "reason": reason})
    return row.model_copy(update={"metrics": list(metrics.values())})


def with_unrecorded(rows: Iterable[Row], changed_files: Container[str]) -> list[Row]:
    """Mark the cases that are new only to the store: their file is the same on base."""
    unrecorded = {"missed": True, "reason": "no baseline: no stored run has this case"}
    return [
        row.model_copy(update=unrecorded)
        if row.verdict == "new" and row.case.file not in changed_files
        else row
        for row in rows
    ]


def counterpart(head: Series, base: Mapping[SeriesKey, Series]) -> Series | None:
    """Return base's series for the case, or its file's stand-in if the file did not import."""
    return base.get(head.key) or base.get((head.case.file, head.backend))


_STRICTNESS = ("ignore", "flag", "match")
_REMOVES, _SKIPS = "This change removes ", "This change skips "


def repeats_rows(caveat: Caveat) -> bool:
    """Tell whether a caveat only names cases whose rows already count as not judged."""
    return caveat.kind == "policy" and caveat.message.startswith((_REMOVES, _SKIPS))


def weakening_caveats(rows: Sequence[Row], base: Iterable[Series], policy: Policy) -> list[Caveat]:
    """Tell how the change weakens the check. The rows have been through `with_losses`."""
    before = {one.key: one for one in base}
    removed, skipped, loosened, tolerant, warmed = [], [], [], [], []
    relaxed: dict[str, list[str]] = {"policy": [], UNJUDGED: []}
    for row in rows:
        old = before.get(row.key)
        if row.verdict == "removed":
            if row.missed is not False:
                removed.append(row.case.title)
        elif row.verdict == "skipped":
            if row.missed:
                skipped.append(row.case.title)
        elif old:
            was, now = (policy.threshold_for(case, None) for case in (old.case, row.case))
            if now > was:
                loosened.append(f"{row.case.title} ({was * 100:g}% to {now * 100:g}%)")
            if _STRICTNESS.index(row.case.output) < _STRICTNESS.index(old.case.output):
                kind = UNJUDGED if row.case.output == "ignore" else "policy"
                relaxed[kind].append(
                    f"{row.case.benchmark} ({old.case.output} to {row.case.output})"
                )
            if (row.case.tolerance or 0) > (old.case.tolerance or 0):
                tolerant.append(row.case.benchmark)
            if old.case.cold and not row.case.cold:
                warmed.append(row.case.benchmark)
    return [
        *caveats_naming("policy", _REMOVES + "{}.", removed),
        *caveats_naming("policy", _SKIPS + "{}.", skipped),
        *caveats_naming(UNJUDGED, "This change stops timing the cold start of {}.", warmed),
        *caveats_naming(
            "policy", "This change loosens the threshold of {}; base's was used.", loosened
        ),
        *(
            caveat
            for kind, names in relaxed.items()
            for caveat in caveats_naming(kind, "This change relaxes the output rule of {}.", names)
        ),
        *caveats_naming(
            "policy", "This change sets a new tolerance for {}; base's was used.", tolerant
        ),
    ]
