"""Peak memory, with the real allocators."""

import mlx.core as mx
import pytest
import torch

from ci_bench.backends.catalogue import open_backend
from ci_bench.backends.host_gauges import PythonAllocations

MIB = 2**20


def with_mlx(size):
    mx.eval(array := mx.zeros(size, mx.uint8) + 1)
    mx.synchronize()
    return array


@pytest.mark.parametrize(
    ("gauge", "allocate"),
    [
        (open_backend("cpu", "python", 0).memory_gauge(), lambda size: b"x" * size),
        (PythonAllocations(), lambda size: b"x" * size),
        (open_backend("cpu", "torch", 0).memory_gauge(), lambda size: b"x" * size),
        (open_backend("cpu", "torch", 0).memory_gauge(), lambda size: torch.ones(size // 4)),
        (open_backend("mlx_cpu", "mlx", 0).memory_gauge(), lambda size: with_mlx(size)),
    ],
    ids=["python", "python elsewhere", "python beside torch", "torch", "mlx"],
)
def test_the_peak_holds_what_was_there_and_the_most_that_a_call_needs(gauge, allocate):
    allocate(150 * MIB)  # An earlier peak must not count.
    held = allocate(40 * MIB)

    def call():
        for _ in range(2):
            allocate(60 * MIB)

    peak = gauge.peak_during(call)
    del held
    # MLX may build an array in two steps.
    most = 170 if gauge.source.startswith("MLX") else 108
    assert 92 < (peak - gauge.level()) / MIB < most
