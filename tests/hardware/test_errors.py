"""A device's errors get their kind, and cost only their own case."""

import pytest

from tests.hardware.gpus import ON_METAL, declare, on

pytestmark = [pytest.mark.hardware, pytest.mark.shares_gpu]


def error_before_a_healthy_case(project, backend, expression):
    """Cases run in random order, so the one that comes first is made to fail."""
    source = f"""
        import pathlib

        @benchmark(framework=FRAMEWORK, params={{"name": ["one", "other"]}})
        def case(device, name):
            first = pathlib.Path({str(project.outside / "first")!r})
            if not first.exists():
                first.write_text(name)
            x = square(device, 64)
            return (lambda: {expression}) if first.read_text() == name else (lambda: x @ x)
    """
    declare(project, backend, source)
    outcome = project.run("--backend", backend)
    first = (project.outside / "first").read_text()
    failed, healthy = sorted(outcome.rows, key=lambda row: row["params"]["name"] != first)
    assert (outcome.status, healthy["verdict"], healthy["error"]) == (1, "measured", None)
    assert "Fails in some workers" not in outcome.caveats
    return failed["error"]


@on("cuda", "mps", "mlx_gpu")
def test_out_of_memory(project, backend):
    four_tebibytes = (
        "mx.ones((2**20, 1)) @ mx.ones((1, 2**20))"
        if backend == "mlx_gpu"
        else "torch.empty(2**40, device=device)"
    )
    assert error_before_a_healthy_case(project, backend, four_tebibytes)["kind"] == "oom"


@on("cuda")
def test_a_device_side_assert(project, backend):
    out_of_bounds = "x[torch.full((1,), 99, device=device)]"
    error = error_before_a_healthy_case(project, backend, out_of_bounds)
    assert error["kind"] == "exception"
    assert "device-side assert" in error["message"]


@on("cuda", "mps", "mlx_gpu")
def test_what_the_device_lacks_is_unsupported(project, backend):
    if backend == "mlx_gpu" and not ON_METAL:
        pytest.skip("only Metal lacks float64")
    lacking = {
        "cuda": "x.bool().softmax(0)",
        "mps": "x.double()",
        "mlx_gpu": "x.astype(mx.float64) + 1",
    }
    assert error_before_a_healthy_case(project, backend, lacking[backend])["kind"] == "unsupported"
