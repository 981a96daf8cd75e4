"""x"""

import contextlib
import ctypes
import functools
import os
import re
import signal
import sys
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


LAST_WORDS = "MLX could not allocate"


def volunteer_to_be_killed() -> None:
    """So that the kernel takes this worker, and not the controller or the CI runner."""
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def kills_so_far() -> int:
    """For want of memory, in the machine or in any container."""
    with contextlib.suppress(OSError):
        if found := re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE):
            return int(found[1])
    return 0


@functools.cache  # Which also keeps the handler alive.
def explain_mlx_segfaults() -> object:
    """MLX on the CPU counts an allocation that failed, and then writes to a null pointer.

    So at the fault it claims more memory than the process has mapped. A handler of the `signal`
    module would never run, since the fault does not return to Python.
    """
    install = ctypes.CDLL(None).signal
    install.argtypes, install.restype = [ctypes.c_int, ctypes.c_void_p], ctypes.c_void_p

    def explain(number: int) -> None:
        install(number, previous)
        claimed = sys.modules["mlx.core"].get_active_memory()
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        if claimed > pages * os.sysconf("SC_PAGE_SIZE"):
            os.write(2, f"\n{LAST_WORDS} {claimed / 2**30:,.1f} GiB\n".encode())
        signal.raise_signal(number)

    handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(explain)
    previous = install(signal.SIGSEGV, ctypes.cast(handler, ctypes.c_void_p))
    return handler
