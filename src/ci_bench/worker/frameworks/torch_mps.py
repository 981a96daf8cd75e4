"""torch on Apple's GPU."""

import torch

from ci_bench.worker.devices.memory_gauge import METAL_DRIVER, DeviceCounter, MemoryGauge
from ci_bench.worker.devices.protocol import METAL, DeviceMemory
from ci_bench.worker.frameworks.torch_cpu import TorchCpu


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
