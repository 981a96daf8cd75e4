"""What the timer needs of a device."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from ci_bench.api import Call
from ci_bench.worker.devices.memory import MemoryGauge
from ci_bench.worker.frameworks.recorder import Recorder


@dataclass(frozen=True)
class DeviceMemory:
    """In bytes."""

    peak: int = 0
    free: int | None = None
    """None where the device draws on the machine's own memory."""


class Backend(Protocol):
    device: Any
    """What a benchmark receives."""
    notes: list[str]
    """What the report should say of the choice of device."""

    def probe(self, compiled: bool) -> None:
        """Run a real op and read its result. Raises where the device does not work."""

    def fingerprint(self) -> dict[str, str]:
        """What changes the numbers, besides the machine itself."""

    def identity(self) -> str:
        """The physical device, by a name that is the same for every process and framework."""

    def case_scope(self) -> AbstractContextManager[None]:
        """Seeds on entry. On exit, undoes what the case set and frees the device's caches."""

    def seed(self, seed: int) -> None: ...

    def synchronise(self) -> None: ...

    def evaluate(self, *values: Any) -> None:
        """Compute whatever is lazy in `values`."""

    @property
    def is_lazy(self) -> bool:
        """Whether every result needs `evaluate`."""

    def compile(self, call: Call, eager_result: Any) -> Callable[[], Any]: ...

    def memory(self) -> DeviceMemory: ...

    def memory_gauge(self) -> MemoryGauge:
        """The device's counter, else the best there is."""

    def recorder(self) -> Recorder: ...


SEED = 0
CALL_SEED = 1
"""Not that of the set-up, or noise that a call draws would repeat its inputs."""
CPU, METAL = "cpu", "metal"
"""Identities. That of an NVIDIA GPU is its UUID as NVML writes it, which starts with `GPU-`."""
