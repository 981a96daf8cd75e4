"""torch's calls for an NVIDIA GPU. Only a worker that needs them imports this."""

from typing import Any

import torch

from ci_bench.errors import UsageError
from ci_bench.worker.devices.cuda import Cuda
from ci_bench.worker.devices.device import DeviceMemory
from ci_bench.worker.devices.lead_in import LeadIn
from ci_bench.worker.devices.memory import DeviceCounter, MemoryGauge
from ci_bench.worker.devices.tracer import Tracer
from ci_bench.worker.frameworks.torch_tracer import TorchTracer

_SPIN_CYCLES = 500_000
"""This takes about 0.3 ms, against which the events' own microseconds are under 1%."""
_SHORTEST_MILLISECONDS = 0.001


class TorchCuda(Cuda):
    has_tracer = True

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
        self._lead_in = LeadIn(self._spin)

    def identity(self) -> str:
        return f"GPU-{torch.cuda.get_device_properties(self.handle).uuid}"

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

    def lead_in(self) -> float:
        with torch.cuda.device(self.handle):  # The case may have made another GPU current.
            return self._lead_in.run()

    def start_tracer(self) -> Tracer:
        return TorchTracer(self.handle)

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

    def _spin(self) -> float:
        """Time a kernel that counts the SM's cycles, and return their rate in MHz.

        It touches no memory, so it changes neither the caches nor the peak.
        """
        cuda: Any = torch.cuda
        start, end = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
        cuda._sleep(_SPIN_CYCLES)  # This holds the stream while the rest is being queued.
        start.record()
        cuda._sleep(_SPIN_CYCLES)
        end.record()
        end.synchronize()
        return _SPIN_CYCLES / (1000 * max(float(start.elapsed_time(end)), _SHORTEST_MILLISECONDS))


def allows_tf32(library: Any) -> bool:
    """Read the TF32 switch of `torch.backends.cudnn` or `torch.backends.cuda.matmul`."""
    try:
        return bool(library.allow_tf32)
    except RuntimeError:  # The old switch cannot be read once the new one has been set.
        return bool(getattr(library, "conv", library).fp32_precision == "tf32")
