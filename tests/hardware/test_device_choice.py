"""`--device-id`, and the name by which a device is locked."""

import subprocess

import pytest

from tests.hardware.gpus import ON_METAL, declare, declare_products, gpu_count, on

pytestmark = [pytest.mark.hardware, pytest.mark.shares_gpu]

nvidia = pytest.mark.skipif(ON_METAL, reason="Metal has one device")


def locks(project):
    return sorted(file.name for file in (project.outside / "locks").iterdir())


def nvidia_smi(field):
    command = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"]
    return subprocess.check_output(command, text=True).splitlines()


@nvidia
@on("cuda", "mlx_gpu")
def test_a_device_id_out_of_range(project, backend):
    declare_products(project, backend, 1)
    refused = project.run("--backend", backend, "--device-id", gpu_count(backend))
    refused.assert_refused(2, "the devices are 0 (")


@nvidia
@on("cuda", "mlx_gpu")
def test_the_id_counts_within_the_visible_devices(project, backend):
    gpus = list(zip(nvidia_smi("uuid"), nvidia_smi("name"), strict=True))
    if len(gpus) != gpu_count(backend):
        pytest.skip("some GPUs are hidden, and may be someone else's")
    # The last visible device is then the first of NVML.
    project.env["CUDA_VISIBLE_DEVICES"] = ",".join(uuid for uuid, _ in reversed(gpus))
    last, (uuid, name) = len(gpus) - 1, gpus[0]
    where = (
        f"mx.default_stream(mx.default_device()).device == mx.Device(mx.gpu, {last})"
        if backend == "mlx_gpu"
        else f"a.device.index == torch.cuda.current_device() == {last}"
    )
    source = f"""
        @benchmark(framework=FRAMEWORK)
        def product(device):
            a = square(device)
            assert {where}
            return lambda: a @ a
    """
    declare(project, backend, source)
    outcome = project.run("--backend", backend, "--device-id", last)
    [row], [fingerprint] = outcome.rows, outcome.result.fingerprints.values()
    assert row["error"] is None
    assert row["seconds"] > 2 * 4096**3 / 2e15, "it did not wait for that device"
    assert (fingerprint["device"], fingerprint["driver"]) == (name, nvidia_smi("driver_version")[0])
    assert locks(project) == [f"ci-bench-{uuid}.lock"]


@pytest.mark.skipif(not ON_METAL, reason="this is not a Mac")
@on("mps", "mlx_gpu")
def test_metal_has_one_device_whatever_the_id(project, backend):
    declare_products(project, backend, 1)
    outcome = project.run("--backend", backend, "--device-id", "3")
    assert (outcome.status, locks(project)) == (0, ["ci-bench-cpu.lock", "ci-bench-metal.lock"])
    assert "device id 3 was ignored" in outcome.caveats
