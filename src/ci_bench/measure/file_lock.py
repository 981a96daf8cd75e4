"""Locks by `flock`, which the kernel frees when their holder closes the file, or dies."""

import fcntl

from ci_bench.measure.progress import Progress


def try_to_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def wait_for_lock(descriptor: int, progress: Progress, holder: str) -> None:
    if not try_to_lock(descriptor):
        progress.announce(f"waiting for {holder}")
        fcntl.flock(descriptor, fcntl.LOCK_EX)
