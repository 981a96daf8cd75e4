"""Reads a history from CSV with the columns `commit`, `time` and one for each benchmark."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from ci_bench.formats.cells import (
    DELIMITERS,
    HeaderCandidate,
    decimal_mark,
    header_candidates,
    is_number,
    is_placeholder,
    read_number,
    read_rows,
    read_times,
)
from ci_bench.formats.foreign_history import (
    ForeignHistory,
    HistoryRow,
    HistoryValue,
    with_run_ids,
)
from ci_bench.formats.foreign_run import ForeignBenchmark, ForeignRun, ForeignSamples, ReadContext
from ci_bench.formats.text import (
    MAX_ROWS,
    MAX_VALUES,
    TOO_LARGE,
    Refusal,
    UnknownFormat,
    plain_name,
    quoted,
    unusable_warnings,
)
from ci_bench.formats.units import ForeignUnit, is_ambiguous, known_unit

_ROWS_SEARCHED_FOR_HEADER = 50
_EXAMPLE = 'a history is CSV such as "commit,time,matmul", then "0a1b2c3,2025-01-31,0.012"'
_KEYS = ("commit", "time")
# "(B)" and "(min)" are not taken for units: they often name a variant or a statistic.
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
    """Return the newest row as a run."""
    history = read_csv(text, context.unit)
    rows = [row for _, row in with_run_ids(history.suites[None], "")]
    if not rows:
        return ForeignRun("csv", [], warnings=history.warnings)
    # The values are already in their measure's unit, so they get no factor.
    benchmarks = [
        ForeignBenchmark(name, [ForeignSamples(ForeignUnit(unit.measure), [[value]])])
        for name, unit, value in rows[-1].values
    ]
    return ForeignRun(
        "csv", benchmarks, commit=rows[-1].commit, time=rows[-1].time, warnings=history.warnings
    )


def read_csv(text: str, unit: ForeignUnit | None) -> ForeignHistory:
    table = _read_table(text)
    commits, time_cells = (_required(table, key) for key in _KEYS)
    # People write '123e4 or ="123e4" to stop Excel from reading a commit as a number.
    commits = {line: cell.strip("'=\"") for line, cell in commits.items()}
    _check_commits(commits)
    times = read_times(time_cells)
    benchmarks = _benchmark_columns(table)
    numbers = (cell for column in benchmarks.values() for cell in column.items())
    mark, mark_warnings = decimal_mark(
        (cell for cell in numbers if not is_placeholder(cell[1])), table.delimiter
    )

    rows = {line: HistoryRow(commits[line], times[line], []) for line in table.lines}
    unusable, assumed_seconds = [], False
    for name, column in benchmarks.items():
        written = _unit_in(name)
        if unit is None and is_ambiguous(written):
            table.warnings.append(
                f"{quoted(written)} does not say which way is better, so the column "
                f"{quoted(name)} is left out"
            )
            continue
        stated = unit or known_unit(written)
        assumed_seconds |= bool(column) and stated is None
        used = stated or ForeignUnit()
        for line, cell in column.items():
            converted = None if is_placeholder(cell) else used.convert(read_number(cell, mark))
            if converted is None:
                unusable.append(f"{quoted(cell)} for {quoted(name)} on line {line}")
            else:
                rows[line].values.append(HistoryValue(name, used, converted))
    warnings = [*table.warnings, *mark_warnings, *unusable_warnings(unusable)]
    if assumed_seconds:
        warnings.append("numbers with no unit are read as seconds; --unit changes that")
    return ForeignHistory({None: [row for row in rows.values() if row.values]}, warnings)


def _find_header(text: str) -> HeaderCandidate:
    missing = set(_KEYS)
    for candidate in header_candidates(text, _ROWS_SEARCHED_FOR_HEADER):
        if candidate.names.issuperset(_KEYS):
            return candidate
        missing -= candidate.names
    if len(missing) == 1:
        raise UnknownFormat(f"it has no column named {missing.pop()}; {_EXAMPLE}")
    raise UnknownFormat(
        "its format is unknown: it is neither a benchmark tool's JSON or table, nor a data.js; "
        + _EXAMPLE
    )


def _read_table(text: str) -> _CsvColumns:
    if any(text.count(delimiter) > 2 * MAX_VALUES for delimiter in DELIMITERS):
        raise Refusal(TOO_LARGE)
    header = _find_header(text)
    rows = read_rows(text, header)
    headings = [plain_name(cell) for cell in next(rows)[1]]
    headings = [name.lower() if name.lower() in _KEYS else name for name in headings]
    width = max(index for index, name in enumerate(headings, 1) if name)
    table = _CsvColumns(header.delimiter, [], _empty_columns(headings), [])
    short_lines, cell_count = [], 0
    for line, cells in rows:
        cell_count += len(cells)
        if cell_count > MAX_VALUES or len(table.lines) == MAX_ROWS:
            raise Refusal(TOO_LARGE)
        table.lines.append(line)
        if len(cells) < width:
            short_lines.append(line)
        _add_row(table.columns, headings, cells, line)
    if short_lines:
        last_line = len(text.encode().splitlines())  # Unlike text, bytes split only at CR and LF.
        if short_lines[-1] == last_line and not text.endswith(("\n", "\r")):
            raise Refusal(f"line {last_line} has too few cells: the file seems to be cut short")
        table.warnings.append(
            f"{len(short_lines)} row(s) have fewer cells than the header, such as line "
            f"{short_lines[0]}; their last columns are taken to be empty"
        )
    return table


def _empty_columns(header: list[str]) -> dict[str, _Column]:
    for name, count in Counter(header).items():
        if name and count > 1:
            raise Refusal(f"{count} columns are named {quoted(name)}")
    return {name: {} for name in header if name}


def _add_row(columns: dict[str, _Column], header: list[str], cells: list[str], line: int) -> None:
    for index, cell in enumerate(cells):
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
    """Refuse what is no commit id, including ids that a spreadsheet has rewritten as numbers.

    A spreadsheet turns 12345e6 into 1.23E+10, and drops the zero of 0123456. So an id with only
    digits must be as long as the others.
    """
    lengths = {len(commit) for commit in commits.values() if not commit.isdigit()}
    lengths = lengths or {max(map(len, commits.values()), default=0)}
    for line, commit in commits.items():
        is_hex = re.fullmatch(r"[0-9a-fA-F]{4,64}", commit)
        lost_digits = commit.isdigit() and len(commit) not in lengths
        if lost_digits or (not commit.isdigit() and not is_hex and is_number(commit)):
            raise Refusal(
                f"line {line}: a spreadsheet seems to have turned the commit into the number "
                f"{quoted(commit)}; open the original with that column as text"
            )
        if not is_hex:
            raise Refusal(f"line {line}: the commit {quoted(commit)} is not 4 to 64 hex digits")


def _benchmark_columns(table: _CsvColumns) -> dict[str, _Column]:
    """Return the columns of numbers. A column of only text is taken for remarks and left out."""
    benchmarks = {}
    for name, column in table.columns.items():
        text_lines = [
            line for line, cell in column.items() if not (is_number(cell) or is_placeholder(cell))
        ]
        if not text_lines:
            benchmarks[name] = column
            continue
        example = f"{quoted(column[text_lines[0]])} in column {quoted(name)} is not a number"
        if any(map(is_number, column.values())):
            raise Refusal(f"line {text_lines[0]}: {example}")
        table.warnings.append(f"{example}, nor is anything else there, so the column is left out")
    return benchmarks


def _unit_in(heading: str) -> str:
    found = _UNIT_IN_HEADING.search(heading)
    return found[1] if found else ""
