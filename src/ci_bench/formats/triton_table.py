"""Reads the CSV that Triton's `perf_report` saves: a row for each point, a column for each line.

The first columns hold the x values. Newer versions end the heading of each line in the plot's
`ylabel`, as in `Triton (GB/s)`. Older ones mark neither the lines nor their unit.
"""

import re
from collections.abc import Sequence
from itertools import islice, takewhile

from ci_bench.formats.cells import (
    HeaderCandidate,
    decimal_mark,
    header_candidates,
    is_number,
    is_placeholder,
    read_number,
    read_rows,
)
from ci_bench.formats.foreign_run import (
    ForeignBenchmark,
    ForeignRun,
    ForeignSamples,
    ReadContext,
    titled,
)
from ci_bench.formats.named_units import unit_for, unit_in
from ci_bench.formats.text import MAX_CASES, TOO_MANY_CASES, Refusal, plain_name, quoted
from ci_bench.model.record import name_some

_CHARACTERS_SEARCHED_FOR_HEADER = 10_000
_ROWS_SEARCHED_FOR_HEADER = 20
_LABEL = re.compile(r" \(((?:[^()]|\([^()]*\))*)\)$")

_Row = tuple[int, list[str]]


def recognises(text: str) -> bool:
    return _find_header(text) is not None


def read(text: str, context: ReadContext) -> ForeignRun:
    header = _find_header(text)
    assert header
    if text.count(header.delimiter) > 2 * MAX_CASES:
        raise Refusal(TOO_MANY_CASES)
    headings, rows = _table(text, header)
    numbers = ((line, cell) for line, cells in rows for cell in cells if is_number(cell))
    mark, warnings = decimal_mark(numbers, header.delimiter)
    points = [[_value(cell, mark) for cell in cells] for _, cells in rows]
    label = _label(headings)
    first_line = _count_x_columns(headings, label, points)
    plot = re.sub(r"(?i)(\.csv)?(\.gz)?$", "", plain_name(context.path.name))
    unit = unit_for(label or "", context, plot)
    if unit is None:
        raise Refusal(
            "its headings name no unit, as those of Triton's 'size,Triton (GB/s)' do; give "
            f"{context.unit_option}, such as ms. A history needs the columns commit and time"
        )
    if label is None:
        warnings.append(f"its x values are taken to be {name_some(headings[:first_line], 6)}")
    names = [one.removesuffix(f" ({label})") for one in headings[first_line:]]
    benchmarks = []
    for (line, cells), values in zip(rows, points, strict=True):
        point = dict(zip(headings[:first_line], values, strict=False))
        for name, cell in zip(names, cells[first_line:], strict=True):
            if not _is_value(cell):
                raise Refusal(f"line {line}: {quoted(cell)} is not a number")
            params = point | {"line": name}
            benchmark = ForeignBenchmark(plot, params=params, title=titled(plot, params))
            if is_number(cell):
                benchmark.measures.append(ForeignSamples(unit, [[read_number(cell, mark)]]))
            else:  # A function returns NaN for a point that its line cannot run.
                benchmark.skipped = "the table has no number for it"
            benchmarks.append(benchmark)
    return ForeignRun("triton", benchmarks, warnings=warnings)


def _find_header(text: str) -> HeaderCandidate | None:
    """Find a row of several names above one that ends in a number, in what is not a history."""
    start = text[:_CHARACTERS_SEARCHED_FOR_HEADER]
    candidates = list(header_candidates(start, _ROWS_SEARCHED_FOR_HEADER))
    if any(row.names & {"commit", "time"} for row in candidates):
        return None
    # Numbers with a decimal comma look like several cells too, so the widest header wins.
    for row in sorted(candidates, key=lambda row: (row.rows_above, -len(row.names))):
        names = row.names - {""}
        if len(names) > 1 and not any(map(is_number, names)) and _has_numbers_below(start, row):
            return row
    return None


def _has_numbers_below(text: str, header: HeaderCandidate) -> bool:
    try:
        (_, headings), (_, cells) = islice(read_rows(text, header), 2)
    except (Refusal, ValueError):
        return False
    last = max(index for index, name in enumerate(headings) if name)
    return last < len(cells) and _is_value(cells[last]) and any(map(is_number, cells))


def _table(text: str, header: HeaderCandidate) -> tuple[list[str], list[_Row]]:
    """Return the columns that have a heading. pandas saves its row numbers with none."""
    (_, headings), *rows = read_rows(text, header)
    kept = [index for index, name in enumerate(headings) if name]
    for line, cells in rows:
        beyond = cells[kept[-1] + 1 :]
        if len(cells) <= kept[-1] or any(beyond):
            raise Refusal(f"line {line} has {len(cells)} cells, and the header {kept[-1] + 1}")
    return (
        [plain_name(headings[index]) for index in kept],
        [(line, [cells[index] for index in kept]) for line, cells in rows],
    )


def _is_value(cell: str) -> bool:
    return not cell or is_number(cell) or is_placeholder(cell)


def _value(cell: str, mark: str) -> str | float:
    """pandas writes the x value 256 as 256.000000."""
    if not is_number(cell):
        return plain_name(cell)
    number = read_number(cell, mark)
    return int(number) if number.is_integer() else number


def _label(headings: Sequence[str]) -> str | None:
    """Return the `ylabel`. In an older table, `Triton (FP16)` is only the name of a line."""
    labels = [found[1] for heading in headings[1:] if (found := _LABEL.search(heading[-200:]))]
    if len(set(labels)) != 1 or not headings[-1].endswith(f" ({labels[0]})"):
        return None
    return labels[0] if len(labels) > 1 or not labels[0] or unit_in(labels[0]) else None


def _count_x_columns(
    headings: Sequence[str], label: str | None, points: Sequence[Sequence[str | float]]
) -> int:
    """Without a label, the x values are those columns that hold only whole numbers or text."""

    def holds_x_values(index: int) -> bool:
        if label is not None:
            return not headings[index].endswith(f" ({label})")
        column = [point[index] for point in points]
        are_words = all(isinstance(value, str) and not _is_value(value) for value in column)
        return are_words or all(isinstance(value, int) for value in column)

    return 1 + len(list(takewhile(holds_x_values, range(1, len(headings) - 1))))
