"""Reads the rows, numbers and times of a CSV file, as programs and spreadsheets write them.

A cell such as 1,234 or 01/02/2025 has two readings. The rest of the file decides between them,
and where it cannot, the user is told which cell is in doubt.
"""

import contextlib
import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta, timezone
from itertools import islice
from typing import NamedTuple

from dateutil.parser import parse as parse_date  # type: ignore[import-untyped]

from ci_bench.formats.text import Refusal, quoted

DELIMITERS = ",;\t|"


class HeaderCandidate(NamedTuple):
    """One of a file's first rows, as it reads with one of the delimiters."""

    delimiter: str
    rows_above: int
    names: set[str]
    """Its cells, in lower case."""


def header_candidates(text: str, most_rows: int | None = None) -> Iterator[HeaderCandidate]:
    """Yield every row that may be the header, since people put titles above it."""
    for delimiter in DELIMITERS:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        with contextlib.suppress(csv.Error):
            for rows_above, cells in enumerate(islice(rows, most_rows)):
                yield HeaderCandidate(delimiter, rows_above, {c.strip().lower() for c in cells})


def read_rows(text: str, header: HeaderCandidate) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of the header and of each later row that is not empty."""
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=header.delimiter,
        skipinitialspace=True,
        strict=True,
    )
    try:
        for cells in islice(reader, header.rows_above, None):
            if any(stripped := [cell.strip() for cell in cells]):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise Refusal(f"line {reader.line_num} is not valid CSV: {error}") from error


_PLACEHOLDER = re.compile(
    r"[+-]?(nan|inf|infinity)|n/?a|null|none|[-\N{EN DASH}\N{EM DASH}]+|#[\w/]+[!?]?", re.IGNORECASE
)
_GROUPING = r" '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands}{_GROUPING}]\d{{3}})+|\d+"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?"
    # A number with an exponent has no thousands separator.
    scientific = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
    return re.compile(rf"[+-]?(?:{scientific}|{digits})", re.ASCII)


_NUMBER_BY_MARK = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_SEPARATORS_BY_MARK = {mark: re.compile(rf"[^\deE+\-{mark}]") for mark in _NUMBER_BY_MARK}


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBER_BY_MARK.values())


def is_placeholder(cell: str) -> bool:
    """Return whether the cell stands for a missing value, as NaN, n/a and #DIV/0! do."""
    return bool(_PLACEHOLDER.fullmatch(cell))


def read_number(cell: str, mark: str) -> float:
    return float(_SEPARATORS_BY_MARK[mark].sub("", cell).replace(mark, "."))


def decimal_mark(numbers: Iterable[tuple[int, str]], delimiter: str) -> tuple[str, list[str]]:
    """Return the decimal mark that a file's numbers use, and warnings. Each comes with its line."""
    certain: dict[str, str] = {}  # By mark, the first cell that fits only that mark.
    doubtful: dict[str, str] = {}  # By mark, the first cell in which three digits follow it.
    has_integers = False
    for line, cell in numbers:
        fitting = [mark for mark, pattern in _NUMBER_BY_MARK.items() if pattern.fullmatch(cell)]
        if len(fitting) == 1:
            examples, mark = certain, fitting[0]
        elif "." in cell or "," in cell:
            examples, mark = doubtful, "." if "." in cell else ","
        else:
            has_integers = True
            continue
        if mark not in examples:
            examples[mark] = f"{quoted(cell)} on line {line}"
    if len(certain) > 1:
        raise Refusal(f"{certain['.']} has a decimal point, and {certain[',']} a decimal comma")
    if certain:
        return next(iter(certain)), []
    if not doubtful or (delimiter == "," and "," not in doubtful):
        return ".", []
    # Spreadsheets separate with semicolons in the countries that write a decimal comma.
    if delimiter == ";" and "." not in doubtful:
        return ",", []
    example = doubtful.get(",") or doubtful["."]
    if "," in doubtful or has_integers:
        raise Refusal(
            f"nothing says whether {example} has decimals or thousands: save the numbers with no "
            "thousands separator, and with more than three decimals"
        )
    return ".", [f"{example} is read as having a decimal point, and no thousands separator"]


_YEAR_LAST = re.compile(r"(\d\d?)([./-])(\d\d?)\2(\d+)")
_UNIX_START = datetime(1970, 1, 1, tzinfo=timezone.utc)
# A bare number counts a spreadsheet's days, or Unix seconds or milliseconds. At most one of these
# gives a plausible year.
_EPOCHS = (
    (datetime(1899, 12, 30, tzinfo=timezone.utc), timedelta(days=1)),
    (_UNIX_START, timedelta(seconds=1)),
    (_UNIX_START, timedelta(milliseconds=1)),
)
_PLAUSIBLE_YEARS = range(1980, 2200)
_TIME_ADVICE = "write times as 2025-01-31T14:30:00Z"


def read_times(cells: Mapping[int, str]) -> dict[int, datetime]:
    """Read a column of times, given by line. A time with no zone is in UTC."""
    by_day, by_month = {}, {}
    for line, cell in cells.items():
        day_first, month_first = _readings(" ".join(cell.split()))
        if not day_first and not month_first:
            raise Refusal(f"line {line}: the time {quoted(cell)} is no date; {_TIME_ADVICE}")
        if day_first:
            by_day[line] = day_first
        if month_first:
            by_month[line] = month_first
    complete = [times for times in (by_day, by_month) if len(times) == len(cells)]
    if not complete:
        day_line, month_line = (min(cells.keys() - times.keys()) for times in (by_month, by_day))
        raise Refusal(
            f"line {day_line} has the day first, {quoted(cells[day_line])}, and line {month_line} "
            f"the month, {quoted(cells[month_line])}; {_TIME_ADVICE}"
        )
    for line, cell in cells.items():
        if complete[0][line] != complete[-1][line]:
            raise Refusal(
                f"line {line}: nothing says whether {quoted(cell)} has the day or the month "
                f"first; {_TIME_ADVICE}"
            )
    return complete[0]


def _readings(cell: str) -> tuple[datetime | None, datetime | None]:
    """Return the cell's time if its column has the day first, and if it has the month first."""
    date = _YEAR_LAST.match(cell)
    if date is None:
        is_count = re.fullmatch(r"(?!\d{8}$)\d+([.,]\d+)?", cell)  # 20250131 is a date.
        time = _counted_time(float(cell.replace(",", "."))) if is_count else _written_time(cell)
        return time, time
    first, separator, second, year = date.groups()
    if separator == "-" and len(year) < 4:
        return None, None  # 25-01-31 may as well start with its year.
    # dateutil swaps a day and a month that do not fit the order that it is asked for.
    day_first = (
        _written_time(cell, day_first=True) if int(first) <= 31 and int(second) <= 12 else None
    )
    if separator == ".":  # The countries that write dots all put the day first.
        return day_first, day_first
    return day_first, _written_time(cell) if int(first) <= 12 else None


def _counted_time(number: float) -> datetime | None:
    for start, step in _EPOCHS:
        with contextlib.suppress(OverflowError):
            # A spreadsheet's fraction of a day is seldom a whole number of seconds.
            time = start + timedelta(seconds=round(number * step.total_seconds()))
            if time.year in _PLAUSIBLE_YEARS:
                return time
    return None


def _written_time(cell: str, *, day_first: bool = False) -> datetime | None:
    # People mean an hour ahead by GMT+1. dateutil follows POSIX, where it is an hour behind.
    text = re.sub(r"(UTC|GMT)(?=[+-])", "", cell.upper())

    def parsed(default_day: int) -> datetime:
        default = datetime(1, 1, default_day)
        time: datetime = parse_date(text, dayfirst=day_first, default=default, tzinfos=_zone)
        return time

    try:
        time = parsed(default_day=1)
        # dateutil takes what the text leaves out from the default.
        has_day = time.day != 1 or parsed(default_day=2) == time
    except (ValueError, ArithmeticError):
        return None
    return time if has_day and time.year in _PLAUSIBLE_YEARS else None


def _zone(name: str | None, offset: int | None) -> timezone:
    if name and offset is None:
        raise ValueError(f"{name} can name several time zones")
    return timezone(timedelta(seconds=offset or 0))
