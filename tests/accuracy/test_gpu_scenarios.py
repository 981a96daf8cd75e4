"""What the trial does differently on a GPU. Tensors go to torch's `meta` device in its place."""

import os
from dataclasses import replace

import pytest

from benchmarks.accuracy.cases import UNCHANGED, Case
from benchmarks.accuracy.library import library_source
from benchmarks.accuracy.ops import POOLS, Op, sized_for_a_gpu
from benchmarks.accuracy.pull_request import PullRequest
from benchmarks.accuracy.scenarios import ON_THE_CPU, SCENARIOS
from benchmarks.accuracy.tools.contenders import TOOLS, can_judge
from benchmarks.accuracy.tools.pytest_suite import suite_files

ON_CUDA = SCENARIOS["cuda-three-percent"]
COUNTING_OP = Op("count", "a.append(None) or a", ("[]",), 1, 1)
STAND_INS = {
    "torch/__init__.py": "manual_seed = randn = id",
    "torch/nn/functional.py": "",
    "triton/testing.py": "def do_bench(function, return_mode): return len(function())",
}


@pytest.mark.parametrize("pool", ["tuning", "held-out"])
def test_every_op_has_its_inputs_on_the_device_and_they_fit_a_small_one(pool):
    for op in sized_for_a_gpu(POOLS["torch", pool]):
        library = {}
        case = Case("case", op, op.largest, 1, UNCHANGED)
        exec(library_source(replace(ON_CUDA, gpu="meta"), [case], head=False), library)
        inputs = library["case_inputs"]()
        assert all(one.is_meta for one in inputs)
        assert 2**20 < sum(one.nbytes for one in inputs) <= 2**28


def test_pytest_benchmark_waits_for_the_device_in_each_call(monkeypatch, tmp_path):
    cases, library, suite = [Case("case", COUNTING_OP, 1, 2, UNCHANGED)], {}, {}
    exec(library_source(ON_CUDA, cases, head=False), library)
    log = []
    monkeypatch.setattr("torch.cuda.synchronize", lambda: log.append("waited"))
    source = suite_files(PullRequest(ON_CUDA, cases, tmp_path))["tests/test_workloads.py"]
    exec(source.replace("import workloads", ""), suite)
    suite["workloads"] = type("workloads", (), library)
    suite["test_case"](lambda function, inputs: function(log))
    assert log == [None, None, "waited"]


def test_do_bench_is_judged_by_the_ratio_of_head_to_base(monkeypatch, tmp_path):
    for name, text in STAND_INS.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("PYTHONPATH", os.fspath(tmp_path))
    cases = [Case("one", COUNTING_OP, 1, 33, "+3%"), Case("other", COUNTING_OP, 1, 33, UNCHANGED)]
    pull_request, tool = PullRequest(ON_CUDA, cases, tmp_path / "repository"), TOOLS["do-bench"]
    pull_request.create(tool.benchmark_files(pull_request))
    assert tool.judge(pull_request, tmp_path).findings == {
        "one": {"verdict": "slower", "ratio": 34 / 33},
        "other": {"verdict": "same", "ratio": 1},
    }


def test_a_tool_is_scored_only_where_it_can_time_the_device():
    assert not any(can_judge("do-bench", one) for one in ON_THE_CPU)
    assert not can_judge("do-bench", SCENARIOS["mps-three-percent"])
    assert not can_judge("asv", ON_CUDA)
    assert all(can_judge(name, ON_CUDA) for name in ("do-bench", "ci-bench@0a1b2c3"))
