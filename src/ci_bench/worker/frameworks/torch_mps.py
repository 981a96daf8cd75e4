"""torch's calls for Apple's GPU. Only a worker that opens it imports this."""

import os
import re
import warnings
from collections.abc import Callable

import torch

from ci_bench.worker.devices.device import DeviceMemory, unavailable
from ci_bench.worker.devices.memory import METAL_DRIVER, MPS_ALLOCATOR, DeviceCounter, MemoryGauge
from ci_bench.worker.devices.metal import Metal

_FALLBACK = re.compile(
    r"The operator '([\w:.]+)'.* MPS .*fall back to run on the CPU|MPS.*Falling back on CPU"
)
_OFF_VALUES: dict[str, tuple[str | None, ...]] = {
    "PYTORCH_ENABLE_MPS_FALLBACK": (None, "0"),
    "PYTORCH_MPS_FAST_MATH": (None, "0"),
    "PYTORCH_MPS_PREFER_METAL": (None,),  # torch asks only whether this one is set.
}


class TorchMps(Metal):
    def __init__(self, device_id: int) -> None:
        super().__init__(device_id)
        if not torch.backends.mps.is_built():
            raise unavailable(
                "this torch was built without MPS",
                "install an arm64 build of Python and torch on a Mac with Apple silicon",
            )
        self.handle = torch.device("mps")

    def fingerprint(self) -> dict[str, str]:
        switches = (name for name, off in _OFF_VALUES.items() if os.environ.get(name) not in off)
        return super().fingerprint() | dict.fromkeys(switches, "on")

    def caveats_about(self, call: Callable[[], object]) -> list[str]:
        """Look for work on the CPU. A file can turn the fallback on, and some ops always use it."""
        # Otherwise torch warns of only the first such operation in a process.
        warned_always = torch.is_warn_always_enabled()
        torch.set_warn_always(True)
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                call()
        finally:
            torch.set_warn_always(warned_always)
        fallbacks = filter(None, (_FALLBACK.search(str(one.message)) for one in caught))
        names = sorted({found[1] or "an operation" for found in fallbacks})
        return [f"MPS leaves {name} to the CPU, as part of the time of {{}}." for name in names]

    def seed(self, seed: int) -> None:
        torch.mps.manual_seed(seed)

    def synchronise(self) -> None:
        torch.mps.synchronize()

    def memory(self) -> DeviceMemory:
        # The driver's total includes the cache, which a worker keeps while the other has its turn.
        return DeviceMemory(
            peak=torch.mps.driver_allocated_memory(), limit=torch.mps.recommended_max_memory()
        )

    def memory_gauge(self) -> MemoryGauge:
        if _keeps_a_peak():
            counter = torch.accelerator
            in_use = self._with_empty_cache(counter.memory_allocated)
            reset, peak = counter.reset_peak_memory_stats, counter.max_memory_allocated
            return DeviceCounter(MPS_ALLOCATOR, in_use, reset, peak)
        total = torch.mps.driver_allocated_memory
        return DeviceCounter(METAL_DRIVER, self._with_empty_cache(total), lambda: None, total)

    def release_memory(self) -> None:
        torch.mps.empty_cache()

    def _with_empty_cache(self, count: Callable[[], int]) -> Callable[[], int]:
        """A cached block counts in full, so what earlier calls left would change the next peak."""

        def in_use() -> int:
            self.synchronise()
            self.release_memory()
            return count()

        return in_use


def _keeps_a_peak() -> bool:
    try:
        return bool(torch.accelerator.memory_stats())
    except (AttributeError, RuntimeError):  # Only a recent torch has these counts for MPS.
        return False
