"""Triton files under the real `triton.testing`, with callables on the CPU."""

import re

import pytest

from tests.listed_cases import cases_in

pytestmark = pytest.mark.usefixtures("with_triton")

HEADER = """
import triton
from triton.testing import Benchmark, do_bench, perf_report

def plot(name, lines, unit="GB/s"):
    return Benchmark(["size"], [2000], "how", lines, lines, name, {}, ylabel=unit)
"""

EVERY_WAY = """
import contextlib, types

inside = []

@contextlib.contextmanager
def context():
    inside.append(1)
    yield
    inside.clear()

@perf_report(plot("ways", ["plain", "graph", "twice", "own", "none", "broken", "wrong"]))
def ways(size, how):
    leaf = types.SimpleNamespace(grad=None)
    def work():
        assert inside and (how != "plain" or leaf.grad is None)
        leaf.grad = sum(range(size)) // (how != "broken")
    with context():
        if how in ("own", "none"):
            return 7 if how == "own" else float("nan")
        if how == "graph":
            ms, low, high = triton.testing.do_bench_cudagraph(work, quantiles=[0.5, 0.2, 0.8])
            return 1 / ms, 1 / high, 1 / low
        ms = do_bench(work, grad_to_none=[leaf])
        if how == "twice":
            ms += do_bench(work, return_mode="all")[0]
    assert how != "wrong", "the results differ"
    return 1 / ms

ways.run(show_plots=True, print_data=True, save_path=".")

if __name__ == "__main__":
    for scale in (1, 2):
        @perf_report(plot("looped", ["a"], unit="items"))
        def looped(size, how, factor):
            do_bench(lambda: sum(range(size)))
            return scale * factor
        looped.run(factor=10 * scale)
"""


def test_every_way_of_writing_a_report_is_run(project):
    project.write("benchmarks/01-ways.py", HEADER + EVERY_WAY)
    project.commit()
    outcome = project.run()
    rows = {row["params"]["how"]: row for row in outcome.rows if row["benchmark"] == "ways"}

    def metric(row, unit):
        [value] = [one["value"] for one in row["metrics"] if one["unit"] == unit]
        return value

    assert all(rows[how]["seconds"] and metric(rows[how], "GB/s") for how in ("plain", "graph"))
    twice = rows["twice"]
    assert metric(twice, "GB/s") == pytest.approx(1e-3 / twice["seconds"], rel=0.9)
    assert (rows["own"]["seconds"], metric(rows["own"], "bytes/s")) == (None, 7e9)
    assert rows["none"]["reason"] == "it times nothing, and returns nan"
    assert rows["broken"]["error"]["message"].startswith("ZeroDivisionError")
    assert rows["wrong"]["error"]["kind"] == "wrong-result"
    looped = [row for row in outcome.rows if row["benchmark"] == "looped"]
    assert {row["params"]["factor"]: metric(row, "items") for row in looped} == {10: 10, 20: 40}
    assert "GB/s" in outcome.stdout
    assert not project.git("status", "--porcelain")


WITH_ITS_KERNEL = """
@triton.jit
def kernel(pointer):
    pass

def launch(size):
    return sum(range(size * REPEATS))

@perf_report(plot("add", ["ours", "theirs"]))
def add(size, how):
    return 1 / do_bench(lambda: launch(size) if how == "ours" else sum(range(size)))

@perf_report(plot("edited", ["ours"]))
def edited(size, how):
    return 1 / do_bench(lambda: sum(range(size * REPEATS)))
"""


def test_a_kernel_in_the_same_file_is_judged(project):
    file, text = "benchmarks/add.py", HEADER + WITH_ITS_KERNEL
    project.write(file, text.replace("REPEATS", "1"))
    project.branch()
    project.write(file, text.replace("REPEATS", "20"))
    outcome = project.check("-k", "ours")
    assert outcome.status == 1, outcome.stderr
    row = outcome.row("add")
    assert (row["verdict"], row["reached"]) == ("slower", True)
    assert "launch" in str(row["explanation"]) and row["output_change"]
    before, after = re.search(r"result ([\d.]+) GB/s → ([\d.]+) GB/s", outcome.stdout).groups()
    assert float(before) > float(after)
    assert outcome.row("edited")["verdict"] == "unclear"
    assert "edits the benchmark code of edited, which shares a file" in outcome.caveats


FOR_A_GPU = """
import torch

DEVICE = triton.runtime.driver.active.get_active_torch_device()
assert torch.rand(3, device=DEVICE).sum() > 0
is_cuda = triton.runtime.driver.active.get_current_target().backend == "cuda"
lines = ["cublas"] * is_cuda + ["tma"] * (torch.cuda.get_device_capability()[0] >= 9)

@perf_report(plot("matmul", lines))
def matmul(size, how, dtype):
    return do_bench(lambda: torch.rand(size, device=DEVICE))

def main():
    torch.ones(1, device="cuda")
    matmul.run(dtype=torch.float16)

if __name__ == "__main__":
    main()
"""


def test_without_a_gpu_cases_are_listed_and_skipped(project):
    project.write("benchmarks/matmul.py", HEADER + FOR_A_GPU)
    project.write("benchmarks/typo.py", HEADER + "perf_report(plot(missing))")
    outcome = project.run()
    row = outcome.row("matmul")
    assert (row["params"], row["verdict"]) == ({"size": 2000, "how": "cublas"}, "skipped")
    assert row["reason"] == "it needs a GPU, and this machine has none"
    assert outcome.row("typo")["error"]["message"].startswith("NameError")


TUNED = """
import argparse

class Driver:
    def get_device_interface(self):
        raise LookupError("the real do_bench")

triton.runtime.driver.set_active(Driver())
tuner = {"__name__": "triton.runtime.autotuner", "do_bench": do_bench}
try:
    exec(compile("do_bench(int)", "autotuner.py", "exec"), tuner)
except LookupError as error:
    perf_report(plot(str(error), ["a"]))(lambda size, how: 1)

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("model")
    parser.parse_args()
"""


def test_a_tuner_keeps_the_real_timer_and_a_parser_may_give_up(project):
    project.write("benchmarks/tuned.py", HEADER + TUNED)
    assert list(cases_in(project.root)) == ["the real do_bench[how=a,size=2000]"]
