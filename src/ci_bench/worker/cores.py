"""Bringing both workers of a pair to one core, since on a shared host each has its own speed."""

import contextlib
import os
import sys
from pathlib import Path

_CORE_AFTER_NAME = 36
"""`processor` in proc_pid_stat(5), counted from the field that follows the command's name."""


def current_core() -> int | None:
    """None where the system does not tell, as macOS does not."""
    try:
        status = Path("/proc/thread-self/stat").read_bytes()
        return int(status.rpartition(b")")[2].split()[_CORE_AFTER_NAME])
    except (OSError, IndexError, ValueError):
        return None


def move_to(core: int | None) -> None:
    """It is not pinned there, or the threads and processes that a call starts would be too."""
    if sys.platform == "linux" and core is not None:
        with contextlib.suppress(OSError):
            allowed = os.sched_getaffinity(0)
            if core in allowed:
                os.sched_setaffinity(0, {core})
                os.sched_setaffinity(0, allowed)
