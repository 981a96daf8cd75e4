"""x"""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import torch
from torch.autograd import profiler

from ci_bench.api import Call
from ci_bench.errors import UsageError
from ci_bench.worker.devices.cuda import device_uuid, driver_version
from ci_bench.worker.devices.device import METAL, DeviceMemory
from ci_bench.worker.devices.memory import (
    METAL_DRIVER,
    DeviceCounter,
    MemoryGauge,
    PythonAllocations,
)
from ci_bench.worker.frameworks.framework import PlainPython
from ci_bench.worker.frameworks.recorder import Recorder


class TorchAllocations(PythonAllocations):
    source = "CPU allocations"

    def extra_during(self, work: Callable[[], object]) -> int:
        # torch's allocator keeps no count, but reports to the profiler.
        with profiler.profile(profile_memory=True, use_kineto=True) as profile:
            python_peak = super().extra_during(work)
        reports = sorted(
            (event.start_ns(), event.nbytes())
            for event in profile.kineto_results.events()
            if event.name() == "[memory]" and event.device_type().name == "CPU"
        )
        return python_peak + int(max(accumulate((size for _, size in reports), initial=0)))


class TorchCpu(PlainPython):
    def __init__(self, device_id: int) -> None:
        super().__init__(device_id)
        self.device = torch.device("cpu")

    def probe(self, compiled: bool) -> None:
        def square_and_add(x: torch.Tensor) -> torch.Tensor:
            return (x * x + 1).sum()

        op = torch.compile(square_and_add, fullgraph=True) if compiled else square_and_add
        answer = op(torch.full((8,), 2.0, device=self.device)).item()
        if answer != 40:
            raise RuntimeError(f"a test op on {self.device} gave {answer} instead of 40")

    def fingerprint(self) -> dict[str, str]:
        return {
            "torch": str(torch.__version__),
            "threads": str(torch.get_num_threads()),
            "OMP_WAIT_POLICY": os.environ.get("OMP_WAIT_POLICY", "").lower(),
        }

    @contextmanager
    def case_scope(self) -> Iterator[None]:
        threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
        with super().case_scope(), torch.set_grad_enabled(torch.is_grad_enabled()):
            try:
                yield
            finally:
                torch.set_default_dtype(dtype)
                if torch.get_num_threads() != threads:
                    torch.set_num_threads(threads)
                self._empty_cache()

    def compile(self, call: Call, eager_result: Any) -> Callable[[], Any]:
        # The cases of a benchmark share their code. Without a reset the second would be compiled
        # for dynamic shapes, and the ninth not at all.
        torch.compiler.reset()
        return functools.partial(torch.compile(call.function), *call.args, **call.kwargs)

    def seed(self, seed: int) -> None:
        super().seed(seed)
        # torch.manual_seed would reach for every kind of device.
        torch.default_generator.manual_seed(seed)

    def memory_gauge(self) -> MemoryGauge:
        return TorchAllocations()

    def recorder(self) -> Recorder:
        from ci_bench.worker.frameworks.torch_recorder import (
            TorchRecorder,  # Late: few workers need it.
        )

        return TorchRecorder("cuda" if self.device.type == "cuda" else None)

    def _empty_cache(self) -> None:
        """The CPU has no caching allocator."""


class TorchCuda(TorchCpu):
    def __init__(self, device_id: int) -> None:
        super().__init__(device_id)
        # Unlike is_available, this raises with the reason: a CPU build, no driver, no device.
        torch.cuda.init()  # type: ignore[no-untyped-call]
        count = torch.cuda.device_count()
        if device_id >= count:
            found = ", ".join(f"{i} ({torch.cuda.get_device_name(i)})" for i in range(count))
            raise UsageError(f"there is no CUDA device {device_id}; the devices are {found}")
        self.device = torch.device("cuda", device_id)
        torch.cuda.set_device(self.device)

    def fingerprint(self) -> dict[str, str]:
        return super().fingerprint() | {
            "device": torch.cuda.get_device_name(self.device),
            "driver": driver_version(),
            "cuda": str(torch.version.cuda),
            "tf32": "on" if allows_tf32(torch.backends.cuda.matmul) else "off",
        }

    def identity(self) -> str:
        known = getattr(torch.cuda.get_device_properties(self.device), "uuid", None)  # From 2.5.
        return f"GPU-{known or device_uuid(self.device.index)}"

    @contextmanager
    def case_scope(self) -> Iterator[None]:
        # After a file or a case that chose another, a bare "cuda" would not be waited for.
        torch.cuda.set_device(self.device)
        with super().case_scope():
            yield

    def synchronise(self) -> None:
        torch.cuda.synchronize(self.device)

    def memory(self) -> DeviceMemory:
        free, _ = torch.cuda.mem_get_info(self.device)
        return DeviceMemory(peak=torch.cuda.max_memory_reserved(self.device), free=free)

    def memory_gauge(self) -> MemoryGauge:
        return DeviceCounter(
            "CUDA allocator",
            in_use=lambda: torch.cuda.memory_allocated(self.device),
            reset_peak=lambda: torch.cuda.reset_peak_memory_stats(self.device),
            peak=lambda: torch.cuda.max_memory_allocated(self.device),
        )

    def seed(self, seed: int) -> None:
        super().seed(seed)
        torch.cuda.manual_seed(seed)

    def _empty_cache(self) -> None:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(self.device)


def allows_tf32(library: Any) -> bool:
    """Of `torch.backends.cudnn` or `torch.backends.cuda.matmul`."""
    try:
        return bool(library.allow_tf32)
    except RuntimeError:  # The old switch cannot be read once the new one has been set.
        return bool(getattr(library, "conv", library).fp32_precision == "tf32")


class TorchMps(TorchCpu):
    def __init__(self, device_id: int) -> None:
        super().__init__(device_id)
        if not torch.backends.mps.is_built():
            raise RuntimeError("this torch was built without MPS")
        self.device = torch.device("mps")
        self._note_single_device(device_id)

    def identity(self) -> str:
        return METAL

    def synchronise(self) -> None:
        torch.mps.synchronize()

    def memory(self) -> DeviceMemory:
        # The driver's total includes the cache, so it is close to the peak.
        return DeviceMemory(peak=torch.mps.driver_allocated_memory())

    def memory_gauge(self) -> MemoryGauge:
        try:
            counter = torch.accelerator
            if counter.memory_stats():
                reset = counter.reset_peak_memory_stats
                return DeviceCounter(
                    "MPS allocator", counter.memory_allocated, reset, counter.max_memory_allocated
                )
        except (AttributeError, RuntimeError):
            pass  # Only a recent torch keeps a peak for MPS.
        total = torch.mps.driver_allocated_memory
        return DeviceCounter(METAL_DRIVER, self._uncached_bytes, self._empty_cache, total)

    def seed(self, seed: int) -> None:
        super().seed(seed)
        torch.mps.manual_seed(seed)

    def _uncached_bytes(self) -> int:
        self._empty_cache()
        return torch.mps.driver_allocated_memory()

    def _empty_cache(self) -> None:
        torch.mps.empty_cache()
