"""A noisy neighbour: one core, busy about half of the time, in bursts of random length."""

import contextlib
import multiprocessing
import os
import random
import time
from collections.abc import Iterator

SHORTEST_SECONDS, LONGEST_SECONDS = 0.02, 2.0


@contextlib.contextmanager
def bursty_load(seed: str) -> Iterator[None]:
    process = multiprocessing.Process(target=_burn, args=(seed, os.getpid()), daemon=True)
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def _burn(seed: str, owner: int) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    generator = random.Random(seed)
    memory = bytearray(8 << 20)

    def duration() -> float:
        return SHORTEST_SECONDS * float((LONGEST_SECONDS / SHORTEST_SECONDS) ** generator.random())

    # Signal 0 fails once the owner is gone, so a killed run leaves no load behind.
    with contextlib.suppress(ProcessLookupError, KeyboardInterrupt):
        while True:
            os.kill(owner, 0)
            end = time.monotonic() + duration()
            while time.monotonic() < end:
                memory.reverse()  # takes cache and bandwidth as well as the core
            time.sleep(duration())
