"""`Arrays` for MLX."""

import functools
from collections.abc import Sequence
from typing import Any

import mlx.core as mx
import mlx.nn

from ci_bench.suites.arrays import Integers, Product, Uniform, pool
from ci_bench.worker.frameworks.mlx_devices import gpu_uses_tf32

package = mlx


@functools.cache
def _pool(numbers: Uniform | Integers, seed: int) -> mx.array:
    dtype = mx.int64 if isinstance(numbers, Integers) else mx.float32
    return mx.array(pool(numbers, seed), dtype=dtype)


def repeated_pool(
    numbers: Uniform | Integers, seed: int, times: int, dtype: str, device: Any
) -> mx.array:
    return mx.tile(_pool(numbers, seed).astype(getattr(mx, dtype)), times)


def take(array: mx.array, positions: Sequence[int], axis: int) -> mx.array:
    return mx.take(array, mx.array(list(positions)), axis=axis)


def to_torch(array: mx.array) -> Any:
    import torch

    name = str(array.dtype).removeprefix("mlx.core.")
    flat = array.reshape(-1)
    if mx.issubdtype(array.dtype, mx.integer):
        name, flat = "int64", flat.astype(mx.int64)
    # As bytes, since a buffer has no format for bfloat16.
    content = bytearray(memoryview(mx.contiguous(flat).view(mx.uint8)))  # type: ignore[arg-type]
    return torch.frombuffer(content, dtype=getattr(torch, name)).reshape(array.shape)


def uses_tf32(device: mx.Device, product: Product) -> bool:
    return device.type == mx.gpu and gpu_uses_tf32()


def uses_host_memory(device: mx.Device) -> bool:
    return device.type == mx.cpu or mx.metal.is_available()
