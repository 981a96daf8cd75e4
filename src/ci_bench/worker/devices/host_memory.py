"""How much of the machine's memory is left, by the standard library alone."""

import contextlib
import os
import re
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")


def available_host_bytes() -> int:
    """On a Mac, which makes room by compressing, all that it has."""
    available = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError):
        if found := re.search(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text()):
            available = int(found[1]) * 1024
    return within_container(available)


def within_container(available: int) -> int:
    with contextlib.suppress(OSError, ValueError, KeyError):  # No container, or no limit.
        limit = int((_CGROUP / "memory.max").read_text())
        used = dict(line.split() for line in (_CGROUP / "memory.stat").read_text().splitlines())
        return min(available, limit - int(used["anon"]))
    return available
