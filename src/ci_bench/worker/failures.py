"""Classifying what a case raised."""

import re
import traceback
from pathlib import Path

from ci_bench.worker.protocol import Message

MAX_MESSAGE = 500
MAX_DETAILS = 8_000

_OUT_OF_MEMORY = re.compile(
    r"out of memory|can't allocate memory|Cannot allocate memory|bad_alloc|_ALLOC_FAILED"
    r"|Unable to allocate|Attempting to allocate \d+ bytes|Invalid buffer size"
    r"|Insufficient Memory|Resource limit \(\d+\) exceeded",
    re.IGNORECASE,
)
_UNSUPPORTED = re.compile(
    r"not (currently |yet )?(implemented|supported) (for|on)\b|Unsupported dtype|\bNYI\b"
    r"|MPS (framework )?(doesn't|does not) support|no kernel image is available"
    r"|^\[[\w:]+\] .*(not (yet )?support|not yet implemented)",
    re.IGNORECASE,
)
_OWN_FOLDER = str(Path(__file__).parents[1])
PYTEST_FOLDERS = ("/_pytest/", "/pluggy/")


class PytestRefusal(Exception):
    """It is absent, or refuses its options: wrong usage on head, and only a failure on base."""


def describe_failure(error: BaseException, root: Path) -> Message:
    text = _text(error)
    summary = next((line.strip() for line in text.splitlines() if line.strip()), "")
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [
        frame
        for frame in trace.stack
        if not frame.filename.startswith((_OWN_FOLDER, "<frozen"))
        and not any(folder in frame.filename for folder in PYTEST_FOLDERS)
    ]
    message = f"{type(error).__name__}: {summary}" if summary else type(error).__name__
    return {
        "kind": _kind(error, text),
        "message": message.replace(f"{root}/", "")[:MAX_MESSAGE],
        "details": shorten("".join(trace.format()).replace(f"{root}/", "")),
    }


def as_wrong_result(failure: Message) -> Message:
    message = failure["message"].removeprefix("AssertionError: ")
    return failure | {"kind": "wrong-result", "message": message}


def missing_module(error: BaseException) -> str | None:
    return error.name if isinstance(error, ModuleNotFoundError) else None


def shorten(details: str) -> str:
    if len(details) <= MAX_DETAILS:
        return details.strip()
    return f"{details[: MAX_DETAILS // 2]}\n[...]\n{details[-MAX_DETAILS // 2 :]}".strip()


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def _kind(error: BaseException, text: str) -> str:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return "oom"
    # The frameworks raise these built-in types, and tell the cause only in words.
    if isinstance(error, RuntimeError | ValueError | TypeError | OSError):
        if _OUT_OF_MEMORY.search(text[:MAX_DETAILS]):
            return "oom"
        if isinstance(error, NotImplementedError) or _UNSUPPORTED.search(text[:MAX_DETAILS]):
            return "unsupported"
    return "exception"
