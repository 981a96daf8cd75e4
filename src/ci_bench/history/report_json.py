"""`history --format json`. Outside scripts rely on these fields."""

import json
import math

from ci_bench.history.timeline import Change, ChangeGroup, History
from ci_bench.report.strict_json import spelled_out


def render_history_json(history: History) -> str:
    changes = [_change(one, group) for group in history.groups for one in group.changes]
    return json.dumps({"changes": spelled_out(changes)}, indent=2) + "\n"


def _change(change: Change, group: ChangeGroup) -> dict[str, object]:
    timeline, ratio = change.timeline, change.ratio
    return {
        "id": timeline.case.id,
        "benchmark": timeline.case.benchmark,
        "params": timeline.case.params,
        "backend": timeline.backend,
        "runner": timeline.runner,
        "commit": change.commit,
        "ratio": ratio if ratio and math.isfinite(ratio) else None,
        "range": change.commit_range,
        "kind": change.kind,
        "metric": timeline.metric and timeline.metric.model_dump(),
        "before": change.before,
        "after": change.after,
        "regression": change.is_regression,
        "undone": change.undone,
        "cause": change.cause,
        "explanation": change.explanation or None,
        "group": group.key,
    }
