"""What the stand-ins for a Mac assume of Metal, macOS, torch and MLX."""

import json
import re

import pytest

from ci_bench.measure.devices.health import MacWatch
from ci_bench.worker.backends import open_backend
from ci_bench.worker.devices.cpu import command_output
from ci_bench.worker.libraries import native_libraries
from ci_bench.worker.outputs import describe_output
from tests.hardware.gpus import ON_METAL, declare, framework_of, gpu_count, on

pytestmark = [pytest.mark.hardware, pytest.mark.skipif(not ON_METAL, reason="this is not a Mac")]
MIB = 2**20


def opened(backend):
    return open_backend(backend, framework_of(backend), 0)


@on("mps", "mlx_gpu")
def test_the_fingerprint_names_the_gpu_as_the_system_does(backend):
    described = json.loads(command_output("system_profiler", "-json", "SPDisplaysDataType"))
    [gpu] = described["SPDisplaysDataType"]
    assert opened(backend).fingerprint()["gpu"] == (
        f"{gpu['sppci_model']}, {gpu['sppci_cores']} cores"
    )


@on("mps", "mlx_gpu")
def test_the_working_set_is_most_of_the_memory(backend):
    whole = int(command_output("sysctl", "-n", "hw.memsize"))
    assert whole / 2 < opened(backend).memory().limit <= whole


@on("mps", "mlx_gpu")
def test_swapping_can_be_read(backend):
    watch = MacWatch()
    watch.read()
    assert len(watch._swapped) == 1


@on("mps", "mlx_gpu")
def test_dyld_lists_the_framework(backend):
    opened(backend)
    name = "libtorch_cpu.dylib" if backend == "mps" else "libmlx.dylib"
    assert [one for one in native_libraries() if one.endswith(name)]


@on("mps")
def test_a_failed_command_buffer_is_not_timed(project, backend):
    """It needs more at once than Metal can keep resident, though each buffer is allowed."""
    source = """
        @benchmark(framework=FRAMEWORK)
        def overfull(device):
            count = int(1.3 * torch.mps.recommended_max_memory()) // 2**30
            parts = [torch.empty(2**28, device=device) for _ in range(count)]
            return lambda: torch.stack([part.fill_(1).sum() for part in parts])
    """
    declare(project, backend, source)
    project.env["PYTORCH_MPS_LOW_WATERMARK_RATIO"] = "0"  # Then it is all one command buffer.
    [row] = project.run("--backend", backend).rows
    if row["error"] is None:
        pytest.skip("this Mac made room by swapping, so no command buffer failed")
    assert row["error"]["kind"] == "oom"


@on("mps")
def test_only_real_growth_of_memory_is_a_regression(project, backend):
    source = """
        import mylib

        @benchmark(framework=FRAMEWORK)
        def temporary(device):
            return lambda: torch.ones(mylib.MIB * 2**18, device=device).sum()
    """
    declare(project, backend, source)
    project.write("mylib.py", "MIB = 9")
    project.branch()
    verdicts = []
    for size in (11, 400):  # From 10 MiB on, a tensor may get a heap of 1 GiB.
        project.write("mylib.py", f"MIB = {size}")
        [row] = project.check("--backend", backend).rows
        [peak] = [one for one in row["metrics"] if one["name"].startswith("peak memory")]
        verdicts.append(peak["verdict"])
    assert verdicts == (["skipped"] * 2 if "driver" in peak["name"] else ["same", "slower"])


@on("mps")
def test_a_fallback_that_a_file_turns_on_is_a_caveat(project, backend):
    project.benchmarks("""
        import os

        os.environ["PYTORCH_ENABLE_MPS_FALLBACK"] = "1"
        import torch

        # An operator with no kernel for MPS, whichever ones this torch has gained.
        library = torch.library.Library("probe", "DEF")
        library.define("twice(Tensor x) -> Tensor")
        library.impl("twice", lambda x: x * 2, "CPU")

        @benchmark(framework="torch", params={"size": [8, 16]})
        def falls_back(device, size):
            x = torch.ones(size, device=device)
            return lambda: torch.ops.probe.twice(x)
    """)
    caveats = project.run("--backend", backend).caveats
    assert re.search(r"MPS leaves probe::twice to the CPU, .*size=8.*size=16", caveats)


@on("mps")
def test_a_test_that_left_mps_still_waits_for_it_on_base(project, backend):
    project.write("mylib.py", 'DEVICE, SIZE = "mps", 4096')
    test = """
        import mylib
        import torch

        def test_product(benchmark):
            x = torch.ones(mylib.SIZE, mylib.SIZE, device=mylib.DEVICE)
            benchmark(lambda: x @ x)
    """
    project.write("benchmarks/test_product.py", test)
    project.branch()
    project.write("mylib.py", 'DEVICE, SIZE = "cpu", 8')
    [base] = project.check().result.base.measurements
    assert base.median() > 2 * 4096**3 / 100e12, "no Mac reaches 100 TFLOP/s in float32"


@on("mps")
def test_a_tiny_call_costs_about_one_wait_in_both_frameworks(project, backend):
    if not gpu_count("mlx_gpu"):
        pytest.skip("this machine cannot run mlx_gpu")
    for framework, ones in (("torch", "ones(8, device=device)"), ("mlx", "ones(8)")):
        source = f"""
            import {"mlx.core" if framework == "mlx" else "torch"} as library

            @benchmark(framework="{framework}")
            def add(device):
                return Call(lambda x: x + x, args=(library.{ones},))
        """
        project.benchmarks(source, name=framework)
    file = project.run("--backend", "mps,mlx_gpu").file
    [gain] = json.loads(project.cli("report", file, "--format", "json").stdout)["speed_ups"]
    assert 1 / 3 < gain["speed_up"] < 3


@on("mlx_gpu")
def test_tf32_is_allowed_for_exactly_where_a_large_product_is_rounded(backend):
    import mlx.core as mx

    device = opened(backend)
    a = mx.random.normal((2048, 2048))
    exact = mx.matmul(a, a, stream=mx.cpu)
    error = (mx.abs(a @ a - exact).mean() / mx.abs(exact).mean()).item()
    assert device.uses_tf32() == (error > 2e-5)


@on("mlx_gpu")
def test_the_wired_limit_of_a_case_is_undone(backend):
    import mlx.core as mx

    with opened(backend).case_scope():
        before = mx.set_wired_limit(64 * MIB)
    assert mx.set_wired_limit(before) == before


@on("mlx_gpu")
def test_a_large_output_in_float64_can_be_read(backend, tmp_path):
    import mlx.core as mx

    opened(backend)
    result = mx.ones((3, MIB), mx.float64, stream=mx.cpu)
    [part] = describe_output(result, tmp_path / "output", tmp_path)["parts"]
    assert part["count"] == 3 * MIB
