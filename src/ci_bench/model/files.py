"""Reading and writing results: JSON with a format name and a version."""

import contextlib
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from ci_bench.errors import UsageError
from ci_bench.model.comparison import Comparison, head_of
from ci_bench.model.disk import decode, read_limited
from ci_bench.model.record import Record
from ci_bench.model.run import Run


def read_result(path: Path) -> Run | Comparison:
    result: Run | Comparison = parse(read_limited(path), str(path), Run, Comparison)
    return result


def read_run(path: Path) -> Run:
    """A run, or the head of a comparison."""
    return head_of(read_result(path))


def parse(content: bytes, name: str, *models: type[Record]) -> Any:
    """Read `content` as whichever of `models` its `format` field names."""
    if len(models) == 1:
        # Quicker, for stores of many files. The long way round tells what is wrong.
        with contextlib.suppress(ValidationError):
            record = models[0].model_validate_json(content)
            if "format" in record.model_fields_set:
                return record
    try:
        document = from_json(decode(content))
    except ValueError as error:
        raise UsageError(f"{name} is not valid UTF-8 JSON: {error}") from error
    by_format = {model.model_fields["format"].default: model for model in models}
    found = document.get("format") if isinstance(document, dict) else None
    if not isinstance(found, str) or found not in by_format:
        advice = "; `ci-bench import` converts other tools' results" * (Run in models)
        raise UsageError(
            f"{name} is not a {' or '.join(by_format)} file, as --output saves them{advice}"
        )
    model = by_format[found]
    version, newest = document.get("version"), model.model_fields["version"].default
    if isinstance(version, int) and version > newest:
        raise UsageError(
            f"{name} has format version {version}, and this ci-bench reads up to {newest}: "
            "upgrade ci-bench"
        )
    try:
        return model.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise UsageError(f"{name} is damaged at {place}: {first['msg']}") from error


def serialise(record: Record) -> bytes:
    return record.model_dump_json().encode() + b"\n"
