"""Describing how a case failed: what it raised, or why its worker died."""

import contextlib
import re
import traceback
from pathlib import Path
from typing import Literal

from ci_bench.worker.backends import DEVICE_KINDS
from ci_bench.worker.frameworks.registry import ARRAY_FRAMEWORKS
from ci_bench.worker.kinds import RUNNER_PACKAGES
from ci_bench.worker.protocol import Message

MAX_MESSAGE = 500
MAX_DETAILS = 8_000

_OUT_OF_MEMORY = "|".join(
    [
        "out of memory|Cannot allocate memory|bad_alloc|Unable to allocate|Insufficient Memory",
        *(pattern for one in ARRAY_FRAMEWORKS for pattern in one.out_of_memory_patterns),
    ]
)
_UNSUPPORTED = "|".join(
    [
        r"not (currently |yet )?(implemented|supported) (for|on)\b|Unsupported dtype|\bNYI\b",
        *(pattern for one in ARRAY_FRAMEWORKS for pattern in one.unsupported_patterns),
    ]
)
# LLVM's and GNU's C++ libraries on an exception that nothing caught, and Apple's assertions.
_ABORT = re.compile(
    r"(?:uncaught exception of type \S+: |^ *what\(\): +|failed assertion `)(.+?)'?$", re.MULTILINE
)
_OWN_FOLDER = str(Path(__file__).parents[1])


class KnownGap(NotImplementedError):
    """A built-in case needs something that its framework is known to lack."""


def describe_failure(error: BaseException, root: Path) -> Message:
    text = _text(error)
    lines = [line.strip() for line in text[:MAX_DETAILS].splitlines() if line.strip()] or [""]
    # A line such as "backend='inductor' raised:" only announces the cause.
    summary = " ".join(lines[:2]) if lines[0].endswith(":") else lines[0]
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [
        frame
        for frame in trace.stack
        if not frame.filename.startswith((_OWN_FOLDER, "<frozen"))
        and not any(f"/{package}/" in frame.filename for package in RUNNER_PACKAGES)
    ]
    name = (NotImplementedError if isinstance(error, KnownGap) else type(error)).__name__
    message = f"{name}: {summary}" if summary else name
    return {
        "kind": _kind(error, text[:MAX_DETAILS]),
        "message": message.replace(f"{root}/", "")[:MAX_MESSAGE],
        "details": shorten("".join(trace.format()).replace(f"{root}/", "")),
        **({"expected": True} if isinstance(error, KnownGap) else {}),
    }


def as_wrong_result(failure: Message) -> Message:
    message = failure["message"].removeprefix("AssertionError: ")
    return failure | {"kind": "wrong-result", "message": message}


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
        otherwise = "unsupported" if isinstance(error, NotImplementedError) else "exception"
        return kind_in_words(text) or otherwise
    return "exception"


def kind_in_words(text: str) -> Literal["oom", "unsupported"] | None:
    if re.search(_OUT_OF_MEMORY, text, re.IGNORECASE):
        return "oom"
    return "unsupported" if re.search(_UNSUPPORTED, text, re.IGNORECASE) else None


def device_failure_in(output: str) -> Message | None:
    """Describe a failure that a device has only printed. The worker goes on as if it had worked."""
    for device in DEVICE_KINDS:
        if message := device.failure_in(output):
            return {"kind": kind_in_words(message) or "crash", "message": message[:MAX_MESSAGE]}
    return None


def cause_of_abort(output: str) -> Message | None:
    """Describe an abort whose last words name a known cause, as an error on a GPU's thread does."""
    for words in _ABORT.findall(output)[-1:]:
        if kind := kind_in_words(words):
            return {"kind": kind, "message": words[:MAX_MESSAGE]}
    return None


def volunteer_to_be_killed() -> None:
    """Ask Linux to kill this worker when memory runs out, not the controller or the CI runner."""
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def kills_so_far() -> int:
    """Count the processes that Linux has killed for want of memory, in any container."""
    with contextlib.suppress(OSError):
        if found := re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE):
            return int(found[1])
    return 0


def out_of_memory_line(output: str) -> str | None:
    """Return the line in which a crashed worker said that it could not allocate, if it did."""
    starts = tuple(words for one in ARRAY_FRAMEWORKS for words in one.last_words)
    return next((line for line in output.split("\n") if line.startswith(starts)), None)
