"""Verdicts from base and head measured side by side, and what a stored baseline adds to them."""

import statistics
from collections.abc import Callable, Sequence

from ci_bench.judge.clocks import advisory_measure, with_clock
from ci_bench.judge.cold import ColdTest
from ci_bench.judge.faulty_clock import FaultyClockTest
from ci_bench.judge.outputs import output_caveats, with_output_verdict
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
from ci_bench.judge.sequential import SequentialTest
from ci_bench.judge.stored import stored_baseline
from ci_bench.judge.verdicts import paired_verdict
from ci_bench.model.comparison import Row
from ci_bench.model.measures import DEVICE_TIME
from ci_bench.model.record import Caveat
from ci_bench.model.run import Measurement, Run, Series, SeriesKey
from ci_bench.model.summary import Baseline, fingerprint_change


def judge_pairs(base: Run, head: Run, policy: Policy) -> tuple[list[Row], list[Caveat]]:
    alpha = alphas(head.measurements, head.shard, policy)
    measured = {one.key: one for one in base.measurements}
    rows = [_row(counterpart(one, measured), one, policy, alpha(one)) for one in head.measurements]
    rows = with_losses(rows + removed_rows(base.measurements, head), base.measurements)
    rows = [with_clock(row, policy.clock) for row in rows]
    changes = {
        fingerprint_change(base.fingerprints[target], fingerprint)
        for target, fingerprint in head.fingerprints.items()
        if target in base.fingerprints
    }
    return rows, [
        *weakening_caveats(rows, base.measurements, policy),
        *(
            Caveat(kind="fingerprint", message=f"Between base and head: {change}.")
            for change in sorted(filter(None, changes))
        ),
        *output_caveats(
            [(old, one) for one in head.measurements if (old := measured.get(one.key))]
        ),
        *base.caveats,
    ]


def alphas(
    heads: Sequence[Measurement], shard: tuple[int, int] | None, policy: Policy
) -> Callable[[Measurement], float]:
    """Return what tells a case the share of the false alarm rate for each of its measures."""
    shares = {spared: policy.alpha(heads, shard, spared=spared) for spared in (False, True)}
    return lambda head: shares[policy.spares(head)]


def weigh(base: Measurement, head: Measurement, policy: Policy, alpha: float) -> SequentialTest:
    """Return the test of the pairs so far, at the case's threshold."""
    compares = head.has(DEVICE_TIME) and base.has(DEVICE_TIME)
    advisory = advisory_measure(policy.clock, compares_device_time=compares)
    test = FaultyClockTest if head.clock_fault else ColdTest if head.case.cold else SequentialTest
    threshold = policy.threshold_for(head.case, base.case)
    return test(base, head, threshold, alpha, advisory, policy.spares(head))


def _row(base: Series | None, head: Measurement, policy: Policy, alpha: float) -> Row:
    if row := status_row(head, base):
        return row
    if base and base.error:
        return plain_row(head, "unclear", f"base cannot run it: {base.error.message}")
    if not isinstance(base, Measurement) or base.skipped is not None:
        reason = f"skipped on base: {base.skipped}" if base and base.skipped else None
        return plain_row(head, "new", reason)
    if not base.processes:
        return plain_row(head, "unclear", "it was not measured on base")
    test = weigh(base, head, policy, alpha)
    row = judged_row(head, lambda measure: paired_verdict(measure, test, policy))
    how = {"method": "paired", "pairs": test.pairs, "threshold": test.threshold}
    return with_output_verdict(row.model_copy(update=how | {"reached": head.reached}), base, head)


_NOISE_WIDTHS = 4
_SMALLEST_DRIFT = 0.1


def beside_stored(
    rows: list[Row], baseline: Baseline, policy: Policy
) -> tuple[list[Row], list[Caveat]]:
    """Add each row's stored times. They decide nothing, but show a runner that has drifted."""
    rows = [row.model_copy(update={"baseline": stored_baseline(baseline, row.key)}) for row in rows]
    caveats = [caveat for caveat in baseline.caveats if caveat.kind in ("store", "fingerprint")]
    for backend in dict.fromkeys(row.backend for row in rows):
        moves = [
            (row.base_value / row.baseline.seconds, row.baseline.noise or policy.assumed_noise)
            for row in rows
            if row.backend == backend and row.base_value and row.baseline and row.baseline.seconds
        ]
        if not moves:
            continue
        ratio, noise = (statistics.median(column) for column in zip(*moves, strict=True))
        if max(ratio, 1 / ratio) - 1 > max(_NOISE_WIDTHS * noise, _SMALLEST_DRIFT):
            message = (
                f"On {backend}, base itself now takes {ratio:.2f} times its stored time, so this "
                "runner may have drifted. Paired verdicts are not affected."
            )
            caveats.append(Caveat(kind="device", message=message))
    return rows, caveats


def without_a_base(rows: list[Row], base: Run, baseline: Baseline) -> dict[SeriesKey, str]:
    """Map to base's error each case that base could not run today, but that the store has."""
    errors = {one.key: one.error for one in base.measurements if one.error}
    nothing_ran = not any(one.processes for one in base.measurements)
    return {
        row.key: error.message
        for row in rows
        if (error := errors.get(row.key) or errors.get((row.case.file, row.backend)))
        and (error.kind == "unavailable" or nothing_ran)
        and row.verdict in ("fixed", "unclear")
        and stored_baseline(baseline, row.key)
    }
