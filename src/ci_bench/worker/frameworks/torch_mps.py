"""torch's calls for Apple's GPU. Only a worker that opens it imports this."""

import torch

from ci_bench.worker.devices.device import DeviceMemory, unavailable
from ci_bench.worker.devices.memory import METAL_DRIVER, DeviceCounter, MemoryGauge
from ci_bench.worker.devices.metal import Metal


class TorchMps(Metal):
    def __init__(self, device_id: int) -> None:
        super().__init__(device_id)
        if not torch.backends.mps.is_built():
            raise unavailable(
                "this torch was built without MPS",
                "install an arm64 build of Python and torch on a Mac with Apple silicon",
            )
        self.handle = torch.device("mps")

    def seed(self, seed: int) -> None:
        torch.mps.manual_seed(seed)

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
        return DeviceCounter(METAL_DRIVER, self._uncached_bytes, self.release_memory, total)

    def release_memory(self) -> None:
        torch.mps.empty_cache()

    def _uncached_bytes(self) -> int:
        self.release_memory()
        return torch.mps.driver_allocated_memory()
