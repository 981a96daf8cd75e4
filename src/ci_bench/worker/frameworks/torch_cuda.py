"""torch's calls for an NVIDIA GPU. Only a worker that needs them imports this."""

from typing import Any

import torch

from ci_bench.errors import UsageError
from ci_bench.worker.devices.cuda import Cuda, device_uuid
from ci_bench.worker.devices.device import DeviceMemory
from ci_bench.worker.devices.memory import DeviceCounter, MemoryGauge


class TorchCuda(Cuda):
    def __init__(self, device_id: int) -> None:
        super().__init__(device_id)
        # Unlike is_available, this raises with the reason: a CPU build, no driver, no device.
        torch.cuda.init()  # type: ignore[no-untyped-call]
        count = torch.cuda.device_count()
        if device_id >= count:
            found = ", ".join(f"{i} ({torch.cuda.get_device_name(i)})" for i in range(count))
            raise UsageError(f"there is no CUDA device {device_id}; the devices are {found}")
        self.handle = torch.device("cuda", device_id)
        self.select()

    def identity(self) -> str:
        known = getattr(torch.cuda.get_device_properties(self.handle), "uuid", None)  # From 2.5.
        return f"GPU-{known or device_uuid(self.handle.index)}"

    def fingerprint(self) -> dict[str, str]:
        return {
            "device": torch.cuda.get_device_name(self.handle),
            **super().fingerprint(),
            "cuda": str(torch.version.cuda),
            "tf32": "on" if allows_tf32(torch.backends.cuda.matmul) else "off",
        }

    def select(self) -> None:
        # If another GPU were current, work sent to a bare "cuda" would not be waited for.
        torch.cuda.set_device(self.handle)

    def seed(self, seed: int) -> None:
        torch.cuda.manual_seed(seed)

    def synchronise(self) -> None:
        torch.cuda.synchronize(self.handle)

    def memory(self) -> DeviceMemory:
        free, _ = torch.cuda.mem_get_info(self.handle)
        return DeviceMemory(peak=torch.cuda.max_memory_reserved(self.handle), free=free)

    def memory_gauge(self) -> MemoryGauge:
        return DeviceCounter(
            "CUDA allocator",
            in_use=lambda: torch.cuda.memory_allocated(self.handle),
            reset_peak=lambda: torch.cuda.reset_peak_memory_stats(self.handle),
            peak=lambda: torch.cuda.max_memory_allocated(self.handle),
        )

    def release_memory(self) -> None:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(self.handle)


def allows_tf32(library: Any) -> bool:
    """Read the TF32 switch of `torch.backends.cudnn` or `torch.backends.cuda.matmul`."""
    try:
        return bool(library.allow_tf32)
    except RuntimeError:  # The old switch cannot be read once the new one has been set.
        return bool(getattr(library, "conv", library).fp32_precision == "tf32")
