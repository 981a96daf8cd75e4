"""Gives real torch an asynchronous device: two CUDA GPUs, or Apple's, as SIMULATED_GPU says.

A launch returns at once. Only synchronising that same device waits for the work, and reaching for
the other kind of device raises, as it does on real machines.
"""

import os
import time

import torch

KIND = os.environ["SIMULATED_GPU"]
busy_until = {}
poisoned = []


def launch(device, seconds):
    index = device.index or 0
    busy_until[index] = max(busy_until.get(index, 0), time.perf_counter()) + seconds


def synchronize(device=None):
    if poisoned:
        raise torch.AcceleratorError("CUDA error: device-side assert triggered")
    while time.perf_counter() < busy_until.get(device.index if device else 0, 0):
        time.sleep(0.0005)


def absent(*args):
    raise RuntimeError(f"this machine has only {KIND}")


def nothing(*args):
    return 0


FUNCTIONS = {
    "cuda": {
        "synchronize": synchronize,
        "device_count": lambda: 2,
        "get_device_name": lambda device: f"Simulated {getattr(device, 'index', device)}",
        "mem_get_info": lambda device: (2**40, 2**40),
        **dict.fromkeys(["init", "set_device", "manual_seed", "manual_seed_all"], nothing),
        **dict.fromkeys(["empty_cache", "reset_peak_memory_stats", "max_memory_reserved"], nothing),
    },
    "mps": {
        "synchronize": synchronize,
        **dict.fromkeys(["manual_seed", "empty_cache", "driver_allocated_memory"], nothing),
    },
}
for kind, functions in FUNCTIONS.items():
    for name, function in functions.items():
        assert hasattr(getattr(torch, kind), name)
        setattr(getattr(torch, kind), name, function if kind == KIND else absent)
torch.backends.mps.is_built = lambda: KIND == "mps"
real_full = torch.full
torch.full = lambda *args, device: real_full(*args)
