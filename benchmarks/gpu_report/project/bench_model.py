"""A benchmark for each function of the library, which the pull request has as `model`."""

import time
from collections.abc import Callable

import model
import torch

from ci_bench import Call, benchmark

HOST_SECONDS = 0.002
"""Far longer than the kernel of `step` takes on any GPU."""


@benchmark(framework="torch")
def lookup(device: torch.device) -> Call:
    table = torch.randn(1000, 64, device=device)
    return Call(model.lookup, args=(table, torch.arange(1000, device=device)))


@benchmark(framework="torch")
def workspace(device: torch.device) -> Call:
    return Call(model.workspace, args=(torch.ones(2**15, device=device),))


@benchmark(framework="torch")
def decay(device: torch.device) -> Call:
    return Call(model.decay, args=(torch.ones(256, device=device),))


@benchmark(framework="torch")
def attend(device: torch.device) -> Call:
    # A GPU's fastest fused kernels take only half precision.
    length, dtype = (512, torch.float32) if device.type == "cpu" else (2048, torch.float16)
    return Call(model.attend, args=(torch.randn(1, 8, length, 64, device=device, dtype=dtype),))


@benchmark(framework="torch")
def project(device: torch.device) -> Call:
    x = torch.randn(4096, 4096, device=device)
    return Call(model.project, args=(x, torch.empty_like(x), torch.cuda.Stream(device)))


@benchmark(framework="torch")
def step(device: torch.device) -> Callable[[], torch.Tensor]:
    x = torch.randn(4096, 4096, device=device)
    buffer = torch.empty_like(x)

    def behind_a_slow_host() -> torch.Tensor:
        until = time.perf_counter() + HOST_SECONDS
        result = model.step(x, buffer)
        while time.perf_counter() < until:
            pass
        return result

    return behind_a_slow_host


@benchmark(framework="torch")
def normalise(device: torch.device) -> Call:
    rows = 256 if device.type == "cpu" else 16384
    return Call(model.normalise, args=(torch.randn(rows, 1024, device=device),))
