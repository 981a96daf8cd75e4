"""Real profiles of real frameworks. Calls and lines are asserted, and no time is."""

import copy
import gc
import json
import time
from pathlib import Path
from types import SimpleNamespace

import mlx.core as mx
import numpy as np
import pytest
import torch

from ci_bench import Call
from ci_bench.explain.profile import Profile
from ci_bench.worker import protocol
from ci_bench.worker.backends import open_backend
from ci_bench.worker.frameworks.torch_recorder import recording_of
from ci_bench.worker.served_call import ServedCall

SOURCE = Path(__file__).read_text().splitlines()


def profiled(call, backend="cpu", framework="torch", trace=None, traced=False):
    served = ServedCall(open_backend(backend, framework, 0), call, Path(__file__).parent)
    served.carry_out(protocol.StartProfile())
    served.carry_out(protocol.FirstCall())
    served.carry_out(protocol.FollowLines())
    for _ in range(2):
        served.carry_out(protocol.ProfileRound(calls=3, call_seconds=0.001, traced=traced))
    if trace:
        served.carry_out(protocol.SaveTrace(str(trace)))
    return Profile.model_validate(served.carry_out(protocol.FinishProfile()) | {"seconds": [1]})


def named(profile):
    return {one.name: one for one in profile.entries}


def line_of(entry):
    return SOURCE[entry.sites[0].stack[0].line - 1].strip()


def slices(trace):
    events = json.loads(trace.read_text())["traceEvents"]
    return {one["name"] for one in events if one["ph"] == "X" and one["dur"] >= 0}


def test_torch_operators_have_their_calls_dtypes_and_lines(tmp_path):
    x = torch.randn(300, 300)

    def call():
        turned = x.T.contiguous()
        return turned.double() @ x.double()

    profile = profiled(Call(call, reset=x.neg_), trace=tmp_path / "trace.json")
    entries = named(profile)
    assert (entries["aten::copy_"].calls, entries["aten::mm"].calls) == (3, 1)
    assert (entries["aten::mm"].dtypes, entries["aten::mm"].via) == (["float64"], ["aten::matmul"])
    assert line_of(entries["aten::mm"]) == "return turned.double() @ x.double()"
    assert line_of(entries["aten::clone"]) == "turned = x.T.contiguous()"
    assert "aten::neg_" not in entries
    assert profile.autograd_nodes == 0
    assert "aten::mm" in slices(tmp_path / "trace.json")


def test_autograd_and_graph_breaks_are_seen():
    def branching(x):
        y = x * 2
        if y.sum() > 0:
            y = y + 1
        return y

    x = torch.ones(8, requires_grad=True)
    profile = profiled(Call(torch.compile(branching, backend="eager"), args=(x,)))
    [graph_break] = profile.graph_breaks
    assert SOURCE[graph_break.stack[0].line - 1].strip() == "if y.sum() > 0:"
    assert (profile.compilations, named(profile)["compiled region"].calls) == (2, 2)
    assert profile.autograd_nodes >= 2


def test_mlx_primitives_are_timed_one_by_one_and_mlx_is_left_as_it_was(tmp_path):
    x, before = mx.ones((128, 128)), (mx.eval, mx.contiguous, mx.array.__matmul__)
    doubled = mx.compile(lambda a: a * 2 + 1)

    def call():
        turned = mx.contiguous(x.T)
        turned.sum().item()
        return doubled(mx.softmax(turned @ x))

    profile = profiled(Call(call), "mlx_cpu", "mlx", tmp_path / "trace.json")
    entries = named(profile)
    assert (entries["Matmul"].calls, entries["waiting for a result"].calls) == (1, 2)
    assert line_of(entries["Contiguous"]) == "turned = mx.contiguous(x.T)"
    assert {"mx.softmax", "evaluating the graph"} <= entries.keys()
    assert profile.primitives["Contiguous"] == 1
    assert "Matmul" in slices(tmp_path / "trace.json")
    assert before == (mx.eval, mx.contiguous, mx.array.__matmul__)


def waiting():
    time.sleep(0.01)


@pytest.mark.parametrize("traced", [False, True])
def test_python_time_goes_to_the_projects_function_or_the_library_that_it_called(tmp_path, traced):
    nested = [[number] for number in range(3000)]

    def call():
        for _ in range(2):
            waiting()
        return copy.deepcopy(nested)

    entries = named(profiled(Call(call), "cpu", "python", tmp_path / "trace.json", traced))
    assert (entries["waiting"].calls, line_of(entries["waiting"])) == (2, "time.sleep(0.01)")
    assert line_of(entries["copy.deepcopy"]) == "return copy.deepcopy(nested)"
    assert {"waiting", "copy.deepcopy"} <= slices(tmp_path / "trace.json")


def product(a):
    return a @ a


def test_tracing_puts_a_long_operator_on_its_own_line_and_a_collection_apart():
    a = np.ones((300, 300))
    entries = named(
        profiled(Call(lambda: (product(a), gc.collect(0))), "cpu", "python", traced=True)
    )
    assert line_of(entries["product"]) == "return a @ a"
    assert min(entries["garbage collection"].seconds) > 0


def test_all_that_the_compiler_does_is_one_entry():
    def call():
        torch.compiler.reset()
        return torch.compile(lambda x: x.sin() + 1, backend="eager")(torch.ones(3))

    profile = profiled(Call(call))
    assert (profile.entries[0].name, profile.compilations > 1) == ("torch.compile", True)
    assert not [name for name in named(profile) if "dynamo_timed" in name]


def event(name, start, duration, *, device="CPU", correlation=0, linked=0, annotation=False):
    """As torch's profiler gives them on a GPU."""
    values = {
        "name": name,
        "start_ns": start,
        "duration_ns": duration,
        "device_type": SimpleNamespace(name=device),
        "correlation_id": correlation,
        "linked_correlation_id": linked,
        "is_user_annotation": annotation,
        "start_thread_id": 1,
        "shapes": [[8]],
        "dtypes": ["c10::Half"],
    }
    return SimpleNamespace(**{key: (lambda value=value: value) for key, value in values.items()})


def test_a_kernel_belongs_to_the_operator_that_launched_it():
    events = [
        event("aten::contiguous", 0, 100, correlation=1),
        event("aten::copy_", 10, 60, correlation=2),
        event("cudaLaunchKernel", 20, 30, correlation=900, linked=2),
        event("void elementwise_kernel<4>()", 500, 4000, device="CUDA", correlation=900, linked=2),
        event("Optimizer.step", 500, 4000, device="CUDA", annotation=True),
    ]
    outer, inner, kernel = recording_of(events, lambda nanoseconds: nanoseconds / 1e9).operations
    assert (outer.seconds, inner.seconds) == pytest.approx((40e-9, 60e-9))
    assert (kernel.kind, kernel.name, kernel.via) == ("kernel", "aten::copy_", "aten::contiguous")
    assert (kernel.kernel, kernel.seconds, kernel.start) == ("elementwise_kernel<4>()", 4e-6, 1e-8)
