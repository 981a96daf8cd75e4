"""Numbers, lists and users' text, as a reader wants to see them."""

import math
import re

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Control characters but for tab and newline, bidirectional overrides, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def is_printable(text: str) -> bool:
    return not _UNPRINTABLE.search(text)


def printable(text: str) -> str:
    plain = _COLOUR.sub("", text).replace("\r\n", "\n")
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], plain)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def shortened(text: str, length: int) -> str:
    """Cut from the middle: names differ at their end, and tracebacks end with the cause."""
    if len(text) <= length:
        return text
    start = length // 2
    return f"{text[:start]}…{text[len(text) - (length - start - 1) :]}"


def cut_to_bytes(text: str, limit: int | None) -> str:
    """Cut text to `limit` bytes of UTF-8, with no character cut in half."""
    return text if limit is None else text.encode()[: max(limit, 0)].decode(errors="ignore")


_TIME_UNITS = (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3))
_PREFIXES = ("", "k", "M", "G", "T", "P")
_RATES = ("B/s", "FLOP/s")
"""These take decimal prefixes, as on makers' data sheets. Sizes take binary ones."""
_SHORT_COMMIT = 7


def duration(seconds: float | None) -> str:
    if seconds is None or not math.isfinite(seconds):
        return ""
    # Round before choosing the unit, or 999.7 ns would read "1,000 ns".
    rounded = float(f"{seconds:.3g}")
    for unit, size in _TIME_UNITS:
        if 0 < abs(rounded) < 999.5 * size:
            return f"{_three_digits(rounded / size)} {unit}"
    return f"{_three_digits(seconds)} s"


def elapsed(seconds: float) -> str:
    """Word how long a command took, as a person would plan by it."""
    minutes, rest = divmod(round(seconds), 60)
    if minutes:
        return f"{minutes:,} min" + (f" {rest} s" if rest and minutes < 10 else "")
    return f"{rest} s" if seconds >= 9.95 else f"{seconds:.1f} s"


def quantity(value: float | None, unit: str) -> str:
    if value is None or not math.isfinite(value):
        return ""
    if unit in ("B", "bytes") and abs(value) >= 999.5:
        step = min(int(math.log(abs(value) / 999.5, 1024)) + 1, len(_PREFIXES) - 1)
        return f"{_three_digits(value / 1024**step)} {_PREFIXES[step].upper()}iB"
    if unit in _RATES and abs(value) >= 999.5:
        step = min(int(math.log10(abs(value) / 999.5)) // 3 + 1, len(_PREFIXES) - 1)
        return f"{_three_digits(value / 1000**step)} {_PREFIXES[step]}{unit}"
    return duration(value) if unit == "s" else f"{_three_digits(value)} {unit}".rstrip()


def speed_up(gain: float) -> str:
    """Word a positive ratio of speeds from 1 upwards, as in `28x slower` for 0.0354."""
    size = max(gain, 1 / gain)
    text = f"{size:.2f}x" if size < 9.995 else f"{size:,.0f}x"
    return text if text == "1.00x" else f"{text} {'faster' if gain > 1 else 'slower'}"


def change(ratio: float | None) -> str:
    if ratio is None or math.isnan(ratio):
        return ""
    if ratio == math.inf:
        return "from 0"
    if ratio >= 1000:
        return "over 1,000x"
    if ratio >= 9.995:
        return f"{_three_digits(ratio)}x"
    percent = round((ratio - 1) * 100, 1)
    if percent == 0:
        return "0.0%"
    return f"{percent:+.1f}%" if abs(percent) < 10 else f"{(ratio - 1) * 100:+.0f}%"


def change_range(interval: tuple[float, float] | None) -> str:
    if interval in ((0, 0), (math.inf, math.inf)):
        return ""  # A move to or from 0 is not estimated.
    ends = [change(min(end, 1000)) for end in interval or ()]
    return " to ".join(ends) if all(ends) else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def short_commit(commit: str | None) -> str:
    return (commit or "")[:_SHORT_COMMIT]


def _three_digits(value: float) -> str:
    size = abs(float(f"{value:.3g}"))
    if not 1e-3 <= size < 1e12:
        return f"{value:.3g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(size)))}f}"
