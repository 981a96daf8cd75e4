"""Watching for what makes a device slower than it usually is."""

import contextlib
import platform
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from ci_bench.measure.devices.mac_health import MacWatch
from ci_bench.measure.devices.nvidia_health import nvidia_watches


class Watch(Protocol):
    interval: float
    """Seconds between readings."""

    def look_while_idle(self) -> None:
        """Before and after the measuring, when none of our workers is on the device."""

    def read(self) -> None:
        """While workers are timing, so it must be cheap."""

    def findings(self) -> list[str]:
        """A sentence for each."""


@contextlib.contextmanager
def watching(identities: Iterable[str], report: Callable[[str], None]) -> Iterator[None]:
    """Reports its findings however the block ends."""
    with contextlib.ExitStack() as stack:
        watches: list[Watch] = [*stack.enter_context(nvidia_watches(identities))]
        if platform.system() == "Darwin":
            watches.append(MacWatch())
        for watch in watches:
            stack.enter_context(_watched(watch, report))
        yield


@contextlib.contextmanager
def _watched(watch: Watch, report: Callable[[str], None]) -> Iterator[None]:
    done = threading.Event()

    def read_until_done() -> None:
        while not done.wait(watch.interval):
            watch.read()

    # A worker holds its own clock, so a pause of the controller never enters a sample.
    reader = threading.Thread(target=read_until_done, daemon=True)
    watch.look_while_idle()
    reader.start()
    try:
        try:
            yield
        finally:
            done.set()
            reader.join(watch.interval)  # No longer: a failing driver can block for ever.
        # Not after an interruption, when our workers may still be running.
        watch.look_while_idle()
    finally:
        for finding in watch.findings():
            report(finding)
