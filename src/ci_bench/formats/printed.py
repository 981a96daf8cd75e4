"""Reads the numbers in what a program has printed: among other text, in lines, or by a pattern."""

import json
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ci_bench.formats.files import read_run
from ci_bench.formats.foreign_run import ForeignBenchmark, ForeignRun, ReadContext, as_samples
from ci_bench.formats.named_units import unit_for, unit_in
from ci_bench.formats.text import (
    MAX_CASES,
    TOO_MANY_CASES,
    Refusal,
    UnknownFormat,
    plain_name,
    quoted,
)
from ci_bench.formats.units import NO_DIRECTION, ForeignUnit, known_unit

_TOOL = "lines"
_LONGEST_LINE = 1000
_NUMBER = r"[+-]?(?:\d+(?:,\d+)*(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?|[+-]?(?i:nan|inf)\b"
_LINE = re.compile(rf"(.*?\S) ?:\s*({_NUMBER})(?![\d:.])\s*((?:[^\W\d]|%)[\w/%]*)?(?=$|[\s,;.)])")
_TIME_OF_A_LOG = re.compile(r"^\W?\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d[\d.,Z]*\W*")
_TIME_OF_DAY = re.compile(r":\s*\d+:\d")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_OPENS_JSON = re.compile(r'^(?=\{\s*"|\[\s*\{)', re.MULTILINE)

_Reading = tuple[str, ForeignUnit | None, float]
"""A name, a unit unless it has no direction, and a number."""


def read_printed(text: str, context: ReadContext) -> list[ForeignRun]:
    """Return the results in a program's output, if it has any. Raise `Refusal` for broken ones."""
    documents, rest = _split_off_json(text)
    # Several documents may be the records of one list, or the results of several programs.
    if len(documents) > 1 and (run := _in_a_known_format(f"[{','.join(documents)}]", context)):
        runs = [run]
    else:
        runs = [run for document in documents if (run := _in_a_known_format(document, context))]
    lines = _as_run(_in_lines(rest, context))
    try:
        if not runs and (run := _in_a_known_format(rest, context)):
            return [run]
    except Refusal:
        if not lines.benchmarks:  # Beside lines, what only looks like results is ordinary output.
            raise
    return runs + [lines] * bool(lines.benchmarks)


def read_by_pattern(text: str, pattern: str, name: str, context: ReadContext) -> ForeignRun:
    """Read the groups `value`, `name` and `unit` of each match. `name` stands in for that group."""

    def reading(found: re.Match[str]) -> _Reading:
        groups = {key: (part or "").strip() for key, part in found.groupdict().items()}
        own = plain_name(groups.get("name") or name)
        if written := groups.get("unit"):
            return own, context.directions.unit(written, own), _number(groups["value"])
        if (unit := unit_for(own, context)) is None:
            raise Refusal(f"{quoted(own)} has no unit; give {context.unit_option}, such as ms")
        return own, unit, _number(groups["value"])

    lines = "\n".join(text.splitlines())  # A carriage return would hide the end of a line.
    return _as_run(map(reading, re.finditer(pattern, lines, re.MULTILINE)))


def _split_off_json(text: str) -> tuple[list[str], str]:
    """Separate the JSON documents that start a line from the text around them."""
    documents, rest, position = list[str](), list[str](), 0
    for opening in _OPENS_JSON.finditer(text):
        if opening.start() < position:
            continue
        try:
            _, end = json.JSONDecoder().raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            break  # It stays in the rest, where it is read leniently or refused with its cause.
        documents.append(text[opening.start() : end])
        rest.append(text[position : opening.start()])
        position = end
        if len(documents) > MAX_CASES:
            raise Refusal(TOO_MANY_CASES)
    return documents, "".join([*rest, text[position:]])


def _in_a_known_format(text: str, context: ReadContext) -> ForeignRun | None:
    broken = _OPENS_JSON.search(text)
    # A program may print any list or dictionary, which is no attempt at a file of results.
    if not text.strip() or (not broken and text.lstrip().startswith(("[", "{"))):
        return None
    try:
        return read_run(text[broken.start() :] if broken else text, context)
    except UnknownFormat:
        return None


def _in_lines(text: str, context: ReadContext) -> Iterator[_Reading]:
    for line in text.splitlines():
        if len(line) > _LONGEST_LINE or not (found := _LINE.match(_TIME_OF_A_LOG.sub("", line))):
            continue
        if _TIME_OF_DAY.search(found[0]):
            continue
        name, number, written = plain_name(found[1]), found[2], found[3]
        if written and known_unit(written):
            yield name, context.directions.unit(written, name), _number(number)
        elif not written and (context.unit or unit_in(name)):
            yield name, unit_for(name, context), _number(number)


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "" if _THOUSANDS.fullmatch(text) else "."))
    except ValueError:
        raise Refusal(f"{quoted(text)} is not a number") from None


def _as_run(readings: Iterable[_Reading]) -> ForeignRun:
    found: dict[str, list[tuple[ForeignUnit, float | None]]] = defaultdict(list)
    for name, unit, number in readings:
        found[name] += [(unit, number)] if unit else []
        if len(found) > MAX_CASES:
            raise Refusal(TOO_MANY_CASES)
    return ForeignRun(_TOOL, [_benchmark(name, values) for name, values in found.items()])


def _benchmark(name: str, values: list[tuple[ForeignUnit, float | None]]) -> ForeignBenchmark:
    measures = as_samples(values)
    for index, series in enumerate(measures):
        # One name may be printed for several sizes. A median would then see only the middle one.
        numbers = [number for number in series.processes[0] if number and number > 0]
        if len(numbers) == len(series.processes[0]) > 1:
            measures[index] = series._replace(processes=[[statistics.geometric_mean(numbers)]])
    return ForeignBenchmark(name, measures, skipped=None if values else NO_DIRECTION)
