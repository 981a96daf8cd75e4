"""Reads a JSON object of names and numbers, or several such objects, which are then samples."""

import math
import re
from collections import defaultdict
from typing import Any

from ci_bench.formats.foreign_run import ForeignBenchmark, ForeignRun, ReadContext, as_samples
from ci_bench.formats.named_units import may_be_a_merit, unit_for
from ci_bench.formats.text import MAX_CASES, TOO_MANY_CASES, Refusal, as_list, plain_name, quoted
from ci_bench.formats.units import NO_DIRECTION, ForeignUnit, known_unit
from ci_bench.model.record import name_some

TOOL = "json"
_WITH_UNIT = re.compile(r"\s*([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)\s*(\S*)\s*", re.ASCII)

_Reading = tuple[float | None, str]
"""A number, and the unit that was written beside it."""


def recognises(document: Any) -> bool:
    objects = as_list(document)
    if not all(isinstance(one, dict) for one in objects):
        return False
    values = [value for one in objects for value in one.values()]
    # A list of records, or a nested object, may keep its results where they would be missed.
    is_nested = any(isinstance(item, dict | list) for value in values for item in as_list(value))
    has_remarks = not all(map(_readings, values))
    has_number = any(number is not None for value in values for number, _ in _readings(value))
    return has_number and not is_nested and not (has_remarks and len(objects) > 1)


def read(document: Any, context: ReadContext) -> ForeignRun:
    found: dict[str, list[_Reading]] = defaultdict(list)
    for one in as_list(document):
        for name, value in one.items():
            found[plain_name(name)] += _readings(value)
    if len(found) > MAX_CASES:
        raise Refusal(TOO_MANY_CASES)
    if found.get(""):
        raise Refusal("one of its numbers has an empty name")
    as_seconds: list[str] = []
    benchmarks = [
        _benchmark(name, readings, context, as_seconds)
        for name, readings in found.items()
        if readings
    ]
    remarks = name_some(quoted(name) for name, readings in found.items() if not readings)
    warnings = [f"what is no number is left out: {remarks}"] * bool(remarks)
    if as_seconds:
        named = name_some(map(quoted, as_seconds))
        warnings.append(
            f"numbers with no unit are read as seconds: {named}; {context.unit_option} changes that"
        )
    return ForeignRun(TOOL, benchmarks, warnings=warnings)


def _readings(value: Any) -> list[_Reading]:
    """Return what a value holds, or nothing if any part of it is no number."""
    readings: list[_Reading] = []
    for item in as_list(value):
        written = _WITH_UNIT.fullmatch(item) if isinstance(item, str) else None
        if written and (not written[2] or known_unit(written[2])):
            readings.append((float(written[1]), written[2]))
        elif item is None:  # JavaScript saves NaN so.
            readings.append((None, ""))
        elif type(item) in (int, float):
            readings.append((math.inf if type(item) is int and abs(item) > 1e300 else item, ""))
        else:
            return []
    return readings


def _benchmark(
    name: str, readings: list[_Reading], context: ReadContext, as_seconds: list[str]
) -> ForeignBenchmark:
    units = {
        written: context.directions.unit(written, name) if written else unit_for(name, context)
        for written in dict.fromkeys(written for _, written in readings)
    }
    if None in units.values():
        if may_be_a_merit(name):
            return ForeignBenchmark(name, skipped=NO_DIRECTION)
        as_seconds.append(name)
    values = [(units[written] or ForeignUnit(), number) for number, written in readings]
    return ForeignBenchmark(name, as_samples(values))
