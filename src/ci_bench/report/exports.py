"""`report --format json` and `--format csv`. Outside scripts rely on these fields."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator
from typing import Any

from ci_bench.model.comparison import MetricVerdict
from ci_bench.model.run import Case
from ci_bench.report.lineup import Place, Times, line_up, metrics_with_throughput, work_out
from ci_bench.report.merge import SourcedRow
from ci_bench.report.view import Report
from ci_bench.report.wording import printable


def spelled_out(value: object) -> Any:
    """Turn infinity and NaN into strings, as in result files: a norm's `p=inf` is a real value."""
    return json.loads(json.dumps(value), parse_constant=str)


def finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


def finite_range(ends: tuple[float, float] | None) -> tuple[float, float] | None:
    return ends if ends and all(map(math.isfinite, ends)) else None


def render_json(report: Report) -> str:
    functions = [{"file": one.file, "function": one.function} for one in report.not_benchmarked]
    document: dict[str, object] = {"rows": public_rows(report), "not_benchmarked": functions}
    if not report.compared:
        document |= json_figures(report)
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def public_rows(report: Report) -> list[dict[str, Any]]:
    return list(map(_row, report.rows))


def _row(one: SourcedRow) -> dict[str, object]:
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
        "reached": row.reached,
        "metrics": list(map(_metric, metrics_with_throughput(one))),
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
        "reason": metric.reason,
    }


_Fields = dict[str, object]


def json_figures(report: Report) -> dict[str, list[_Fields]]:
    lineup = line_up(report.rows)
    figures = work_out(lineup)
    speed_ups: list[_Fields] = []
    examples: dict[tuple[str, Place], Case] = {}
    for lined, times in zip(lineup.cases, figures.cases, strict=True):
        for place, result in lined.results.items():
            case = examples[lined.operation, place] = result.sourced.row.case
            named = {"id": case.id, "benchmark": case.benchmark, **place._asdict()}
            speed_ups += [named | gain for gain in _gains(times, place)]
    averages: list[_Fields] = [
        {
            "file": examples[average.operation, place].file,
            "benchmark": examples[average.operation, place].benchmark,
            **place._asdict(),
            "seconds": seconds,
            "cases": average.cases,
            "speed_ups": list(_gains(average, place)),
        }
        for average in figures.averages
        for place, seconds in average.seconds.items()
    ]
    return {"averages": averages, "speed_ups": speed_ups}


def _gains(times: Times, place: Place) -> Iterator[_Fields]:
    for pair, gain in times.speed_ups.items():
        if pair.of == place:
            yield {"over": pair.over._asdict(), "speed_up": gain}


_COLUMNS = (
    *("id", "file", "benchmark", "params", "backend", "runner", "verdict"),
    *("seconds", "first_call_seconds", "base_seconds", "ratio", "interval_low", "interval_high"),
    *("method", "reason", "error_kind", "error_message", "error_known"),
    *("output_change", "explanation", "reached"),
)
# Some spreadsheets skip spaces first, and some take the full-width forms of these signs too.
_FORMULA = re.compile(r"\t|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def render_csv(report: Report) -> str:
    rows = [_flat(*pair) for pair in zip(report.rows, public_rows(report), strict=True)]
    found = dict.fromkeys(name for row in rows for name in row)
    columns = [
        *_COLUMNS,
        *(name for kind in ("param.", "metric.") for name in found if name.startswith(kind)),
    ]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
    return text.getvalue()


def _flat(one: SourcedRow, row: dict[str, Any]) -> dict[str, object]:
    flat = row | {"first_call_seconds": one.first_call_seconds, "base_seconds": one.row.base_value}
    flat["interval_low"], flat["interval_high"] = row["interval"] or (None, None)
    flat |= {f"error_{name}": value for name, value in (row["error"] or {}).items()}
    flat["output_change"] = one.row.output_change and one.row.output_change.message
    flat["explanation"] = one.row.explanation and one.row.explanation.summary
    flat |= {f"param.{name}": value for name, value in row["params"].items()}
    for metric in row["metrics"]:
        name = f"metric.{metric['name']} ({metric['unit']})"
        flat[name] = metric["value"]
        if one.source.method:
            flat[f"{name}.ratio"], flat[f"{name}.verdict"] = metric["ratio"], metric["verdict"]
    return flat


def _cell(value: object) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return ""
    text = printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text
