"""Peak memory, with the real allocators."""

import mlx.core as mx
import numpy as np
import pytest
import torch

from ci_bench import Call
from ci_bench.worker.arrays import held_bytes
from ci_bench.worker.backends import open_backend
from ci_bench.worker.devices.memory import PythonAllocations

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

    peak = gauge.level() + gauge.extra_during(call)
    del held
    # MLX may build an array in two steps.
    most = 170 if gauge.source.startswith("MLX") else 108
    assert 92 < (peak - gauge.level()) / MIB < most


def test_what_a_call_can_reach_counts_once_and_only_on_its_device():
    model, other = torch.nn.Linear(1024, 1024, bias=False), mx.zeros(MIB, mx.uint8)
    views = model.weight.T, model.weight[:1]
    call = Call(lambda x: (model, views, other), args=(np.zeros(2 * MIB, np.uint8)[::2],))
    assert held_bytes(call, torch.device("cpu")) == 6 * MIB
    assert held_bytes(call, mx.Device(mx.cpu)) == MIB
