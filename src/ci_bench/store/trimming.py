"""Cutting huge texts short, since a store gets a copy of them with every commit.

What is within the limits stays as it is. The rest keeps its start and gains a digest of the whole,
so that two values which differ still do. Trimming twice changes nothing more.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydantic import JsonValue

from ci_bench.model.record import Record
from ci_bench.model.run import Case, Failure, Fingerprint, Measurement, Run, Series
from ci_bench.model.summary import SeriesSummary, Summary

LONGEST_TEXT = 2_000
_LONGEST_PARAMETER = 1_000
_LONGEST_TRACEBACK = 10_000
_MOST_ITEMS = 200
"""The parameters or the tags of a case, or the facts of a fingerprint."""

_Record = TypeVar("_Record", bound=Record)
_Result = TypeVar("_Result", Run, Summary)
_Series = TypeVar("_Series", bound=Series)
_Value = TypeVar("_Value")


def trimmed(result: _Result) -> _Result:
    changes: dict[str, Any] = {
        "runner": short_text(result.runner),
        "fingerprints": {key: short_fingerprint(one) for key, one in result.fingerprints.items()},
    }
    if isinstance(result, Summary):
        return _changed(result, **changes, series=[_series(one) for one in result.series])
    return _changed(
        result,
        **changes,
        measurements=[_series(one) for one in result.measurements],
        caveats=[_changed(one, message=short_text(one.message)) for one in result.caveats],
    )


def short_text(text: str, limit: int = LONGEST_TEXT) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 10]}... ({len(text):,} characters, {_digest(text)})"


def short_fingerprint(fingerprint: Fingerprint) -> Fingerprint:
    # Sorted, so that the facts which are kept do not depend on a file's order.
    is_long = len(fingerprint) > _MOST_ITEMS
    return _table(dict(sorted(fingerprint.items())) if is_long else fingerprint, short_text)


def has_long_metric(series: Series) -> bool:
    return any(max(len(one.name), len(one.unit)) > LONGEST_TEXT for one in series.metrics)


def _series(series: _Series) -> _Series:
    return _changed(
        series,
        case=_case(series.case),
        error=series.error and _failure(series.error),
        skipped=series.skipped and short_text(series.skipped),
        **(_with_short_metrics(series) if has_long_metric(series) else {}),
    )


def _case(case: Case) -> Case:
    return _changed(
        case,
        id=short_text(case.id),
        file=short_text(case.file),
        benchmark=short_text(case.benchmark),
        source_hash=short_text(case.source_hash),
        params=case.params and _table(case.params, _parameter),
        tags=case.tags and [short_text(tag) for tag in case.tags[:_MOST_ITEMS]],
    )


def _failure(failure: Failure) -> Failure:
    details = short_text(failure.details, _LONGEST_TRACEBACK)
    return _changed(failure, message=short_text(failure.message), details=details)


def _with_short_metrics(series: Series) -> dict[str, Any]:
    """Return the fields that name metrics, with those names cut short."""

    def renamed(values: dict[str, list[float]]) -> dict[str, list[float]]:
        return {short_text(name): numbers for name, numbers in values.items()}

    fields: dict[str, Any] = {
        "metrics": [
            _changed(one, name=short_text(one.name), unit=short_text(one.unit))
            for one in series.metrics
        ]
    }
    if isinstance(series, Measurement):
        fields["processes"] = [
            _changed(one, metrics=renamed(one.metrics)) for one in series.processes
        ]
    elif isinstance(series, SeriesSummary):
        fields["values"] = renamed(series.values)
    return fields


def _parameter(value: JsonValue) -> JsonValue:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return value if len(text) <= _LONGEST_PARAMETER else short_text(text, _LONGEST_PARAMETER)


def _table(
    table: Mapping[str, _Value], shorten: Callable[[_Value], _Value]
) -> dict[str, _Value | str]:
    items = list(table.items())
    rest = items[_MOST_ITEMS - 1 :] if len(items) > _MOST_ITEMS else []
    kept: dict[str, _Value | str] = {
        short_text(name): shorten(value) for name, value in items[: len(items) - len(rest)]
    }
    if rest:
        kept["..."] = f"{len(rest):,} more, {_digest(json.dumps(rest))}"
    return kept


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]


def _changed(record: _Record, **fields: Any) -> _Record:
    """Copy a record only if it changes. Nearly none does, and a history has a million."""
    for name, value in fields.items():
        if getattr(record, name) != value:
            return record.model_copy(update=fields)
    return record
