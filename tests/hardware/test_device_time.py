"""Device time against CUPTI's own sum of kernels, for each kind of call that is hard to time."""

import json
import subprocess
import sys

import pytest

from tests.hardware.gpus import on

pytestmark = pytest.mark.hardware

CALLS = """
import time
import torch

CYCLES = 100_000  # This takes 40 µs or more, on any GPU, and uses one thread of it.

def product(size):
    a = torch.randn(size, size, device="cuda")
    return lambda: a @ a

def small_product():
    return product(1024)

def large_product():
    return product(4096)

def slow_launches(cycles=CYCLES):
    def call():
        for _ in range(4):
            until = time.perf_counter() + 0.0005
            torch.cuda._sleep(cycles)
            while time.perf_counter() < until:
                pass
    return call

def synchronising():
    work = product(2048)
    return lambda: (work()[0, 0].item(), work(), torch.cuda.synchronize())

def side_stream():
    work, stream = product(2048), torch.cuda.Stream()
    torch.cuda.synchronize()
    def call():
        with torch.cuda.stream(stream):
            return work()
    return call

def thousands_of_kernels():
    return lambda: [torch.cuda._sleep(CYCLES) for _ in range(3000)]

def graph():
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        for _ in range(100):
            torch.cuda._sleep(CYCLES)
    return captured.replay

def overlapping_streams():
    streams = torch.cuda.Stream(), torch.cuda.Stream()
    def call():
        for stream in streams:
            with torch.cuda.stream(stream):
                torch.cuda._sleep(100 * CYCLES)
    return call

def in_the_cache():
    size = torch.cuda.get_device_properties(0).L2_cache_size
    x = torch.ones(size // 16, device="cuda")  # A quarter of the cache.
    return x.sum

def no_work():
    return torch.ones(4, 4, device="cuda").t
"""
BENCHMARK = """
import calls

@benchmark(framework="torch", params={{"name": {names}}})
def case(device, name):
    return getattr(calls, name)()
"""
KERNEL_SUMS = """
import json, sys, time
import torch
import calls

sums, works = {}, {name: getattr(calls, name)() for name in sys.argv[1:]}
for name, work in works.items():
    until = time.perf_counter() + 0.1
    while time.perf_counter() < until:
        work()
        torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(50):  # CUPTI can lose the first kernels of a trace.
            torch.ones(1, dtype=torch.int8, device="cuda")
        for _ in range(10):
            work()
            torch.cuda.synchronize()
    on_gpu = (one for one in profile.events() if one.device_type.name == "CUDA")
    own = (one for one in on_gpu if "FillFunctor<signed char>" not in one.name)
    sums[name] = sum(one.time_range.elapsed_us() for one in own) / 10 / 1e6
print(json.dumps(sums))
"""


def declare(project, *names):
    project.write("calls.py", CALLS)
    project.benchmarks(BENCHMARK.format(names=list(names)))


def metric(row, name="device time"):
    return next(one for one in row["metrics"] if one["name"] == name)


def device_times(outcome):
    found = {row["params"]["name"]: metric(row) for row in outcome.rows}
    assert {name: one["reason"] for name, one in found.items() if not one["value"]} == {}
    return {name: one["value"] for name, one in found.items()}


def kernel_sums(project, *names):
    command = [sys.executable, "-c", KERNEL_SUMS, *names]
    output = subprocess.check_output(command, cwd=project.root, env=project.env, timeout=300)
    return json.loads(output.splitlines()[-1])


@on("cuda")
def test_it_is_within_5_percent_of_cuptis_sum_for_each_kind_of_call(project, backend):
    names = (
        *("small_product", "large_product", "slow_launches", "synchronising"),
        *("side_stream", "thousands_of_kernels", "graph"),
    )
    declare(project, *names, "overlapping_streams")
    times = device_times(project.run("--backend", backend, "--l2", "warm"))
    sums = kernel_sums(project, *names, "overlapping_streams")
    sums["overlapping_streams"] /= 2  # What overlaps counts once.
    print({name: round(times[name] / sums[name], 3) for name in sums})
    assert times == pytest.approx(sums, rel=0.05)


@on("cuda")
def test_the_cache_is_cold_and_the_flush_is_in_no_peak(project, backend):
    declare(project, "in_the_cache")
    cold, warm = (project.run("--backend", backend, "--l2", l2) for l2 in ("cold", "warm"))
    assert device_times(cold)["in_the_cache"] > 1.05 * device_times(warm)["in_the_cache"]
    peaks = [metric(one.rows[0], "peak memory (CUDA allocator)")["value"] for one in (cold, warm)]
    assert peaks[0] == peaks[1]


@on("cuda")
def test_no_work_has_a_reason_and_the_clock_and_peak_are_recorded(project, backend):
    declare(project, "no_work")
    outcome = project.run("--backend", backend)
    absent = metric(outcome.rows[0])
    assert (absent["value"], absent["reason"]) == (None, "it gives the GPU no work")
    assert all(300 < one.clock_mhz < 4000 for one in outcome.result.measurements[0].processes)
    assert 5e10 < outcome.result.peak_bandwidths["cuda/torch"] < 3e13


@on("cuda_compile")
def test_a_compiled_call_has_one(project, backend):
    project.benchmarks("""
        import torch

        @benchmark(framework="torch", params={"name": ["fused"]})
        def case(device, name):
            return Call(lambda x: (x * x + 1).sin(), args=(torch.ones(2**26, device=device),))
    """)
    outcome = project.run("--backend", backend)
    assert device_times(outcome)["fused"] == pytest.approx(outcome.rows[0]["seconds"], rel=0.25)


@on("cuda")
def test_a_heavier_kernel_behind_slow_launches_is_caught_by_device_time_alone(project, backend):
    declare(project, "slow_launches")
    project.settings(threshold="5%")
    project.branch()
    project.write("calls.py", CALLS.replace("cycles=CYCLES", "cycles=CYCLES * 7 // 5"))
    outcome = project.check("--backend", backend)
    [row] = outcome.rows
    assert (outcome.status, row["verdict"], metric(row)["verdict"]) == (1, "same", "slower")
    assert metric(row)["ratio"] == pytest.approx(1.4, rel=0.05)
    assert "launch-bound" in outcome.stdout
