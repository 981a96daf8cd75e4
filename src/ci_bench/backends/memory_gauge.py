"""Reading how much memory is in use, and the most that was."""

from collections.abc import Callable
from typing import Protocol


class MemoryGauge(Protocol):
    source: str
    """What is counted."""

    def level(self) -> int:
        """Bytes in use now."""

    def peak_during(self, work: Callable[[], object]) -> int:
        """On the scale of `level`."""
