"""Opening another tool's file, whose content says which format it has."""

import codecs
from pathlib import Path

from ci_bench.errors import UsageError
from ci_bench.importers.action_data import is_action_data, read_action_data
from ci_bench.importers.csv_table import read_csv
from ci_bench.importers.rows import ForeignHistory, Refusal, quoted
from ci_bench.importers.units import known_unit
from ci_bench.results.files import read_limited

MAX_FILE_BYTES = 100 * 2**20
"""The most that GitHub keeps in one file."""
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_history(path: Path, unit_name: str | None = None) -> ForeignHistory:
    unit = None if unit_name is None else known_unit(unit_name)
    if unit_name is not None and unit is None:
        raise UsageError(
            f"--unit {quoted(unit_name)} is not a time (s, ms, us, ns), a rate (iter/sec, "
            "tokens/s) or a size (bytes, MiB)"
        )
    try:
        text = _decode(read_limited(path, MAX_FILE_BYTES))
        if not is_action_data(text):
            history = read_csv(text, unit)
        elif unit:
            raise Refusal("it names its own units, so leave --unit out")
        else:
            history = read_action_data(text)
        if not any(history.suites.values()):
            raise Refusal("; ".join(["it holds no measurement", *history.warnings[:1]]))
    except Refusal as refusal:
        raise UsageError(f"cannot import {path}: {refusal}") from None
    return history


def _decode(content: bytes) -> str:
    if content.startswith(_WORKBOOKS):
        raise Refusal("it is a workbook or an archive; save the sheet as CSV")
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    advice = "save it as UTF-8, or as UTF-16 with a byte order mark"
    try:
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Refusal(f"line {line} is in another encoding; {advice}") from error
    if "\0" in text:
        raise Refusal(f"it holds NUL bytes; {advice}")
    if not text.strip():
        raise Refusal("it is empty")
    return text
