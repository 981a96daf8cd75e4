"""The table of backends, and opening one. A backend names a framework, a device and a mode.

Importing this module imports no framework's library, so the controller can read the table.
"""

import difflib
import importlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ci_bench.api import Call
from ci_bench.worker.devices.cpu import Cpu
from ci_bench.worker.devices.cuda import Cuda
from ci_bench.worker.devices.device import Device, DeviceMemory, Gpu
from ci_bench.worker.devices.memory import MemoryGauge
from ci_bench.worker.devices.metal import Metal
from ci_bench.worker.devices.tracer import Tracer
from ci_bench.worker.frameworks.framework import Framework, seed_python
from ci_bench.worker.frameworks.recorder import Recorder
from ci_bench.worker.frameworks.registry import FRAMEWORKS, PYTHON

SEED = 0
CALL_SEED = 1
"""It differs from the set-up's seed, or noise that a call draws would repeat its inputs."""
NO_FRAMEWORK = "command"
"""This stands for the framework of a command, which opens its devices for itself."""


@dataclass(frozen=True)
class BackendSpec:
    device: type[Device]
    """The kind of device. The controller reads its class attributes."""
    frameworks: dict[str, str]
    """For each framework, the path below `ci_bench.worker` of what opens the device for it."""
    compiled: bool = False
    rivals: tuple[str, ...] = ()
    """The backends over which a report gives this one's speed-up."""
    timed_one_by_one: bool = False
    """Whether it is also timed with a wait after each call, for comparing it with a lazy GPU."""

    @property
    def on_gpu(self) -> bool:
        return issubclass(self.device, Gpu)

    @property
    def waits_in_every_call(self) -> bool:
        """Whether each call pays for a round trip to a GPU, which others pay once in a sample."""
        return self.on_gpu and FRAMEWORKS[self.main_framework].is_lazy

    @property
    def main_framework(self) -> str:
        """The framework that shows best how the backend fares. Any other is its fallback."""
        return next(iter(self.frameworks))


_CPU = {"torch": "frameworks.torch_devices.TorchCpu"}
_CUDA = {"torch": "frameworks.torch_cuda.TorchCuda"}
_MPS = {"torch": "frameworks.torch_mps.TorchMps"}
_MLX_CPU = {"mlx": "frameworks.mlx_devices.MlxCpu"}
_MLX_GPU = {"mlx": "frameworks.mlx_devices.open_gpu"}

BACKENDS = {
    "cpu": BackendSpec(Cpu, _CPU | {"python": "devices.cpu.Cpu"}),
    "cuda": BackendSpec(Cuda, _CUDA, rivals=("cpu",)),
    "mps": BackendSpec(Metal, _MPS, timed_one_by_one=True),
    "mlx_cpu": BackendSpec(Cpu, _MLX_CPU),
    "mlx_gpu": BackendSpec(Gpu, _MLX_GPU, rivals=("mps", "mlx_cpu")),
    "cpu_compile": BackendSpec(Cpu, _CPU, compiled=True),
    "cuda_compile": BackendSpec(Cuda, _CUDA, compiled=True),
    "mlx_cpu_compile": BackendSpec(Cpu, _MLX_CPU, compiled=True),
    "mlx_gpu_compile": BackendSpec(Gpu, _MLX_GPU, compiled=True),
}
DEVICE_KINDS = tuple(dict.fromkeys(spec.device for spec in BACKENDS.values()))
CPU_BACKENDS = tuple(name for name, spec in BACKENDS.items() if not (spec.on_gpu or spec.compiled))
"""The eager backends whose device every machine has."""


def require_known(name: str) -> str:
    if name not in BACKENDS:
        near = difflib.get_close_matches(name, BACKENDS, n=1)
        hint = f"did you mean {near[0]}? " if near else ""
        raise ValueError(f"unknown backend {name!r}; {hint}the backends are {', '.join(BACKENDS)}")
    return name


def share_a_backend(framework: str, other: str) -> bool:
    """Tell whether one backend runs both. Their cases then cannot share an id."""
    return any({framework, other} <= spec.frameworks.keys() for spec in BACKENDS.values())


def backend_for_locating() -> tuple[str, str]:
    """Return the backend and framework to open for watching which device some code chooses.

    Opening it touches no GPU, and imports no library that the code has not imported.
    """
    frameworks = BACKENDS["cpu"].frameworks
    return "cpu", next(name for name in frameworks if FRAMEWORKS[name].is_loaded)


def backends_checking_device_id(imported: Collection[str]) -> list[tuple[str, str]]:
    """Return the backends, with their frameworks, whose probe refuses an id past the last GPU.

    Only the frameworks among the `imported` modules count.
    """
    return [
        (name, framework)
        for name, spec in BACKENDS.items()
        for framework in spec.frameworks
        if spec.device.is_numbered and not spec.compiled
        if FRAMEWORKS[framework].module in imported
    ]


class Backend:
    """A framework on an opened device. The timer and the profiler need nothing else."""

    def __init__(self, framework: Framework, device: Device) -> None:
        self._framework, self._device = framework, device
        self.device = device.handle
        """What a benchmark receives."""
        self.notes = device.notes
        self.is_lazy, self.compiles_whole_calls = framework.is_lazy, framework.compiles_whole_calls
        self.on_gpu, self.has_tracer = isinstance(device, Gpu), device.has_tracer
        # These two run inside the clock, so they are bound here and cost no further call.
        self.synchronise: Callable[[], None] = device.synchronise
        self.evaluate: Callable[..., None] = framework.evaluate

    def probe(self, compiled: bool) -> None:
        self._framework.require_version()
        self._framework.probe(self.device, compiled)

    def fingerprint(self) -> dict[str, str]:
        """Return what changes the numbers, besides the machine itself."""
        return self._framework.fingerprint() | self._device.fingerprint()

    def identity(self) -> str:
        return self._device.identity()

    def other_identities(self) -> list[str]:
        return self._device.other_identities()

    def is_exclusive(self) -> bool:
        return self._device.exclusive_identity(self._device.device_id) is not None

    def peak_bandwidth(self) -> float | None:
        return self._device.peak_bandwidth()

    def lead_in(self) -> float | None:
        return self._device.lead_in()

    def start_tracer(self) -> Tracer:
        return self._device.start_tracer()

    def uses_tf32(self) -> bool:
        return self._device.uses_tf32()

    def caveats_about(self, call: Callable[[], object]) -> list[str]:
        return self._device.caveats_about(call)

    def find_other_devices(self, call: Callable[[], object]) -> None:
        """Learn what else to wait for, if cases choose their own device. This may make the call."""

    @contextmanager
    def case_scope(self) -> Iterator[None]:
        """Seed on entry. On exit, free the device's caches and undo what the case set."""
        with self._framework.restoring_settings():
            self._device.select()
            self.seed(SEED)
            try:
                yield
            finally:
                self._device.release_memory()

    def seed(self, seed: int) -> None:
        seed_python(seed)
        self._framework.seed(seed)
        self._device.seed(seed)

    def compile(self, call: Call) -> Callable[[], Any]:
        return self._framework.compile(call)

    def memory(self) -> DeviceMemory:
        return self._device.memory()

    def memory_gauge(self) -> MemoryGauge:
        return self._device.memory_gauge()

    def recorder(self) -> Recorder:
        return self._framework.recorder(self.device)

    def explain_crashes(self) -> None:
        self._device.explain_crashes()


def open_backend(name: str, framework: str, device_id: int) -> Backend:
    """Import and open that backend alone, so that no other device is ever touched."""
    if framework == NO_FRAMEWORK:
        return Backend(PYTHON, BACKENDS[name].device.without_framework(device_id))
    module, _, opener = BACKENDS[name].frameworks[framework].rpartition(".")
    open_device = getattr(importlib.import_module(f"{__package__}.{module}"), opener)
    return Backend(FRAMEWORKS[framework], open_device(device_id))
