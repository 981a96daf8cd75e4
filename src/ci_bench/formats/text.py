"""Reads a file as text or as validated JSON, within the limits of an import."""

import gzip
import io
import json
import re
import unicodedata
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, Field, StringConstraints, TypeAdapter, ValidationError
from pydantic_core import from_json

from ci_bench.model.files import read_limited

MAX_VALUES = 2_000_000
MAX_ROWS = 100_000
TOO_LARGE = f"it is over the limit of {MAX_ROWS:,} runs or {MAX_VALUES:,} values"
MAX_CASES = 100_000
TOO_MANY_CASES = f"it is over the limit of {MAX_CASES:,} cases in a run"
ACCEPTED_SHAPES = (
    'Any tool can write {"matmul_ms": 1.5, "softmax_ms": [0.31, 0.32]}, or '
    '[{"name": "decode", "value": 85, "unit": "tokens/s"}]'
)


class Refusal(Exception):
    """A file cannot be imported. The message gives the cause, and the caller adds the path."""


class UnknownFormat(Refusal):
    """A file is in none of the formats. The message ends with shapes that would be accepted."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}. {ACCEPTED_SHAPES}")


def quoted(text: str) -> str:
    return repr(text if len(text) <= 70 else f"{text[:70]}...")


def nothing_measured(causes: Sequence[str]) -> Refusal:
    if not causes:
        return Refusal(f"it holds no measurement. {ACCEPTED_SHAPES}")
    return Refusal(f"it holds no measurement; {causes[0]}")


def unusable_warnings(places: Sequence[str]) -> list[str]:
    """Return one warning for all the values that were left out, or none if there are none."""
    if not places:
        return []
    return [f"{len(places)} value(s) are no measurement and are left out, such as {places[0]}"]


MAX_FILE_BYTES = 100 * 2**20
"""GitHub's limit for one file, and so for a `data.js`."""
MAX_JSON_VALUES = 10_000_000
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP = b"\x1f\x8b"
_JSON_OPENING = re.compile(r"\s*(window\.BENCHMARK_DATA\s*=|(?=\{|\[\s*([\[\]{\"\d-]|$)))")
_LATER_JSON = re.compile(r'\n(?=\{\s{0,99}"\w{1,99}":|\[\s{0,99}\{\s{0,99}"\w{1,99}":)')
# Older versions of Google Benchmark write C's nan and inf, with each member on a line of its own.
_C_NOT_FINITE = re.compile(r'": -?(nan(\(ind\))?|inf)(?=,?\r?$)', re.MULTILINE)


def plain_name(text: str) -> str:
    """Normalise a name, so that it is the same whichever system saved the file."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip()


_T = TypeVar("_T")
Items = Annotated[list[_T], Field(fail_fast=True)]
"""A list whose validation stops at the first wrong item, so that a long one is refused quickly."""
PlainName = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), AfterValidator(plain_name)
]


def read_text(path: Path) -> str:
    """Return the text of a file in any Unicode encoding, gzipped or not.

    Other encodings are refused: their bytes do not say which of them is meant.
    """
    content = read_limited(path, MAX_FILE_BYTES)
    if content.startswith(_GZIP):
        content = _unpack(content)
    if content.startswith(_WORKBOOKS):
        raise Refusal("it is a workbook or an archive; save the sheet as CSV")
    advice = "save it as UTF-8, or as UTF-16 with a byte order mark"
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        if error.reason in ("unexpected end of data", "truncated data"):
            raise Refusal("it is truncated: it ends in the middle of a character") from error
        line = content.count(b"\n", 0, error.start) + 1
        raise Refusal(f"line {line} is in another encoding; {advice}") from error
    if "\0" in text:
        raise Refusal(f"it holds NUL bytes; {advice}")
    if not text.strip():
        raise Refusal("it is empty")
    return text


def is_json(text: str) -> bool:
    """Return whether the text is JSON, or a `data.js`, which assigns JSON to a variable."""
    if _JSON_OPENING.match(text):
        return True
    # A program's other output is often saved along with its results.
    if later := _LATER_JSON.search(text):
        line = text.count("\n", 0, later.end()) + 1
        raise Refusal(
            f"it has other text before its JSON, which starts on line {line}; remove that"
        )
    return False


def parse_json(text: str) -> Any:
    if text.count(",") > MAX_JSON_VALUES:
        raise Refusal(f"it is over the limit of {MAX_JSON_VALUES:,} JSON values")
    # Blank out a data.js's assignment, so that an error gives the file's own line and column.
    text = _JSON_OPENING.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text, count=1)
    text = _C_NOT_FINITE.sub('": NaN', text)
    try:
        return from_json(text.rstrip().removesuffix(";"))
    except ValueError as error:
        lines = [line for line in text.split("\n") if line.strip()]
        if len(lines) > 1 and all(line.startswith("{") for line in lines):
            return list(map(parse_json, lines))  # Each run has appended its own object.
        if str(error).startswith("EOF"):
            raise Refusal(f"it is truncated: its JSON ends early ({error})") from error
        if str(error).startswith("recursion limit"):
            raise Refusal("its JSON is nested deeper than the limit of 200 levels") from error
        raise Refusal(f"it is not valid JSON: {error}") from error


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def has_benchmarks(document: Any, *, beside: str | None = None, each_with: str) -> bool:
    """Return whether the document has a list `benchmarks`, and a key that identifies the tool.

    Many tools write such a list. The key is `beside` at the top level, or `each_with` in an item.
    """
    if not isinstance(document, dict) or not isinstance(items := document.get("benchmarks"), list):
        return False
    return beside in document or any(isinstance(item, dict) and each_with in item for item in items)


def validated(shape: type[_T], document: object) -> _T:
    """Return the document as `shape`, or raise a `Refusal` that names the wrong field."""
    try:
        return TypeAdapter(shape).validate_python(document)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
    cause = "it should be an object" if first["type"] == "model_type" else first["msg"]
    raise Refusal(f"at {'.'.join(map(str, first['loc']))!r:.200}, {cause}")


def _unpack(packed: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(packed)) as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Refusal(f"it is a truncated or damaged gzip file: {error}") from error
    if len(content) > MAX_FILE_BYTES:
        raise Refusal(f"unpacked, it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return content
