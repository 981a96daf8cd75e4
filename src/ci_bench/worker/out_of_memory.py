"""Running out of memory on Linux, where the worker dies instead of getting an exception."""

import contextlib
import ctypes
import functools
import os
import re
import signal
import sys
from pathlib import Path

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
