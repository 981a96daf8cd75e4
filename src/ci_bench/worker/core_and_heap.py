"""Where a worker runs and where its memory lies, both of which change its speed.

Where buffers lie changes a time by a few percent for the life of a process. Left alone, the same
code gets the same layout every time, and the difference between two layouts reads as a slowdown.
"""

import contextlib
import os
import random
import sys
from pathlib import Path

_CORE_AFTER_NAME = 36
"""`processor` in proc_pid_stat(5), counted from the field that follows the command's name."""


def current_core() -> int | None:
    """Return the core that this thread is on, or None on macOS, which does not tell."""
    try:
        status = Path("/proc/thread-self/stat").read_bytes()
        return int(status.rpartition(b")")[2].split()[_CORE_AFTER_NAME])
    except (OSError, IndexError, ValueError):
        return None


def move_to(core: int | None) -> None:
    """Move to a core without staying pinned to it, which a call's threads would inherit."""
    if sys.platform == "linux" and core is not None:
        with contextlib.suppress(OSError):
            allowed = os.sched_getaffinity(0)
            if core in allowed:
                os.sched_setaffinity(0, {core})
                os.sched_setaffinity(0, allowed)


def shift_heap() -> list[bytearray]:
    """Return padding that moves later allocations, small and large, while it is held."""
    chance = random.Random()
    small = [bytearray(chance.randrange(512)) for _ in range(chance.randrange(256))]
    large = [bytearray(chance.randrange(512, 1 << 16)) for _ in range(chance.randrange(1, 8))]
    return small + large
