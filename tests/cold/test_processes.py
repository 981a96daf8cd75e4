"""Cold cases in real workers. Only what does not depend on a quiet machine is asserted."""

import json
import shutil
from pathlib import Path

import pytest

from ci_bench import benchmark

CACHES = [
    *("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "PYTORCH_KERNEL_CACHE_PATH"),
    *("CUDA_CACHE_PATH", "MLX_CPU_CACHE_DIR", "MLX_PTX_CACHE_DIR"),
]
LOGGED = """
import json, os, pathlib, time
import mylib

os.environ["TRITON_CACHE_DIR"] = "lasting"

@benchmark(framework="python", cold=True)
def start(device):
    def call():
        folders = [pathlib.Path(os.environ[name]) for name in {caches}]
        found = [file.name for folder in folders for file in folder.glob("*")]
        for folder in folders:
            folder.mkdir(exist_ok=True)
            (folder / "kernel").touch()
        with open({log!r}, "a") as log:
            print(json.dumps([os.getpid(), found, list(map(str, folders))]), file=log)
        time.sleep(mylib.SECONDS)
        lap("compile")
        return mylib.SECONDS
    own = Metric("own", lambda result, seconds: 1 + result, unit="", higher_is_better=False)
    return Call(call, metrics=[own], check=lambda result: result >= 0)
"""
MLX = """
import os, pathlib
import mlx.core as mx

@benchmark(framework="mlx", cold=True)
def fused(device):
    def kernels(*_):
        return len(list(pathlib.Path(os.environ["TMPDIR"]).rglob("*.so")))
    assert not kernels()
    built = Metric("kernels", kernels, unit="", higher_is_better=False)
    return Call(lambda x: x * x + 1, args=(mx.ones(8),), metrics=[built])
"""


def test_a_whole_check_makes_one_call_in_each_process_with_empty_caches(project):
    log = project.outside / "calls"
    project.benchmarks(LOGGED.format(caches=CACHES, log=str(log)))
    project.write("mylib.py", "SECONDS = 0.001")
    project.branch()
    project.write("mylib.py", "SECONDS = 0.25")
    outcome = project.check()

    row = outcome.row("start")
    assert (outcome.status, row["verdict"], row["reached"]) == (1, "slower", None)
    metrics = {one["name"]: one for one in row["metrics"]}
    assert metrics.keys() == {"own", "compile", "rest", "import"}
    assert (metrics["compile"]["verdict"], metrics["own"]["value"]) == ("slower", 1.25)
    assert row["output_change"]
    assert "cold start" in outcome.stdout
    assert not outcome.caveats

    pids, found, folders = zip(*map(json.loads, log.read_text().splitlines()), strict=True)
    assert 10 <= len(pids) == len(set(pids)) <= 14
    assert not any(found)
    assert not any(Path(one).exists() for some in folders for one in some)


def test_a_wrong_result_is_an_error(project):
    project.benchmarks("""
        @benchmark(framework="python", cold=True)
        def start(device):
            return Call(lambda: 1, check=lambda result: result == 2)
    """)
    assert project.run().row("start")["error"]["kind"] == "wrong-result"


@pytest.mark.skipif(not shutil.which("g++"), reason="mx.compile needs g++ on the CPU")
def test_mlx_builds_its_kernel_in_the_new_cache(project):
    pytest.importorskip("mlx.core")
    project.benchmarks(MLX)
    row = project.run("--backend", "mlx_cpu_compile", "--budget", "0.01").row("fused")
    assert row["metrics"][0]["value"] == 1


def test_cold_takes_only_a_boolean():
    with pytest.raises(TypeError, match="True or False"):
        benchmark(framework="torch", cold="no")
