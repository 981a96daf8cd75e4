"""Real GPUs. `make test-hardware` runs these, on whichever of them the machine has."""

import importlib.util

import pytest

pytestmark = pytest.mark.hardware

MATMULS = {
    "torch": """
import torch

def matmuls(device, count):
    a = torch.randn(4096, 4096, device=device)
    return Call(lambda a: [a @ (a + step) for step in range(count)], args=(a,))
""",
    "mlx": """
import mlx.core as mx

def matmuls(device, count):
    a = mx.random.normal((4096, 4096))
    return Call(lambda a: [a @ (a + step) for step in range(count)], args=(a,))
""",
}


def has(backend):
    if backend.startswith("mlx"):
        if not importlib.util.find_spec("mlx"):
            return False
        import mlx.core as mx

        return mx.is_available(mx.gpu)
    import torch

    return torch.backends.mps.is_available() if backend == "mps" else torch.cuda.is_available()


def on(*backends):
    return pytest.mark.parametrize("backend", backends)


@pytest.fixture(autouse=True)
def _needs_the_device(backend):
    if not has(backend):
        pytest.skip(f"this machine cannot run {backend}")


def declare(project, backend, counts):
    framework = "mlx" if backend.startswith("mlx") else "torch"
    project.benchmarks(
        MATMULS[framework],
        f"""
        import mylib

        @benchmark(framework="{framework}", params={{"count": {counts}}})
        def chain(device, count):
            return matmuls(device, count * mylib.FACTOR)
        """,
    )
    project.write("mylib.py", "FACTOR = 1")


@on("cuda", "cuda_compile", "mps", "mlx_gpu", "mlx_gpu_compile")
def test_the_work_is_timed_and_not_its_launch(project, backend):
    declare(project, backend, [4])
    [row] = project.run("--backend", backend).rows
    operations, faster_than_any_gpu = 4 * 2 * 4096**3, 2e15
    assert row["seconds"] > operations / faster_than_any_gpu


@on("cuda", "mps", "mlx_gpu")
def test_a_paired_check_sees_twice_the_work(project, backend):
    declare(project, backend, [2])
    project.settings(threshold="5%")
    project.branch()
    assert project.check("--backend", backend).rows[0]["verdict"] == "same"
    project.write("mylib.py", "FACTOR = 2")
    [row] = project.check("--backend", backend).rows
    assert (row["verdict"], row["ratio"]) == ("slower", pytest.approx(2, rel=0.25))


@on("cuda", "mps")
def test_device_errors_are_classified_and_the_next_case_runs(project, backend):
    project.benchmarks("""
        import torch

        @benchmark(framework="torch", params={"kind": ["oom", "exception", "unsupported", "none"]})
        def fails(device, kind):
            x = torch.ones(8, device=device)
            if kind == "exception" and device.type != "cuda":
                skip("only CUDA asserts on the device")
            return {
                "oom": lambda: torch.empty(2**40, device=device),
                "exception": lambda: x[torch.tensor([99], device=device)],
                "unsupported": lambda: x.double() if device.type == "mps" else x.bool().softmax(0),
                "none": lambda: x + 1,
            }[kind]
    """)
    for row in project.run("--backend", backend).rows:
        if row["verdict"] != "skipped":
            assert (row["error"] or {"kind": "none"})["kind"] == row["params"]["kind"]


@on("cuda")
def test_a_device_id_out_of_range(project, backend):
    declare(project, backend, [1])
    project.run("--backend", backend, "--device-id", "99").assert_refused(2, "the devices are 0")
