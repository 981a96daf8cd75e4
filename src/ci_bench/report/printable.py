"""Users' text without the characters that would steer a terminal or reorder a line."""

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
    """Of UTF-8, with no character cut in half."""
    return text if limit is None else text.encode()[: max(limit, 0)].decode(errors="ignore")
