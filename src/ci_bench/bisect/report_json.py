"""`bisect --format json`. Outside scripts rely on these fields."""

import json

from ci_bench.bisect.model import Answer, Bisection, CaseMeasure, Step
from ci_bench.model.comparison import MeasureVerdict
from ci_bench.report.strict_json import finite, finite_range


def render_bisection_json(bisection: Bisection) -> str:
    rows = [_row(measure, answer.result, answer) for measure, answer in bisection.slowdowns]
    document = {
        "good": bisection.good,
        "bad": bisection.bad,
        "rows": rows + [_row(measure, finding, None) for measure, finding in bisection.others],
        "skipped": [{"commit": commit, "reason": why} for commit, why in bisection.skipped.items()],
        "caveats": bisection.caveats,
    }
    return json.dumps(document, indent=2, allow_nan=False)


def _row(measure: CaseMeasure, finding: MeasureVerdict, answer: Answer | None) -> dict[str, object]:
    steps = answer.steps if answer else []
    return {
        "id": measure.case.id,
        "backend": measure.backend,
        "metric": measure.metric and measure.metric.name,
        "verdict": finding.verdict,
        "ratio": finite(finding.ratio),
        "interval": finite_range(finding.interval),
        "reason": finding.reason,
        "outcome": answer and answer.outcome,
        "commit": steps[0].commit if steps else None,
        "steps": list(map(_step, steps)),
        "suspects": answer.suspects if answer else [],
    }


def _step(step: Step) -> dict[str, object]:
    return {
        "before": step.before,
        "commits": [] if step.diverged else step.commits,
        "merge": step.merge,
        "ratio": finite(step.result.ratio),
        "interval": finite_range(step.result.interval),
        "share": step.share,
    }
