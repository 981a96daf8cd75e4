"""The quick test of the clocks: real code on a simulated GPU, with faults and with noise."""

import random
from types import SimpleNamespace

import pytest
import torch

from ci_bench import Call
from ci_bench.worker import quick_test
from ci_bench.worker.backends import open_backend
from ci_bench.worker.frameworks import torch_tracer
from ci_bench.worker.frameworks.registry import FRAMEWORKS
from ci_bench.worker.quick_test import DeviceClockFault, WallClockFault
from tests.backends.simulated_gpu.simulated_device import Kernel
from tests.backends.test_device_time import cuda  # noqa: F401 (a fixture)

FLOPS = 5e13


@pytest.fixture
def gpu(cuda, monkeypatch):  # noqa: F811
    def product(device, rows, size):
        def call():
            cuda.launch(Kernel(2 * rows * size * size / FLOPS))
            return {(0, 0): SimpleNamespace(item=lambda: cuda.item())}

        return Call(call)

    monkeypatch.setattr(FRAMEWORKS["torch"], "matrix_product", product)
    monkeypatch.setattr(quick_test, "perf_counter", cuda.clock.now)
    monkeypatch.setattr(quick_test, "sleep", cuda.clock.spend)
    return cuda


def fault_of(test, backend="cuda", framework="torch"):
    return test(framework).carry_out(SimpleNamespace(backend=open_backend(backend, framework, 0)))


def test_sound_clocks_pass_in_a_tenth_of_a_second(gpu):
    started = gpu.clock.now()
    assert (fault_of(WallClockFault), fault_of(DeviceClockFault)) == (None, None)
    assert (gpu.clock.now() - started < 0.1, gpu.traces) == (True, 1)


@pytest.mark.parametrize("target", [("cpu", "python"), ("cpu", "torch"), ("mlx_cpu", "mlx")])
def test_the_real_cpu_passes(target):
    assert fault_of(WallClockFault, *target) is None


def test_a_host_that_stalls_in_a_third_of_its_calls_fails_no_clock(gpu, monkeypatch):
    rng, request = random.Random(0), gpu._request

    def after_a_stall(api):
        gpu.clock.spend(rng.expovariate(1 / 0.005) if rng.random() < 1 / 3 else 0)
        return request(api)

    monkeypatch.setattr(gpu, "_request", after_a_stall)
    faults = [fault_of(test) for _ in range(25) for test in (WallClockFault, DeviceClockFault)]
    assert not any(faults)


def test_a_timer_that_does_not_wait_fails(gpu, monkeypatch):
    monkeypatch.setattr(torch.cuda, "synchronize", lambda device: None)
    assert fault_of(WallClockFault) == "a matrix product that took 9.28 ms was timed as 0.005 ms"


def test_lazy_work_that_is_not_evaluated_fails(monkeypatch):
    monkeypatch.setattr(FRAMEWORKS["mlx"], "evaluate", lambda *values: None)
    assert fault_of(WallClockFault, "mlx_cpu", "mlx").startswith("a matrix product that took")


@pytest.mark.parametrize("step", [0.004, 1e9], ids=["coarse", "frozen"])
def test_a_clock_that_cannot_tell_a_short_time_fails(gpu, monkeypatch, step):
    monkeypatch.setattr(
        "ci_bench.worker.timer.perf_counter", lambda: gpu.clock.now() // step * step
    )
    assert fault_of(WallClockFault) == "a wait of 0.2 ms was timed as 0 ms"


def shortened(work):
    return [one._replace(end=(one.start + one.end) // 2) for one in work]


def with_the_gaps(work):
    return [one._replace(end=one.end + 500_000 * (one.request % 2)) for one in work]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (shortened, "kernels that took 0.1 ms were timed as 0.05 ms"),
        (with_the_gaps, "kernels that took 0.1 ms were timed as 0.6 ms"),
        (lambda work: [], "the profiler lost records of the GPU's work"),
    ],
)
def test_a_profiler_that_is_wrong_in_every_trace_fails(gpu, monkeypatch, damage, words):
    read, damaged = torch_tracer.trace_of, []

    def trace_of(events):
        trace = read(events)
        if not damaged.pop():
            return trace
        return type(trace)(trace.marks, damage(trace.work), trace.launches, trace.waits)

    monkeypatch.setattr(torch_tracer, "trace_of", trace_of)
    damaged[:] = False, True, True
    assert fault_of(DeviceClockFault) is None
    damaged[:] = True, True, True
    assert fault_of(DeviceClockFault) == words
