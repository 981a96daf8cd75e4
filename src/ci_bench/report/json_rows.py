"""`report --format json`. Outside scripts rely on these fields."""

import json
from typing import Any

from ci_bench.model.comparison import MetricVerdict
from ci_bench.report.merge import SourcedRow
from ci_bench.report.strict_json import finite, finite_range, spelled_out
from ci_bench.report.sweep.throughput import metrics_with_throughput
from ci_bench.report.view import Report


def render_json(report: Report) -> str:
    document = {"rows": public_rows(report)}
    if not report.compared:
        from ci_bench.report.sweep.json_figures import json_figures

        document |= json_figures(report)
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def public_rows(report: Report) -> list[dict[str, Any]]:
    return list(map(_row, report.rows, metrics_with_throughput(report.rows)))


def _row(one: SourcedRow, metrics: list[MetricVerdict]) -> dict[str, object]:
    row, error, change = one.row, one.row.error, one.row.output_change
    return {
        "id": row.case.id,
        "file": row.case.file,
        "benchmark": row.case.benchmark,
        "params": spelled_out(row.case.params),
        "backend": row.backend,
        "runner": one.runner,
        "verdict": row.verdict,
        "seconds": finite(row.value),
        "ratio": finite(row.ratio),
        "interval": finite_range(row.interval),
        "method": row.method,
        "reason": row.reason,
        "metrics": list(map(_metric, metrics)),
        "error": error and {"kind": error.kind, "message": error.message, "known": row.known},
        "output_change": change and {"message": change.message, "largest": finite(change.largest)},
        "explanation": row.explanation and json.loads(row.explanation.model_dump_json()),
    }


def _metric(metric: MetricVerdict) -> dict[str, object]:
    return {
        "name": metric.name,
        "unit": metric.unit,
        "higher_is_better": metric.higher_is_better,
        "value": finite(metric.value),
        "ratio": finite(metric.ratio),
        "interval": finite_range(metric.interval),
        "verdict": metric.verdict,
    }
