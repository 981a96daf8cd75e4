"""Verdicts from base and head measured side by side."""

from ci_bench.judge.footprint import paired_footprint
from ci_bench.judge.outputs import output_caveats, with_output_verdict
from ci_bench.judge.policy_changes import weakening_caveats
from ci_bench.judge.rows import (
    counterpart,
    judged_row,
    plain_row,
    removed_rows,
    status_row,
)
from ci_bench.judge.rule import Policy
from ci_bench.judge.sequential import Evidence
from ci_bench.model.baseline import fingerprint_change
from ci_bench.model.comparison import Finding, Row
from ci_bench.model.run import Caveat, Measurement, MetricSpec, Run, Series
from ci_bench.model.wording import caveats_naming


def judge_pairs(base: Run, head: Run, policy: Policy) -> tuple[list[Row], list[Caveat]]:
    miss_rate = policy.miss_rate(head.measurements, head.shard)
    measured = {one.key: one for one in base.measurements}
    rows = [_row(counterpart(one, measured), one, policy, miss_rate) for one in head.measurements]
    rows += removed_rows(base.measurements, head)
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
        *caveats_naming(
            "metric",
            "No verdict on {}.",
            (
                f"{metric.name} of {row.case.title} ({metric.reason})"
                for row in rows
                for metric in row.metrics
                if metric.verdict == "unclear" and row.verdict != "unclear" and not metric.footprint
            ),
        ),
        *output_caveats(
            [(old, one) for one in head.measurements if (old := measured.get(one.key))]
        ),
        *base.caveats,
    ]


def weigh(base: Measurement, head: Measurement, policy: Policy, miss_rate: float) -> Evidence:
    return Evidence(base, head, policy.threshold_for(head.case, base.case), miss_rate)


def _row(base: Series | None, head: Measurement, policy: Policy, miss_rate: float) -> Row:
    if row := status_row(head, base):
        return row
    if base and base.error:
        return plain_row(head, "unclear", f"base cannot run it: {base.error.message}")
    if not isinstance(base, Measurement) or not base.processes:
        reason = f"skipped on base: {base.skipped}" if base and base.skipped else None
        return plain_row(head, "new", reason)
    evidence = weigh(base, head, policy, miss_rate)

    def judge(metric: MetricSpec | None) -> Finding:
        if metric and metric.footprint:
            return paired_footprint(base, head, metric, policy)
        return evidence.finding(metric)

    row = judged_row(head, judge).model_copy(
        update={"method": "paired", "pairs": evidence.pairs, "threshold": evidence.threshold}
    )
    return with_output_verdict(row, base, head)
