"""Reads a file as text or as validated JSON, within the limits of an import."""

import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, Field, StringConstraints, TypeAdapter, ValidationError
from pydantic_core import from_json

from ci_bench.model.files import decode, read_limited

MAX_VALUES = 2_000_000
MAX_ROWS = 100_000
TOO_LARGE = f"it is over the limit of {MAX_ROWS:,} runs or {MAX_VALUES:,} values"
MAX_CASES = 100_000
TOO_MANY_CASES = f"it is over the limit of {MAX_CASES:,} cases in a run"


class Refusal(Exception):
    """Why a file cannot be imported, without the file's name."""


def quoted(text: str) -> str:
    return repr(text if len(text) <= 70 else f"{text[:70]}...")


def nothing_measured(causes: Sequence[str]) -> Refusal:
    return Refusal("; ".join(["it holds no measurement", *causes[:1]]))


def unusable_warnings(places: Sequence[str]) -> list[str]:
    if not places:
        return []
    return [f"{len(places)} value(s) are no measurement and are left out, such as {places[0]}"]


MAX_FILE_BYTES = 100 * 2**20
"""The most that GitHub keeps in one file."""
MAX_JSON_VALUES = 10_000_000
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP = b"\x1f\x8b"
_JSON_OPENING = re.compile(r"\s*(window\.BENCHMARK_DATA\s*=|(?=\{|\[\s*([\[\]{\"\d-]|$)))")
_LATER_JSON = re.compile(r'\n(?=\{\s{0,99}"\w{1,99}":|\[\s{0,99}\{\s{0,99}"\w{1,99}":)')
# As older Google Benchmark prints them, each member on a line of its own.
_C_NOT_FINITE = re.compile(r'": -?(nan(\(ind\))?|inf)(?=,?\r?$)', re.MULTILINE)


def plain_name(text: str) -> str:
    """The same name, whichever system saved it."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip()


_T = TypeVar("_T")
Items = Annotated[list[_T], Field(fail_fast=True)]
"""Stops at the first wrong item, or a long list of them would take long to refuse."""
PlainName = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), AfterValidator(plain_name)
]


def read_text(path: Path) -> str:
    content = read_limited(path, MAX_FILE_BYTES)
    if content.startswith(_GZIP):
        content = _unpack(content)
    if content.startswith(_WORKBOOKS):
        raise Refusal("it is a workbook or an archive; save the sheet as CSV")
    advice = "save it as UTF-8, or as UTF-16 with a byte order mark"
    try:
        text = decode(content)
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
    """Or the one assignment of a `data.js`."""
    if _JSON_OPENING.match(text):
        return True
    # As when a program's other output was saved along with its results.
    if later := _LATER_JSON.search(text):
        line = text.count("\n", 0, later.end()) + 1
        raise Refusal(
            f"it has other text before its JSON, which starts on line {line}; remove that"
        )
    return False


def parse_json(text: str) -> Any:
    if text.count(",") > MAX_JSON_VALUES:
        raise Refusal(f"it is over the limit of {MAX_JSON_VALUES:,} JSON values")
    # Blanks in place of the assignment, so that an error has the file's own line and column.
    text = _JSON_OPENING.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text, count=1)
    text = _C_NOT_FINITE.sub('": NaN', text)
    try:
        return from_json(text.rstrip().removesuffix(";"))
    except ValueError as error:
        if str(error).startswith("EOF"):
            raise Refusal(f"it is truncated: its JSON ends early ({error})") from error
        if str(error).startswith("recursion limit"):
            raise Refusal("its JSON is nested deeper than the limit of 200 levels") from error
        raise Refusal(f"it is not valid JSON: {error}") from error


def has_benchmarks(document: Any, *, beside: str | None = None, each_with: str) -> bool:
    """Three tools write a list of that name. A key beside it, or in its items, tells which."""
    if not isinstance(document, dict) or not isinstance(found := document.get("benchmarks"), list):
        return False
    return beside in document or any(isinstance(one, dict) and each_with in one for one in found)


def validated(shape: type[_T], document: object) -> _T:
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
