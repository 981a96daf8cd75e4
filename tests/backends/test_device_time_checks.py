"""Device time end to end, in real workers whose GPU and clock are simulated."""

import fcntl
import io
import uuid

import pytest

from ci_bench.measure.locks import device_lock
from ci_bench.measure.progress import Progress
from tests.backends.simulation import simulate_gpu

LIBRARY = """
from sitecustomize import Kernel, cuda

def decode():
    for _ in range(4):
        cuda.clock.spend(200e-6)
        cuda.launch(Kernel({seconds}))

def copy():
    cuda.launch(Kernel(5e-6, touches=(("input", 10_000_000),)))
"""
BENCHMARKS = """
import mylib

@benchmark(framework="torch")
def decode(device):
    return mylib.decode

@benchmark(framework="torch")
def copy(device):
    return Call(mylib.copy, bytes_moved=10_000_000)
"""


@pytest.fixture(autouse=True)
def _gpu(project):
    simulate_gpu(project, "cuda")
    project.env["SIMULATED_TIME"] = "virtual"
    project.settings('backend = "cuda"', threshold="2%")
    project.write("mylib.py", LIBRARY.format(seconds=50e-6))
    project.benchmarks(BENCHMARKS)


def test_a_heavier_kernel_behind_slow_launches_is_caught_by_device_time_alone(project):
    """The GPU is exclusive too, and the change tries to excuse itself."""
    refusals = project.outside / "context"
    project.env["SIMULATED_EXCLUSIVE"] = str(refusals)
    project.settings('backend = "cuda"', threshold="5%")
    project.branch()
    project.write("mylib.py", LIBRARY.format(seconds=70e-6))
    project.settings('backend = "cuda"\nclock = "wall"\nl2 = "warm"', threshold="5%")
    outcome = project.check()

    decode, copy = outcome.row("decode"), outcome.row("copy")
    on_device = decode["metrics"][-1]
    assert (outcome.status, decode["verdict"], copy["verdict"]) == (1, "same", "same")
    assert (on_device["name"], on_device["unit"]) == ("device time", "s")
    assert (on_device["verdict"], copy["metrics"][-1]["verdict"]) == ("slower", "same")
    assert (on_device["value"], on_device["ratio"]) == pytest.approx((280e-6, 1.4), rel=0.001)
    assert "kernels +40%, wall time unchanged: launch-bound" in outcome.stdout

    # CUPTI would have made each launch 1 µs slower, and the flush would be 80 MB.
    assert decode["seconds"] == pytest.approx(4 * 205e-6 + 70e-6, rel=0.001)
    assert decode["metrics"][0]["value"] == 0
    assert copy["metrics"][-1]["value"] == pytest.approx(10e-6, rel=0.001)
    assert "the clock setting from both to wall; base's was used" in outcome.caveats
    assert "The GPU is in exclusive mode" in outcome.caveats
    assert refusals.read_text() == ""


def test_a_sweep_of_two_kinds_of_suite_has_device_times_and_the_share_of_the_peak(project):
    project.write(
        "benchmarks/test_kernels.py",
        """
        import mylib, torch

        torch.cuda.is_initialized = lambda: True
        torch.cuda.memory_stats = lambda index: {"allocation.all.allocated": mylib.cuda._requests}
        torch._C._cuda_hasPrimaryContext = lambda index: index == 0

        def test_decode(benchmark):
            benchmark(mylib.decode)
            assert benchmark.stats["mean"] > 0
        """,
    )
    outcome = project.run("--l2", "warm")
    times = {row["benchmark"]: row["metrics"][-1]["value"] for row in outcome.rows}
    assert times == pytest.approx({"decode": 2e-4, "test_decode": 2e-4, "copy": 5e-6}, rel=0.001)
    assert outcome.result.fingerprints["cuda/torch"]["l2"] == "warm"
    assert "Share of peak memory bandwidth Case cuda copy 100 %" in " ".join(
        word for word in outcome.stdout.split() if word.strip("─")
    )


def test_an_exclusive_gpu_on_which_another_job_is_timing_is_waited_for(project, monkeypatch):
    context = project.outside / "context"
    project.env["SIMULATED_EXCLUSIVE"] = str(context)
    monkeypatch.setenv("CI_BENCH_LOCK_DIR", project.env["CI_BENCH_LOCK_DIR"])
    with device_lock(f"GPU-{uuid.UUID(int=0)}", Progress(io.StringIO())), context.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        job = project.start("run", "--budget", "1e-9")
        assert any("waiting for process" in line for line in job.stderr)
    assert "unavailable" not in job.communicate()[0]
    assert context.read_text() == ""


def test_a_clock_that_fails_its_quick_test_gives_a_caveat_and_no_verdicts(project):
    project.env["SIMULATED_FAULT"] = "1"
    project.branch()
    project.write("mylib.py", LIBRARY.format(seconds=50e-6).replace("200e-6", "600e-6"))
    outcome = project.check("-k", "decode")
    [row] = outcome.rows
    assert (outcome.status, row["verdict"], row["ratio"]) == (4, "unclear", None)
    verdicts = {one["name"]: one["verdict"] for one in row["metrics"]}
    assert verdicts.pop("peak memory (CUDA allocator)") == "same"
    assert set(verdicts.values()) == {"unclear"}
    assert (
        "On cuda, no time is judged, since the clock failed its test: a matrix" in outcome.caveats
    )
