"""Work of a known amount, with which `doctor` tests the timing of a backend.

More work is a larger operation, not a second one. Two launches take twice as long as one even
where nothing waits for the device, so they would prove nothing.
"""

from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

from ci_bench.api import Call

_SIZES = (64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192)
_ENOUGH_SECONDS = 0.002
"""So that the device is full, and launching is a small part of a call."""
_PYTHON_STEPS = 100_000

_Product = Callable[[int, int], Call]
"""Multiplies a matrix of so many rows by a square one of that size."""


def known_work(framework: str, device: Any, amount: int, folder: Path) -> Call:
    """The first worker keeps in `folder` the size that suits the device, for all the others."""
    if framework == "python":
        return Call(lambda: sum(range(amount * _PYTHON_STEPS)))
    product = _torch_product(device) if framework == "torch" else _mlx_product()
    chosen = folder / f"size for {framework} on {device}"
    if not chosen.exists():
        chosen.write_text(str(_suitable_size(product)))
    size = int(chosen.read_text())
    return product(amount * size, size)


def _suitable_size(product: _Product) -> int:
    for size in _SIZES:
        call = product(size, size)
        if all(_seconds(call) > _ENOUGH_SECONDS for _ in range(10)):
            break
    return size


def _seconds(call: Call) -> float:
    """By reading the result, since the harness's way of waiting is what is being tested."""
    started = perf_counter()
    call.function(*call.args)[0, 0].item()
    return perf_counter() - started


def _torch_product(device: Any) -> _Product:
    import torch

    def product(rows: int, size: int) -> Call:
        inputs = tuple(torch.full((count, size), 0.5, device=device) for count in (rows, size))
        return Call(lambda a, b: torch.matmul(a, b), args=inputs)

    return product


def _mlx_product() -> _Product:
    import mlx.core as mx

    def product(rows: int, size: int) -> Call:
        inputs = tuple(mx.random.uniform(shape=(count, size)) for count in (rows, size))
        return Call(lambda a, b: mx.matmul(a, b), args=inputs)

    return product
