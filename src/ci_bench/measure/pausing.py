"""Pausing the workers whose turn it is not."""

import contextlib
import os
import signal
from collections.abc import Iterable, Iterator

from ci_bench.measure.worker import Worker


@contextlib.contextmanager
def paused(workers: Iterable[Worker]) -> Iterator[None]:
    """Stop these workers and their children, whose threads would slow the one that is timed."""
    with contextlib.ExitStack() as afterwards:
        for worker in workers:
            afterwards.callback(_signal_group, worker, signal.SIGCONT)
            _signal_group(worker, signal.SIGSTOP)
        yield


def _signal_group(worker: Worker, number: signal.Signals) -> None:
    if worker.alive:
        with contextlib.suppress(
            ProcessLookupError, PermissionError
        ):  # Its next request will tell.
            os.killpg(worker.pid, number)
