"""Reading a file within a limit, and writing one whole."""

import codecs
import os
import uuid
from pathlib import Path

from ci_bench.errors import UsageError

MAX_FILE_BYTES = 256 * 2**20


def read_limited(path: Path, limit: int | None = None, *, name: str = "") -> bytes:
    """`name` stands for the path in errors."""
    limit, name = limit or MAX_FILE_BYTES, name or str(path)
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from error
    if len(content) > limit:
        raise UsageError(f"{name} is larger than the limit of {limit >> 20} MiB")
    return content


def decode(content: bytes) -> str:
    """PowerShell's `>` saves UTF-16, and many Windows programs add a byte order mark."""
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_utf16 else "utf-8-sig")


def write_whole(path: Path, content: bytes) -> None:
    """A reader, or a crash, sees the old file or the new one, never a part."""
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
        raise UsageError(f"cannot write {path}: {error.strerror}") from error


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
