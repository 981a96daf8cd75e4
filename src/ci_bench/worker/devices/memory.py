"""Gauges of the memory that a case uses, and how much of the machine's memory is left."""

import contextlib
import ctypes
import functools
import math
import os
import re
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

RESIDENT_SET, MPS_ALLOCATOR, METAL_DRIVER = "process RSS", "MPS allocator", "Metal driver total"
ROUGH_SOURCES: dict[str, float] = {
    RESIDENT_SET: 8 * 2**20,  # It counts pages rather than allocations.
    MPS_ALLOCATOR: 64 * 2**20,  # A tensor may get a cached block that is 32 MiB too large.
    METAL_DRIVER: math.inf,  # It counts heaps, each of which may be 1 GiB and nearly empty.
}
"""For each source that is not exact, the smallest change that it can show, in bytes."""


class MemoryGauge(Protocol):
    @property
    def source(self) -> str:
        """Name what is counted."""

    def level(self) -> int:
        """Return the bytes in use now."""

    def extra_during(self, work: Callable[[], object]) -> int:
        """Run `work`, and return the most by which it raised the level."""


@dataclass(frozen=True)
class DeviceCounter:
    source: str
    in_use: Callable[[], int]
    reset_peak: Callable[[], object]
    peak: Callable[[], int]

    def level(self) -> int:
        return self.in_use()

    def extra_during(self, work: Callable[[], object]) -> int:
        before = self.in_use()
        self.reset_peak()  # MLX's goes to 0, and stays there if nothing is allocated.
        work()
        return max(self.peak() - before, 0)


_CLEAR_REFS = Path("/proc/self/clear_refs")


def best_host_gauge() -> MemoryGauge:
    can_reset = os.access(_CLEAR_REFS, os.W_OK) and hasattr(_libc(), "malloc_trim")
    return ResidentSet() if can_reset else PythonAllocations()


class ResidentSet:
    """Reads Linux's high-water mark, which sees every library but also the allocator's waste."""

    source = RESIDENT_SET

    def level(self) -> int:
        _libc().malloc_trim(0)  # A call that reused freed pages would seem to need none.
        return status_bytes("VmRSS")

    def extra_during(self, work: Callable[[], object]) -> int:
        before = self.level()
        _CLEAR_REFS.write_text("5")
        work()
        return max(status_bytes("VmHWM") - before, 0)


class PythonAllocations:
    """Counts what Python and NumPy allocate in a call, on top of all that malloc has handed out."""

    source = "Python allocations"

    def level(self) -> int:
        return _malloc_bytes_in_use()

    def extra_during(self, work: Callable[[], object]) -> int:
        was_tracing = tracemalloc.is_tracing()
        tracemalloc.start()
        try:
            tracemalloc.reset_peak()
            before = tracemalloc.get_traced_memory()[0]
            work()
            return tracemalloc.get_traced_memory()[1] - before
        finally:
            if not was_tracing:
                tracemalloc.stop()


class _GlibcStatistics(ctypes.Structure):
    _NAMES = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
    _fields_ = [(name, ctypes.c_size_t) for name in _NAMES.split()]


class _DarwinStatistics(ctypes.Structure):
    _NAMES = "bytes_total chunks_used bytes_used chunks_free bytes_free"
    _fields_ = [(name, ctypes.c_size_t) for name in _NAMES.split()]


def _malloc_bytes_in_use() -> int:
    """Return what malloc has handed out, or 0 where the C library does not tell."""
    libc = _libc()
    if hasattr(libc, "mallinfo2"):
        libc.mallinfo2.restype = _GlibcStatistics
        statistics = libc.mallinfo2()
        return int(statistics.uordblks + statistics.hblkhd)
    if hasattr(libc, "mstats"):
        libc.mstats.restype = _DarwinStatistics
        return int(libc.mstats().bytes_used)
    return 0


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def status_bytes(field: str) -> int:
    found = re.search(rf"^{field}:\s*(\d+)".encode(), Path("/proc/self/status").read_bytes(), re.M)
    return 1024 * int(found[1]) if found else 0


_CGROUP = Path("/sys/fs/cgroup")


def available_host_bytes() -> int:
    """Return the free memory. For a Mac, which makes room by compressing, return all it has."""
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
