"""Gives real torch an asynchronous device: two CUDA GPUs, or Apple's, as SIMULATED_GPU says.

A launch returns at once. Only synchronising that same device, or reading a result, waits for the
work, and reaching for the other kind of device raises, as it does on real machines. With
SIMULATED_FAULT set, synchronising does not wait.
"""

import os
import time
from types import SimpleNamespace

import torch

KIND = os.environ["SIMULATED_GPU"]
SECONDS_FOR_A_ROW = 0.0003
busy_until = {}
poisoned = []
current = SimpleNamespace(index=0)


def launch(device, seconds):
    index = current.index if device.index is None else device.index
    busy_until[index] = max(busy_until.get(index, 0), time.perf_counter()) + seconds


def wait(index):
    time.sleep(max(0, busy_until.get(index, 0) - time.perf_counter()))


def synchronize(device=None):
    if poisoned:
        raise torch.AcceleratorError("CUDA error: device-side assert triggered")
    if "SIMULATED_FAULT" not in os.environ:
        wait(device.index if device else current.index)


def set_device(device):
    current.index = getattr(device, "index", device)


def full(*args, device):
    tensor = real_full(*args)
    tensor.simulated_device = torch.device(device)
    return tensor


def matmul(a, b):
    if getattr(a, "simulated_device", a.device).type != KIND:
        return real_matmul(a, b)
    launch(a.simulated_device, len(a) * SECONDS_FOR_A_ROW)
    return {(0, 0): SimpleNamespace(item=lambda: wait(current.index))}


def absent(*args):
    raise RuntimeError(f"this machine has only {KIND}")


def nothing(*args):
    return 0


FUNCTIONS = {
    "cuda": {
        "synchronize": synchronize,
        "set_device": set_device,
        "device_count": lambda: 2,
        "get_device_name": lambda device: f"Simulated {getattr(device, 'index', device)}",
        "get_device_properties": lambda device: SimpleNamespace(uuid=f"simulated-{device.index}"),
        "mem_get_info": lambda device: (2**40, 2**40),
        **dict.fromkeys(["init", "manual_seed", "manual_seed_all"], nothing),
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
real_full, real_matmul = torch.full, torch.matmul
torch.full, torch.matmul = full, matmul
