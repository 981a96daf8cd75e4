"""torch's calls for the CPU. Only a worker that opens it imports this."""

from collections.abc import Callable
from itertools import accumulate

import torch
from torch.autograd import profiler

from ci_bench.worker.devices.cpu import Cpu
from ci_bench.worker.devices.memory import (
    MemoryGauge,
    PythonAllocations,
)


class TorchCpu(Cpu):
    def __init__(self, device_id: int) -> None:
        super().__init__(device_id)
        self.handle = torch.device("cpu")

    def memory_gauge(self) -> MemoryGauge:
        return TorchAllocations()


class TorchAllocations(PythonAllocations):
    """Counts torch's allocations too. The resident set would differ by a third between workers."""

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
