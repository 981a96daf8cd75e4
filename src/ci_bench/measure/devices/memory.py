"""Whether a second worker fits. A Mac swaps rather than fails, so this is asked beforehand."""

import psutil

from ci_bench.worker.devices.memory import within_container
from ci_bench.worker.protocol import Message

_HEADROOM = 0.9


def fits_twice(usage: Message, second_pid: int) -> bool:
    """`usage` is the first worker's, which has run the case. The second has not yet."""
    if usage["device_free"] is None:
        peak = usage["host_peak"] + usage["device_peak"]
    elif usage["device_peak"] > _HEADROOM * usage["device_free"]:
        return False
    else:
        peak = usage["host_peak"]
    # They take turns, so only one is ever at its peak.
    return bool(peak - _resident(second_pid) < _HEADROOM * available_bytes())


def available_bytes() -> int:
    return within_container(int(psutil.virtual_memory().available))


def _resident(pid: int) -> int:
    try:
        return int(psutil.Process(pid).memory_info().rss)
    except psutil.Error:
        return 0
