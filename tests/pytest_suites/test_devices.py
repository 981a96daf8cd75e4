"""A test chooses its own device."""

import contextlib
import shutil
from pathlib import Path

import pytest
import torch

from ci_bench.errors import UsageError
from ci_bench.worker.own_devices import DeviceUse
from ci_bench.worker.process_state import only_device
from tests.backends.simulation import simulate_gpu

KERNEL_SECONDS = 0.01
ON_THE_GPU = f"""
import os
import torch
import simulated_contexts as gpu

def test_kernel(benchmark):
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "5"
    benchmark(gpu.launch, {KERNEL_SECONDS})

def test_graph_on_a_second_gpu(benchmark):
    benchmark(gpu.launch, {KERNEL_SECONDS}, index=1, allocates=False)

def test_torch_on_the_cpu(benchmark):
    torch.cuda.init()
    benchmark(torch.ones(8).add_, 1)
    assert gpu.initialised == {{0}}

def test_plain(benchmark):
    benchmark(sum, range(100))
    assert not gpu.initialised
"""
ON_THE_CPU = """
import mlx.core as mx
import pytest
import torch

mx.set_default_device(mx.cpu)

@pytest.fixture(scope="session", autouse=True)
def inference():
    torch.set_grad_enabled(False)

@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_torch(benchmark, dtype):
    assert not torch.is_grad_enabled()
    assert torch.equal(torch.rand(3), torch.rand(3, generator=torch.Generator().manual_seed(0)))
    benchmark(torch.ones(8, dtype=dtype).sum)

def test_lazy(benchmark):
    a = mx.ones((256, 256))
    benchmark(lambda: {"product": a @ a})

def test_evaluated(benchmark):
    benchmark(lambda: mx.eval(mx.ones((256, 256)) @ mx.ones((256, 256))))
"""


def series(outcome):
    return {one.case.title: one for one in outcome.result.measurements}


def with_gpu(project):
    simulate_gpu(project, "cuda")
    shutil.copy(Path(__file__).with_name("simulated_contexts.py"), project.root)
    project.write("conftest.py", "import simulated_contexts\n")


def test_each_is_labelled_by_the_device_that_it_uses_and_every_context_is_waited_for(project):
    with_gpu(project)
    project.env["CUDA_VISIBLE_DEVICES"] = "3,5"
    project.write("tests/test_gpu.py", ON_THE_GPU)
    outcome = project.run("tests", "--device-id", "1")
    found = series(outcome)
    assert {title: (one.target, one.error) for title, one in found.items()} == {
        "test_kernel": ("cuda/torch", None),
        "test_graph_on_a_second_gpu": ("cuda/torch", None),
        "test_torch_on_the_cpu": ("cpu/torch", None),
        "test_plain": ("cpu/python", None),
    }
    for title in ("test_kernel", "test_graph_on_a_second_gpu"):
        assert min(found[title].process_medians()) >= KERNEL_SECONDS
    assert outcome.result.fingerprints["cuda/torch"]["device"] == "Simulated 1"


def test_a_change_that_falls_back_to_the_cpu_does_not_pass_as_a_gpu_run(project):
    with_gpu(project)
    project.write("mylib.py", "import simulated_contexts as gpu\ndef work(): gpu.launch(0)\n")
    project.write("tests/test_it.py", "import mylib\ndef test_it(benchmark): benchmark(mylib.work)")
    project.branch()
    project.write("mylib.py", "import torch\ndef work(): torch.ones(8)\n")
    outcome = project.check("tests", "--backend", "cuda")
    rows = {row["backend"]: row["verdict"] for row in outcome.rows}
    assert (outcome.status, rows) == (4, {"cpu": "skipped", "cuda": "removed"})
    assert "Nothing ran on cuda" in outcome.caveats


def test_real_frameworks_and_a_named_backend_that_does_not_work(project):
    project.env["CUDA_VISIBLE_DEVICES"] = ""
    project.write("tests/test_cpu.py", ON_THE_CPU)
    outcome = project.run("tests", "--backend", "cpu,mlx_cpu,cuda")
    found = series(outcome)
    assert (outcome.status, found.pop("backend:cuda").error.kind) == (3, "unavailable")
    assert {title: (one.target, one.error) for title, one in found.items()} == {
        "test_torch[torch.float32]": ("cpu/torch", None),
        "test_torch[torch.float64]": ("cpu/torch", None),
        "test_lazy": ("mlx_cpu/mlx", None),
        "test_evaluated": ("mlx_cpu/mlx", None),
    }
    # Building the graph alone takes a hundredth of the time.
    assert found["test_lazy"].median() > found["test_evaluated"].median() / 20


class OnMps(torch.Tensor):
    device = torch.device("mps")


def target_of(call):
    use = DeviceUse()
    use.begin()
    with contextlib.suppress(ZeroDivisionError):
        use.observe(call, call)
    return use.backend and f"{use.backend}/{use.framework}"


def test_a_gpu_that_has_no_counter_is_seen_in_the_ops_or_else_in_the_inputs():
    on_gpu, on_cpu = torch.ones(2).as_subclass(OnMps), torch.ones(2)
    assert target_of(lambda: on_gpu.sum().item()) == "mps/torch"
    assert target_of(lambda: id(on_gpu)) == "mps/torch"
    assert target_of(lambda: on_cpu.sum().item() + id(on_gpu)) == "cpu/torch"


def test_a_call_that_fails_before_it_reaches_a_gpu_has_no_known_device():
    assert target_of(lambda: torch.ones(1).item() / 0) is None


def test_a_device_id_past_the_visible_devices_is_refused(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert only_device(2) == {"CUDA_VISIBLE_DEVICES": "2"}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    with pytest.raises(UsageError, match="no device 2 in CUDA_VISIBLE_DEVICES=3,5"):
        only_device(2)
