"""Reading how much memory is in use, and the most that was."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

RESIDENT_SET, METAL_DRIVER = "process RSS", "Metal driver total"
PROCESS_SOURCES = RESIDENT_SET, METAL_DRIVER
"""These count pages rather than allocations, so they are rough."""


class MemoryGauge(Protocol):
    @property
    def source(self) -> str:
        """What is counted."""

    def level(self) -> int:
        """Bytes in use now."""

    def extra_during(self, work: Callable[[], object]) -> int:
        """The most by which `work` raises the level."""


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
