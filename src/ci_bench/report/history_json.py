"""`history --format json`. Outside scripts rely on these fields."""

import json
import math

from ci_bench.results.timeline import Change, ChangeGroup, History


def render_history_json(history: History) -> str:
    changes = [_change(one, group) for group in history.groups for one in group.changes]
    # A norm's `p=inf` is a real parameter. It becomes a string, as in result files.
    spelled_out = json.loads(json.dumps(changes), parse_constant=str)
    return json.dumps({"changes": spelled_out}, indent=2) + "\n"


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
