"""`Arrays` for torch."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from ci_bench.suites.arrays import Integers, Product, Uniform, pool
from ci_bench.worker.frameworks.torch_cuda import allows_tf32

package = torch


@functools.cache
def _pool(numbers: Uniform | Integers, seed: int) -> torch.Tensor:
    dtype = torch.int64 if isinstance(numbers, Integers) else torch.float32
    return torch.tensor(pool(numbers, seed), dtype=dtype, device="cpu")


def repeated_pool(
    numbers: Uniform | Integers, seed: int, times: int, dtype: str, device: Any
) -> torch.Tensor:
    return _pool(numbers, seed).to(getattr(torch, dtype)).to(device).repeat(times)


def take(array: torch.Tensor, positions: Sequence[int], axis: int) -> torch.Tensor:
    return array.index_select(axis, torch.tensor(positions, device=array.device))


def to_torch(array: torch.Tensor) -> torch.Tensor:
    return array.cpu()


def uses_tf32(device: torch.device, product: Product) -> bool:
    if device.type != "cuda":
        return False
    library: Any = torch.backends.cudnn if product == "convolution" else torch.backends.cuda.matmul
    return allows_tf32(library)


def uses_host_memory(device: torch.device) -> bool:
    return device.type != "cuda"
