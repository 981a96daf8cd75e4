"""Work that goes on outside a worker's turn: noticing it in children, and pausing it."""

import contextlib
import os
import signal
import time
from collections.abc import Iterable, Iterator

import psutil

from ci_bench.measure.worker import Worker

_SETTLING_SECONDS = 0.1
_GLANCES, _SECONDS_BETWEEN_GLANCES = 3, 0.01


def leaves_a_child_working(worker: Worker) -> bool:
    """Tell whether a process of an idle worker still runs, or has ended with nobody waiting."""
    try:
        children = psutil.Process(worker.pid).children(recursive=True)
    except psutil.Error:  # Its next request will tell.
        return False
    if children:
        time.sleep(_SETTLING_SECONDS)
    for _ in range(_GLANCES):
        # A child that waits for work wakes now and then, so it must be at work at every glance.
        if not (children := list(filter(_is_unattended, children))):
            return False
        time.sleep(_SECONDS_BETWEEN_GLANCES)
    return True


def _is_unattended(child: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return child.status() in (psutil.STATUS_RUNNING, psutil.STATUS_ZOMBIE)
    return False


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
