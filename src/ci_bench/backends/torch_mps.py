"""torch on Apple's GPU."""

import torch

from ci_bench.backends.protocol import METAL, SEED, DeviceMemory
from ci_bench.backends.torch_cpu import TorchCpu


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

    def _seed_device(self) -> None:
        torch.mps.manual_seed(SEED)

    def _empty_cache(self) -> None:
        torch.mps.empty_cache()
