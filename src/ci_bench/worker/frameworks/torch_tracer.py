"""Tracing an NVIDIA GPU with CUPTI, through torch's profiler."""

import itertools
import os
import re
from collections.abc import Iterable
from typing import Any

import torch

# This is the engine of torch.profiler, whose front end spends a second importing the compiler.
from torch.autograd import profiler

from ci_bench.worker.clock import sleep
from ci_bench.worker.devices.tracer import Trace, Work

_LAUNCH = re.compile(r"cu(da)?(Launch\w*Kernel|GraphLaunch)")
_WAIT = re.compile(r"cuda(Device|Stream|Event)Synchronize")
_NO_WORK = {"Context Sync", "Event Sync", "Stream Sync", "Stream Wait Event"}
"""Users can have the profiler record these waits, which it then lists with the GPU's work."""
_MARK = "bitwise_not"
"""A mark inverts an int16, which hardly any benchmark does. The dtype is in the kernel's name."""
_SPARE_KERNELS = 16
_CLOCK_SKEW_SECONDS = 0.002

_earlier_traces = itertools.count()


class TorchTracer:
    def __init__(self, device: torch.device) -> None:
        supported = torch.profiler.supported_activities()  # type: ignore[no-untyped-call]
        if torch.profiler.ProfilerActivity.CUDA not in supported:
            raise RuntimeError("this torch was built without CUPTI")
        # Detaching CUPTI after a trace crashes a process with CUDA graphs before CUDA 12.6.
        os.environ["TEARDOWN_CUPTI"] = "0"
        self._device = device
        self._marker = torch.zeros(1, dtype=torch.int16, device=device)
        self._flushed: torch.Tensor | None = None
        # Recording operators too would slow the launches, and multiply the events.
        options: dict[str, Any] = {"use_device": "cuda", "use_kineto": True, "use_cpu": False}
        self._profile: Any = profiler.profile(**options)
        self._profile.__enter__()  # type: ignore[no-untyped-call]
        # CUPTI can lose the first kernels of a trace: one more for each earlier trace in the
        # process (pytorch issue 192021). These are there to be lost.
        for _ in range(_SPARE_KERNELS + 2 * next(_earlier_traces)):
            self._marker.fill_(1)
        self._leave_a_margin()

    def flush_cache(self) -> None:
        if self._flushed is None:
            # Twice its size, since a cache need not drop its oldest lines first.
            size = 2 * torch.cuda.get_device_properties(self._device).L2_cache_size
            self._flushed = torch.empty(size // 4, dtype=torch.int32, device=self._device)
        self._flushed.fill_(1)

    def mark(self) -> None:
        self._marker.bitwise_not_()

    def stop(self) -> Trace:
        self._leave_a_margin()
        self._profile.__exit__(None, None, None)
        self._flushed = None
        return trace_of(self._profile.kineto_results.events())

    def _leave_a_margin(self) -> None:
        """The profiler drops what seems to lie outside its window, by a clock that is not exact."""
        torch.cuda.synchronize(self._device)
        sleep(_CLOCK_SKEW_SECONDS)


def trace_of(events: Iterable[Any]) -> Trace:
    """Sort the profiler's raw events. Its own `events()` would take longer than the tracing."""
    work: list[tuple[Work, str]] = []
    launches, waits = [], []
    for event in events:
        # A kernel has the correlation id of the call that launched it, or launched its graph.
        name, request = event.name(), event.correlation_id()
        if event.device_type().name == "CPU":
            if _LAUNCH.match(name):
                launches.append(request)
            elif _WAIT.match(name):
                waits.append((request, event.duration_ns() / 1e9))
        elif not (event.is_user_annotation() or name in _NO_WORK):
            start = event.start_ns()
            end = start + event.duration_ns()
            work.append((Work(request, start, end, event.device_index()), name))
    # The last thing traced is a mark, which gives the full name of the marks' kernel.
    _, mark = max((one for one in work if _MARK in one[1]), default=(None, None))
    return Trace(
        marks=[one for one, name in work if name == mark],
        work=[one for one, name in work if name != mark],
        launches=launches,
        waits=waits,
    )
