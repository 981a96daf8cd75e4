"""torch on an NVIDIA GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ci_bench.errors import UsageError
from ci_bench.worker.devices.memory_gauge import DeviceCounter, MemoryGauge
from ci_bench.worker.devices.nvidia import device_uuid, driver_version
from ci_bench.worker.devices.protocol import DeviceMemory
from ci_bench.worker.frameworks.torch_cpu import TorchCpu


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
