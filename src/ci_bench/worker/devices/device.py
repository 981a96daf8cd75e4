"""What the harness needs of a device.

Each kind of device has a subclass in this folder, which imports no framework's library. Its class
attributes and class methods are for the controller. A framework reaches the device through a
further subclass, such as `TorchCuda`, which adds that framework's calls.
"""

import platform
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ci_bench.worker.devices.memory import MemoryGauge, best_host_gauge
from ci_bench.worker.devices.tracer import Tracer

CPU, METAL = "cpu", "metal"
"""Identities. That of an NVIDIA GPU is its UUID as NVML writes it, which starts with `GPU-`."""

GPU_MODEL = "gpu"
LATER_FIELDS = (GPU_MODEL,)
"""The fields of a fingerprint that the first release did not write, so its runs cannot differ in.

Any other new field must be left out while it has its default, or stored runs stop being baselines.
"""


def describe_identity(identity: str) -> str:
    return {CPU: "the CPU", METAL: "the GPU"}.get(identity, identity)


def with_whole_chip(identities: Iterable[str]) -> set[str]:
    """Add the other half of a Mac's chip. Its CPU and GPU share memory bandwidth and power."""
    named, chip = set(identities), {CPU, METAL}
    return named | chip if platform.system() == "Darwin" and named & chip else named


def unavailable(reason: str, remedy: str) -> RuntimeError:
    """Return the error for a backend that cannot work here, with what `doctor` should advise."""
    error = RuntimeError(reason)  # Not a subclass, since reports show the type's name.
    vars(error)["ci_bench_remedy"] = remedy
    return error


def known_remedy(error: BaseException) -> str | None:
    """Return the remedy of an error that `unavailable` made."""
    return vars(error).get("ci_bench_remedy")


@dataclass(frozen=True)
class DeviceMemory:
    """A device's memory, in bytes."""

    peak: int = 0
    free: int | None = None
    """It is None where the device draws on the machine's own memory."""
    limit: int | None = None
    """How much of the machine's memory such a device may use, for all processes together."""


class Device:
    """An opened device. The defaults suit one that has done its work when a call returns."""

    is_numbered = False
    """Whether a device id chooses among several, and one past the last is refused."""
    has_tracer = False
    """Whether `start_tracer` works, which gives its cases a device time."""
    variable_prefixes: tuple[str, ...] = ()
    """The environment variables that are read once, when a process first meets the device."""
    program_pattern: str | None = None
    """What shows, in a program's name or source, that it works on such a device."""
    remedies: Mapping[str, str] = {}
    """What `doctor` advises, by a pattern in the error of a driver or a framework."""

    @classmethod
    def worker_variables(cls) -> dict[str, str]:
        """Return the environment variables that every worker starts with."""
        return {}

    @classmethod
    def empty_cache_variables(cls, folder: Path) -> dict[str, str]:
        """Return the environment variables that move its driver's compile cache into a folder."""
        return {}

    @classmethod
    def only_device(cls, device_id: int) -> dict[str, str]:
        """Return the environment variables that hide every other device of this kind."""
        return {}

    @classmethod
    def remedy_on(cls, system: str) -> str | None:
        """Return advice if that operating system cannot have such a device."""
        return None

    @classmethod
    def exclusive_identity(cls, device_id: int) -> str | None:
        """Return the identity of a device that admits one process at a time, without opening it."""
        return None

    @classmethod
    def failure_in(cls, output: str) -> str | None:
        """Describe a failure of the device that a worker has printed, and that raises nothing."""
        return None

    @classmethod
    def without_framework(cls, device_id: int) -> "Device":
        """Describe the device for a program that opens it itself. Raise if there is none."""
        return cls(device_id)

    def __init__(self, device_id: int) -> None:
        self.device_id = device_id
        self.handle: Any = None
        """The framework's object for the device, which a benchmark receives."""
        self.notes: list[str] = []
        """What the report should say about the choice of device."""

    def identity(self) -> str:
        """Name the physical device, alike for every process and framework. Locks go by it."""
        raise NotImplementedError

    def other_identities(self) -> list[str]:
        """Name the further devices that its user can see, and so may use as well."""
        return []

    def fingerprint(self) -> dict[str, str]:
        """Return what changes the numbers, besides the machine and the framework."""
        return {}

    def uses_tf32(self) -> bool:
        """Tell whether it may round the inputs of a float32 product to ten bits."""
        return False

    def caveats_about(self, call: Callable[[], object]) -> list[str]:
        """Return what the reader should know of how a call uses the device. It may be called.

        Each sentence has `{}` in place of the case's name.
        """
        return []

    def select(self) -> None:
        """Make this the current device before each case, since an earlier one may choose another.

        What it changes of the settings that the framework restores is undone after the case.
        """

    def seed(self, seed: int) -> None:
        """Seed the device's own generator."""

    def synchronise(self) -> None:
        """Wait for all the work that was sent to the device. This runs inside the clock."""

    def lead_in(self) -> float | None:
        """Bring an idle device back to full speed. Return its clock in MHz, if it tells."""
        return None

    def start_tracer(self) -> Tracer:
        raise NotImplementedError

    def peak_bandwidth(self) -> float | None:
        """Return the most bytes that its memory can move in a second, if it tells."""
        return None

    def memory(self) -> DeviceMemory:
        return DeviceMemory()

    def memory_gauge(self) -> MemoryGauge:
        """Return the device's own counter, or else the best gauge that the host has."""
        return best_host_gauge()

    def release_memory(self) -> None:
        """Empty the allocator's cache after a case, and reset its peak."""

    def explain_crashes(self) -> None:
        """Make the process say so if it crashes for want of memory. Only workers call this."""


class Gpu(Device):
    """Any GPU. A backend names this kind where only opening it tells which GPU it gets."""

    @classmethod
    def without_framework(cls, device_id: int) -> Device:
        from ci_bench.worker.devices.cuda import Cuda  # Both are subclasses of this one.
        from ci_bench.worker.devices.metal import Metal

        return (Metal if platform.system() == "Darwin" else Cuda).without_framework(device_id)

    def uses_tf32(self) -> bool:
        return True
