"""What the stored baseline adds to paired results."""

import statistics

from ci_bench.judge.rule import Policy
from ci_bench.judge.stored import stored_baseline
from ci_bench.model.baseline import Baseline
from ci_bench.model.comparison import Row
from ci_bench.model.run import Caveat, Run, SeriesKey

_NOISE_WIDTHS = 4
_SMALLEST_DRIFT = 0.1


def beside_stored(
    rows: list[Row], baseline: Baseline, policy: Policy
) -> tuple[list[Row], list[Caveat]]:
    """It decides nothing, but shows a runner that has drifted."""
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
    """The cases that base could not run today but the store has, each with base's error."""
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
