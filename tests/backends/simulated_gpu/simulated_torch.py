"""Gives real torch an asynchronous device: two CUDA GPUs, or Apple's, as SIMULATED_GPU says.

A launch returns at once. Only synchronising that same device, or reading a result, waits for the
work, and reaching for the other kind of device raises, as it does on real machines.

| Variable | Effect |
| SIMULATED_FAULT | synchronising does not wait |
| SIMULATED_TIME | the worker's clock is virtual |
| SIMULATED_EXCLUSIVE | the GPUs admit one process, which locks this file |
"""

import os
import time
from types import SimpleNamespace

import torch
from simulated_cuda import SimulatedCuda
from simulated_device import Kernel, RealClock, VirtualClock

KIND = os.environ["SIMULATED_GPU"]
SECONDS_FOR_A_ROW = 0.0003
poisoned = []
clock = VirtualClock() if "SIMULATED_TIME" in os.environ else RealClock()
cuda = SimulatedCuda(clock, exclusive_file=os.environ.get("SIMULATED_EXCLUSIVE"))


def launch(device, seconds):
    cuda.launch(Kernel(seconds), index=device.index)


def synchronize(device=None):
    if poisoned:
        raise torch.AcceleratorError("CUDA error: device-side assert triggered")
    if "SIMULATED_FAULT" not in os.environ:
        cuda.synchronize(device)


def full(*args, device):
    tensor = real_full(*args)
    tensor.simulated_device = torch.device(device)
    return tensor


def matmul(a, b):
    if getattr(a, "simulated_device", a.device).type != KIND:
        return real_matmul(a, b)
    launch(a.simulated_device, len(a) * SECONDS_FOR_A_ROW)
    return {(0, 0): SimpleNamespace(item=cuda.item)}


def absent(*args):
    raise RuntimeError(f"this machine has only {KIND}")


def nothing(*args):
    return 0


def replace(owner, name, value):
    assert hasattr(owner, name)
    setattr(owner, name, value)


for owner, name, value in cuda.replacements():
    if KIND == "cuda":
        replace(owner, name, value)
    elif owner is torch.cuda and name not in ("is_available", "device", "Event"):
        replace(owner, name, absent)
for name in ("synchronize", "manual_seed", "empty_cache", "driver_allocated_memory"):
    replace(torch.mps, name, nothing if KIND == "mps" else absent)
replace(torch.mps, "recommended_max_memory", (lambda: 2**40) if KIND == "mps" else absent)
replace(getattr(torch, KIND), "synchronize", synchronize)
torch.backends.mps.is_built = lambda: KIND == "mps"
real_full, real_matmul = torch.full, torch.matmul
torch.full, torch.matmul = full, matmul
if clock.is_virtual:
    real_sleep = time.sleep
    time.perf_counter = clock.now
    time.sleep = lambda seconds: (clock.spend(seconds), real_sleep(seconds))[0]
