"""CSV with the columns `commit`, `time` and one for each benchmark, as spreadsheets save it too."""

import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from ci_bench.importers.cells import (
    decimal_mark,
    is_number,
    is_placeholder,
    read_number,
    read_times,
)
from ci_bench.importers.foreign_history import (
    ForeignHistory,
    HistoryRow,
    HistoryValue,
    with_run_ids,
)
from ci_bench.importers.foreign_run import ForeignBenchmark, ForeignRun, ForeignSamples, ReadContext
from ci_bench.importers.text import (
    MAX_ROWS,
    MAX_VALUES,
    TOO_LARGE,
    Refusal,
    plain_name,
    quoted,
    unusable_warnings,
)
from ci_bench.importers.units import ForeignUnit, is_ambiguous, known_unit

_DELIMITERS = ",;\t|"
_ROWS_SEARCHED_FOR_HEADER = 50
_KEYS = ("commit", "time")
# Not "(B)" or "(min)", which may well name a variant or a statistic.
_UNIT_IN_HEADING = re.compile(r" [(\[](\w*s|sec|[kKMG]i?B|\w+/\w+)[)\]]$")

_Column = dict[int, str]
"""The cells that are not empty, by line."""


@dataclass
class _CsvColumns:
    delimiter: str
    lines: list[int]
    columns: dict[str, _Column]
    warnings: list[str]


def read(text: str, context: ReadContext) -> ForeignRun:
    """The newest row."""
    history = read_csv(text, context.unit)
    rows = [row for _, row in with_run_ids(history.suites[None], "")]
    if not rows:
        return ForeignRun("csv", [], warnings=history.warnings)
    # They are in seconds, or in their metric's unit, already.
    benchmarks = [
        ForeignBenchmark(name, [ForeignSamples(ForeignUnit(unit.metric), [[value]])])
        for name, unit, value in rows[-1].values
    ]
    return ForeignRun(
        "csv", benchmarks, commit=rows[-1].commit, time=rows[-1].time, warnings=history.warnings
    )


def read_csv(text: str, unit: ForeignUnit | None) -> ForeignHistory:
    table = _read_table(text)
    commits, time_cells = (_required(table, key) for key in _KEYS)
    commits = {line: cell.strip("'=\"") for line, cell in commits.items()}  # Guards against Excel.
    _check_commits(commits)
    times = read_times(time_cells)
    benchmarks = _benchmark_columns(table)
    numbers = (cell for column in benchmarks.values() for cell in column.items())
    mark, doubts = decimal_mark(
        (cell for cell in numbers if not is_placeholder(cell[1])), table.delimiter
    )

    rows = {line: HistoryRow(commits[line], times[line], []) for line in table.lines}
    unusable, in_seconds = [], []
    for name, column in benchmarks.items():
        written = _unit_in(name)
        if unit is None and is_ambiguous(written):
            table.warnings.append(
                f"{quoted(written)} does not say which way is better, so the column "
                f"{quoted(name)} is left out"
            )
            continue
        stated = unit or known_unit(written)
        in_seconds.append(bool(column) and stated is None)
        used = stated or ForeignUnit()
        for line, cell in column.items():
            converted = None if is_placeholder(cell) else used.convert(read_number(cell, mark))
            if converted is None:
                unusable.append(f"{quoted(cell)} for {quoted(name)} on line {line}")
            else:
                rows[line].values.append(HistoryValue(name, used, converted))
    return ForeignHistory(
        {None: [row for row in rows.values() if row.values]},
        [
            *table.warnings,
            *doubts,
            *unusable_warnings(unusable),
            *["numbers with no unit are read as seconds; --unit changes that"] * any(in_seconds),
        ],
    )


def _find_header(text: str) -> tuple[str, int]:
    """The delimiter, and how many rows lie above the header."""
    lone_keys = set()
    for delimiter in _DELIMITERS:
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        with contextlib.suppress(csv.Error):
            for above, cells in enumerate(islice(reader, _ROWS_SEARCHED_FOR_HEADER)):
                keys = {cell.strip().lower() for cell in cells}.intersection(_KEYS)
                if len(keys) == len(_KEYS):
                    return delimiter, above
                lone_keys |= keys
    if len(lone_keys) == 1:
        raise Refusal(f"it has no column named {(set(_KEYS) - lone_keys).pop()}")
    raise Refusal(
        "its format is unknown: it is neither a benchmark tool's JSON, nor a data.js, nor CSV "
        "with the columns commit and time"
    )


def _read_table(text: str) -> _CsvColumns:
    if any(text.count(delimiter) > 2 * MAX_VALUES for delimiter in _DELIMITERS):
        raise Refusal(TOO_LARGE)
    delimiter, above = _find_header(text)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    lines: list[int] = []
    short, size = [], 0
    try:
        header = [plain_name(cell) for cell in next(islice(reader, above, None))]
        header = [name.lower() if name.lower() in _KEYS else name for name in header]
        columns = _empty_columns(header)
        width = max(index for index, name in enumerate(header, 1) if name)
        for cells in reader:
            if not any(map(str.strip, cells)):
                continue
            if (size := size + len(cells)) > MAX_VALUES or len(lines) == MAX_ROWS:
                raise Refusal(TOO_LARGE)
            lines.append(reader.line_num)
            short += [reader.line_num] * (len(cells) < width)
            _add_row(columns, header, cells, reader.line_num)
    except csv.Error as error:
        raise Refusal(f"line {reader.line_num} is not valid CSV: {error}") from error
    if short[-1:] == [reader.line_num] and not text.endswith(("\n", "\r")):
        raise Refusal(f"line {short[-1]} has too few cells: the file seems to be cut short")
    warnings = [
        f"{len(short)} row(s) have fewer cells than the header, such as line {line}; their last "
        "columns are taken to be empty"
        for line in short[:1]
    ]
    return _CsvColumns(delimiter, lines, columns, warnings)


def _empty_columns(header: list[str]) -> dict[str, _Column]:
    for name, count in Counter(header).items():
        if name and count > 1:
            raise Refusal(f"{count} columns are named {quoted(name)}")
    return {name: {} for name in header if name}


def _add_row(columns: dict[str, _Column], header: list[str], cells: list[str], line: int) -> None:
    for index, cell in enumerate(map(str.strip, cells)):
        if cell and index < len(header) and header[index]:
            columns[header[index]][line] = cell
        elif cell and index:  # pandas saves its row numbers first, with no heading.
            raise Refusal(
                f"line {line}: {quoted(cell)} is in column {index + 1}, which has no heading; "
                "is a number split at its comma?"
            )


def _required(table: _CsvColumns, key: str) -> _Column:
    column = table.columns.pop(key)
    for line in table.lines:
        if line not in column:
            raise Refusal(f"line {line} has no {key}")
    return column


def _check_commits(commits: Mapping[int, str]) -> None:
    """A spreadsheet takes 12345e6 and 0123456 for numbers, and writes them back differently."""
    lengths = {len(commit) for commit in commits.values() if not commit.isdigit()}
    lengths = lengths or {max(map(len, commits.values()), default=0)}
    for line, commit in commits.items():
        is_hex = re.fullmatch(r"[0-9a-fA-F]{4,64}", commit)
        if len(commit) not in lengths if commit.isdigit() else not is_hex and is_number(commit):
            raise Refusal(
                f"line {line}: a spreadsheet seems to have turned the commit into the number "
                f"{quoted(commit)}; open the original with that column as text"
            )
        if not is_hex:
            raise Refusal(f"line {line}: the commit {quoted(commit)} is not 4 to 64 hex digits")


def _benchmark_columns(table: _CsvColumns) -> dict[str, _Column]:
    benchmarks = {}
    for name, column in table.columns.items():
        words = [
            line for line, cell in column.items() if not (is_number(cell) or is_placeholder(cell))
        ]
        if not words:
            benchmarks[name] = column
            continue
        example = f"{quoted(column[words[0]])} in column {quoted(name)} is not a number"
        if any(map(is_number, column.values())):
            raise Refusal(f"line {words[0]}: {example}")
        table.warnings.append(f"{example}, nor is anything else there, so the column is left out")
    return benchmarks


def _unit_in(heading: str) -> str:
    found = _UNIT_IN_HEADING.search(heading)
    return found[1] if found else ""
