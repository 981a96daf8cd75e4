"""The CUDA and MPS backends, end to end, on a simulated asynchronous device."""

import pytest

from tests.backends.simulation import simulate_gpu

KERNEL_SECONDS = 0.01
KERNEL = f"""
import os
import torch
import sitecustomize as gpu

@benchmark(framework="torch")
def kernel(device):
    assert os.environ["PYTORCH_ENABLE_MPS_FALLBACK"] == "0"
    return lambda: gpu.launch(device, {KERNEL_SECONDS})
"""


def with_gpu(project, kind):
    simulate_gpu(project, kind)
    project.benchmarks(KERNEL)


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_naming_one_backend_runs_it_alone_touches_no_other_and_waits_for_its_work(project, kind):
    with_gpu(project, kind)
    outcome = project.run("--backend", kind, "--device-id", "1")
    [row] = outcome.rows
    assert (outcome.status, row["backend"], row["error"]) == (0, kind, None)
    assert min(outcome.result.measurements[0].processes[0].seconds) >= KERNEL_SECONDS
    if kind == "cuda":
        assert outcome.result.fingerprints["cuda/torch"]["device"] == "Simulated 1"
    else:
        assert "device id 1 was ignored" in outcome.caveats


def test_without_a_flag_the_backends_that_work_run(project):
    with_gpu(project, "cuda")
    outcome = project.run()
    assert (outcome.status, [row["backend"] for row in outcome.rows]) == (0, ["cpu", "cuda"])


def test_a_device_id_out_of_range_lists_the_devices(project):
    with_gpu(project, "cuda")
    refused = project.run("--backend", "cuda", "--device-id", "2")
    refused.assert_refused(2, "0 (Simulated 0), 1 (Simulated 1)")


def test_a_poisoned_context_costs_only_its_case(project):
    with_gpu(project, "cuda")
    project.benchmarks(
        KERNEL,
        """
        @benchmark(framework="torch")
        def asserts(device):
            return lambda: gpu.poisoned.append(True)
        """,
    )
    outcome = project.run("--backend", "cuda")
    assert "device-side assert" in outcome.row("asserts")["error"]["message"]
    assert (outcome.row("kernel")["verdict"], outcome.caveats) == ("measured", "")


def test_a_named_backend_that_does_not_work_is_unavailable_and_never_falls_back(project):
    with_gpu(project, "mps")
    outcome = project.run("--backend", "cpu,cuda")
    assert outcome.status == 3
    assert outcome.row("kernel", "cpu")["verdict"] == "measured"
    row = outcome.row("kernel", "cuda")
    assert (row["seconds"], row["error"]["kind"]) == (None, "unavailable")
    assert "only mps" in row["error"]["message"]


def test_the_chosen_gpu_is_current_in_every_case_and_is_the_one_locked_and_watched(project):
    with_gpu(project, "cuda")
    project.env["SIMULATED_BUSY_GPU"] = "1"
    project.benchmarks(f"""
        import torch
        import sitecustomize as gpu

        @benchmark(framework="torch", params={{"number": [1, 2]}})
        def strays(device, number):
            def launch():
                gpu.launch(torch.device("cuda"), {KERNEL_SECONDS})
            return Call(launch, teardown=lambda: torch.cuda.set_device(0))
    """)
    project.settings("device-id = 1")
    outcome = project.run("--backend", "cuda")
    processes = [one for case in outcome.result.measurements for one in case.processes]
    assert min(min(one.seconds) for one in processes) >= KERNEL_SECONDS
    assert outcome.caveats.startswith("The Simulated 1 was 90% busy with other work")
    locks = [file.name for file in (project.outside / "locks").iterdir()]
    assert locks == ["ci-bench-GPU-simulated-1.lock"]
    assert "simulated-1" not in str(outcome.result.fingerprints)


def test_a_negative_device_id_is_refused_whatever_the_backend(project):
    project.run("--backend", "cpu", "--device-id", "-1").assert_refused(2, "--device-id", "-1")
