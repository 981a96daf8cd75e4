"""Profiles, outputs and memory counters of a real GPU."""

import pytest

from tests.hardware.gpus import declare, framework_of, on

pytestmark = pytest.mark.hardware

BENCHMARK = """
    import mylib

    @benchmark(framework=FRAMEWORK)
    def summing(device):
        return Call(mylib.total, args=(square(device),))
"""
WITH_A_COPY = {
    "torch": "def total(a):\n    return a.T.contiguous().sum(0)\n",
    "mlx": "import mlx.core as mx\ndef total(a):\n    return mx.contiguous(a.T).sum(0)\n",
}


@on("cuda", "mps", "mlx_gpu")
def test_an_added_copy_is_named_and_its_memory_counted(project, backend):
    declare(project, backend, BENCHMARK)
    project.write("mylib.py", "def total(a):\n    return a.T.sum(0)\n")
    project.settings(threshold="10%")
    project.branch()
    project.write("mylib.py", WITH_A_COPY[framework_of(backend)])
    [row] = project.check("--backend", backend).rows
    assert (row["verdict"], row["output_change"]) == ("slower", None)
    assert any(word in row["explanation"]["summary"] for word in ("aten::copy_", "Contiguous"))
    memory = row["metrics"][0]
    assert (memory["verdict"], memory["value"] >= 2 * 4 * 4096**2) == ("slower", True)
    if backend == "cuda":
        assert row["explanation"]["causes"][0]["kind"] == "kernel"
