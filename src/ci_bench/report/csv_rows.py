"""`report --format csv`: the rows of the JSON, flat, for a spreadsheet or a data frame."""

import csv
import io
import json
import math
import re
from typing import Any

from ci_bench.report.json_rows import public_rows
from ci_bench.report.merge import SourcedRow
from ci_bench.report.view import Report
from ci_bench.report.wording import printable

_COLUMNS = (
    *("id", "file", "benchmark", "params", "backend", "runner", "verdict"),
    *("seconds", "first_call_seconds", "base_seconds", "ratio", "interval_low", "interval_high"),
    *("method", "reason", "error_kind", "error_message", "error_known"),
    *("output_change", "explanation"),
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
