"""The memory of torch on the CPU. The resident set would differ by a third between workers."""

from collections.abc import Callable
from itertools import accumulate

from torch.autograd import profiler

from ci_bench.worker.devices.host_gauges import PythonAllocations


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
