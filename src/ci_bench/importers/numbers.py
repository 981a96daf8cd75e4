"""Numbers with a decimal point or a decimal comma. The whole file decides what 1,234 means."""

import re
from collections.abc import Iterable

from ci_bench.importers.refusal import Refusal, quoted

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
