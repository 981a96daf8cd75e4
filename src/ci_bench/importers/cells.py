"""Reads the rows, numbers and times of a CSV file, as programs and spreadsheets write them."""

import contextlib
import email.utils
import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta, timezone

from ci_bench.importers.text import Refusal, quoted

_NO_MEASUREMENT = re.compile(
    r"[+-]?(nan|inf|infinity)|n/?a|null|none|[-\N{EN DASH}\N{EM DASH}]+|#[\w/]+[!?]?", re.IGNORECASE
)
_GROUPING = r" '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands}{_GROUPING}]\d{{3}})+|\d+"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?"
    # A number with an exponent has no thousands.
    scientific = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
    return re.compile(rf"[+-]?(?:{scientific}|{digits})", re.ASCII)


_BY_MARK = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_NOT_DIGITS = {mark: re.compile(rf"[^\deE+\-{mark}]") for mark in _BY_MARK}


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _BY_MARK.values())


def is_placeholder(cell: str) -> bool:
    """Such as NaN, n/a or #DIV/0!."""
    return bool(_NO_MEASUREMENT.fullmatch(cell))


def read_number(cell: str, mark: str) -> float:
    return float(_NOT_DIGITS[mark].sub("", cell).replace(mark, "."))


def decimal_mark(cells: Iterable[tuple[int, str]], delimiter: str) -> tuple[str, list[str]]:
    """The mark, and warnings. `cells` holds numbers, each with its line."""
    first: dict[str, str] = {}
    for line, cell in cells:
        marks = "".join(mark for mark, pattern in _BY_MARK.items() if pattern.fullmatch(cell))
        kind = marks if len(marks) == 1 else "1.234" * ("." in cell) or "1,234" * ("," in cell)
        if kind not in first:
            first[kind] = f"{quoted(cell)} on line {line}"
    if "." in first and "," in first:
        raise Refusal(f"{first['.']} has a decimal point, and {first[',']} a decimal comma")
    if "." in first or "," in first:
        return "." if "." in first else ",", []
    return _likely_mark(first.get("1.234"), first.get("1,234"), "" in first, delimiter)


def _likely_mark(
    with_point: str | None, with_comma: str | None, any_whole: bool, delimiter: str
) -> tuple[str, list[str]]:
    """Every mark has three digits after it, so it may set off thousands."""
    example = with_comma or with_point
    if example is None or (delimiter == "," and not with_comma):
        return ".", []
    # Spreadsheets use semicolons where the comma is taken by decimals.
    if delimiter == ";" and not with_point:
        return ",", []
    if with_comma or any_whole:
        raise Refusal(
            f"nothing says whether {example} has decimals or thousands: save the numbers with no "
            "thousands separator, and with more than three decimals"
        )
    return ".", [f"{example} is read as having a decimal point, and no thousands separator"]


_DATE_AND_CLOCK = re.compile(
    r"(?P<date>.+?)(?:(?:T|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d([.,]\d+)?))?"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?)?)?",
    re.IGNORECASE,
)
_PLAIN_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
)
_DAY_FIRST = (*_PLAIN_DATES, "%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y")
_MONTH_FIRST = (*_PLAIN_DATES, "%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y")
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_UNIX_START = datetime(1970, 1, 1, tzinfo=timezone.utc)
# What a bare number may count, and from when. Only one of them gives a plausible year.
_COUNTS = (
    (datetime(1899, 12, 30, tzinfo=timezone.utc), timedelta(days=1)),
    (_UNIX_START, timedelta(seconds=1)),
    (_UNIX_START, timedelta(milliseconds=1)),
)
_ADVICE = "write times as 2025-01-31T14:30:00Z"


def _is_plausible(time: datetime) -> bool:
    return 1980 <= time.year < 2200


def read_times(cells: Mapping[int, str]) -> dict[int, datetime]:
    """By line. The whole column decides whether 01/02 has its day first."""
    readings = {
        line: (_read(cell, _DAY_FIRST), _read(cell, _MONTH_FIRST)) for line, cell in cells.items()
    }
    for line, (day_first, month_first) in readings.items():
        if not day_first and not month_first:
            raise Refusal(f"line {line}: the time {quoted(cells[line])} is no date; {_ADVICE}")
    by_day = {line: time for line, (time, _) in readings.items() if time}
    by_month = {line: time for line, (_, time) in readings.items() if time}
    fitting = [times for times in (by_day, by_month) if len(times) == len(cells)]
    if not fitting:
        one, other = (min(cells.keys() - times.keys()) for times in (by_month, by_day))
        raise Refusal(
            f"line {one} has the day first, {quoted(cells[one])}, and line {other} the month, "
            f"{quoted(cells[other])}; {_ADVICE}"
        )
    for line in cells:
        if fitting[0][line] != fitting[-1][line]:
            raise Refusal(
                f"line {line}: nothing says whether {quoted(cells[line])} has the day or the month "
                f"first; {_ADVICE}"
            )
    return fitting[0]


def _read(cell: str, date_formats: tuple[str, ...]) -> datetime | None:
    text = " ".join(cell.split())
    try:
        if re.fullmatch(r"\d{8}", text):
            time = _with_clock(text, ("%Y%m%d",))
        elif re.fullmatch(r"\d+([.,]\d+)?", text):
            time = _counted(float(text.replace(",", ".")))
        elif text.startswith(_WEEKDAYS) and re.search(r" [+-]\d{4}$", text):  # As git prints it.
            time = email.utils.parsedate_to_datetime(text)
        else:
            time = _with_clock(text, date_formats)
    except ValueError:
        return None
    return (
        time.replace(tzinfo=time.tzinfo or timezone.utc) if time and _is_plausible(time) else None
    )


def _counted(number: float) -> datetime | None:
    for start, step in _COUNTS:
        with contextlib.suppress(OverflowError):
            # A fraction of a day is seldom a whole number of seconds.
            time = start + timedelta(seconds=round(number * step.total_seconds()))
            if _is_plausible(time):
                return time
    return None


def _with_clock(text: str, date_formats: tuple[str, ...]) -> datetime | None:
    parts = _DATE_AND_CLOCK.fullmatch(text)
    if parts is None:
        return None
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    offset = timedelta(hours=int(parts["zone_hours"] or 0), minutes=int(parts["zone_minutes"] or 0))
    zone = timezone(-offset if parts["sign"] == "-" else offset)
    seconds = timedelta(seconds=float((parts["second"] or "0").replace(",", ".")))
    for date_format in date_formats:
        with contextlib.suppress(ValueError, OverflowError):
            date = datetime.strptime(parts["date"], date_format)
            return date.replace(hour=hour, minute=int(parts["minute"] or 0), tzinfo=zone) + seconds
    return None
