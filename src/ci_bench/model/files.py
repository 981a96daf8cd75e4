"""Reading and writing results as versioned JSON, within a size limit and never in part."""

import contextlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from ci_bench.errors import UsageError, write_error
from ci_bench.model.comparison import Comparison, head_of
from ci_bench.model.record import Record
from ci_bench.model.run import Run

MAX_FILE_BYTES = 256 * 2**20


def read_limited(path: Path, limit: int | None = None, *, name: str = "") -> bytes:
    """Read a file, or refuse one that is too large. `name` stands for the path in errors."""
    limit, name = limit or MAX_FILE_BYTES, name or str(path)
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from error
    if len(content) > limit:
        raise UsageError(f"{name} is larger than the limit of {limit >> 20} MiB")
    return content


def write_whole(path: Path, content: bytes) -> None:
    """Write so that a reader, even after a crash, sees the old file or the new, never a part."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)  # Such as /dev/stdout, which must not be replaced.
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            draft.write_bytes(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise write_error(f"cannot write {path}", error) from error


def require_writable(path: Path | None) -> None:
    """Fail before a long measurement rather than after it."""
    if path is None:
        return
    if path.is_dir():
        raise UsageError(f"cannot write {path}: it is a folder")
    if path.exists() and not path.is_file():
        return
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UsageError(f"cannot write {path}: {folder} is not a writable folder")


def read_result(path: Path) -> Run | Comparison:
    result: Run | Comparison = parse(read_limited(path), str(path), Run, Comparison)
    return result


def read_run(path: Path) -> Run:
    """Read a run, or the head of a comparison."""
    return head_of(read_result(path))


def parse(content: bytes, name: str, *models: type[Record]) -> Any:
    """Read `content` as whichever of `models` its `format` field names."""
    if len(models) == 1:
        # This is quicker, for stores of many files. If it fails, the code below says why.
        with contextlib.suppress(ValidationError):
            record = models[0].model_validate_json(content)
            if "format" in record.model_fields_set:
                return record
    try:
        document = from_json(content.decode(json.detect_encoding(content)))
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
