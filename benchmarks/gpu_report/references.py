"""Times cases without any code of ci-bench's, and prints the seconds as JSON.

The arguments are the device, the file of the library and the names of its cases.
"""

import functools
import json
import runpy
import sys
import time
import traceback
from collections.abc import Callable, Mapping

import torch
from torch.profiler import ProfilerActivity, profile

_CALLS = 20
_WARM_UP_SECONDS = 0.05
_FLUSH = "FillFunctor<short>"
"""Part of the name of the kernel that fills an int16 tensor, which no case has."""
_FLUSHES_TO_LOSE = 50
"""CUPTI can lose the first kernels of a trace, and more of them with each trace."""

Calls = Mapping[str, Callable[[], object]]


def profiler_sum(call: Callable[[], object], device: str) -> float:
    """Return the sum of one call's records in torch's profiler, on CUDA from a cold L2 cache."""
    on_gpu = device == "cuda"
    synchronise = torch.get_device_module(device).synchronize
    elements = torch.cuda.get_device_properties(0).L2_cache_size if on_gpu else 0
    twice_the_cache = torch.empty(elements, dtype=torch.int16, device=device)
    flush: Callable[[], object] = (lambda: twice_the_cache.fill_(1)) if on_gpu else (lambda: None)

    until = time.perf_counter() + _WARM_UP_SECONDS
    while time.perf_counter() < until:
        call()
        synchronise()
    with profile(activities=[ProfilerActivity.CUDA if on_gpu else ProfilerActivity.CPU]) as trace:
        for _ in range(_FLUSHES_TO_LOSE):
            flush()
        for _ in range(_CALLS):
            flush()
            synchronise()
            call()
            synchronise()
        flush()  # The last record of a trace can be lost too.
    microseconds = sum(
        event.time_range.elapsed_us()
        for event in trace.events()
        if event.device_type.name == device.upper() and not event.cpu_parent
        if _FLUSH not in event.name
    )
    return float(microseconds) / _CALLS / 1e6


def do_bench_times(calls: Calls) -> dict[str, float]:
    from triton.testing import do_bench

    return {name: do_bench(call, return_mode="median") / 1e3 for name, call in calls.items()}


def main(device: str, file: str, *names: str) -> None:
    library = runpy.run_path(file)
    calls = {name: functools.partial(library[name], *library[f"{name}_inputs"]()) for name in names}
    found = {}
    if device == "cuda":
        try:  # This comes first, since CUPTI leaves launches slower.
            found["do_bench"] = do_bench_times(calls)
        except Exception:  # Triton may be absent, or find no compiler.
            traceback.print_exc()
    found["profiler"] = {name: profiler_sum(call, device) for name, call in calls.items()}
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
