"""Both frameworks do the same work, and the check of a result can tell when one does not."""

import csv
import re
from collections import Counter
from pathlib import Path

import mlx.core as mx
import numpy
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from ci_bench.api import Skipped
from ci_bench.suites import parity
from ci_bench.worker.backends import open_backend
from ci_bench.worker.timer import Timer
from tests.suites.cases import cases, prepare, result_of

PUBLISHED = Path(__file__).parents[3] / "shared/samples/mlx-benchmark/rtx4090-detailed.csv"
IN_TORCH, IN_MLX = cases("ops"), cases("ops", "mlx")


@pytest.fixture(autouse=True)
def without_a_compiler(request):
    """mlx.nn would start g++ for each activation and dtype."""
    if "compiled" not in request.node.name:
        mx.disable_compile()
    yield
    mx.enable_compile()


def test_each_size_has_91_cases_of_its_own_in_both_frameworks():
    full = cases("ops", size="full")
    operations = Counter(case.benchmark.name for case in full.values())
    assert (len(operations), len(full)) == (23, 91)
    assert Counter(case.benchmark.name for case in IN_TORCH.values()) == operations
    assert (IN_MLX.keys(), cases("ops", "mlx", "full").keys()) == (IN_TORCH.keys(), full.keys())
    assert not full.keys() & IN_TORCH.keys()


@pytest.mark.skipif(not PUBLISHED.exists(), reason="the published tables are not here")
def test_the_full_cases_are_those_of_the_published_tables():
    def described(case):
        labels = case.labels
        shapes = [
            labels[name] for name in ("shape", "other", "weight", "indices") if name in labels
        ]
        axis = labels.get("axis", -1 if case.benchmark.name == "Softmax" else None)
        return case.benchmark.name, tuple(map(str, shapes)), axis

    published = set()
    for row in csv.DictReader(PUBLISHED.read_text().splitlines()):
        name, axis = row["Operation"].split()[0], re.search(r"axi=(\S+)", row["Operation"])
        # The inputs after these follow from them.
        shapes = re.findall(r"dim=(\S+)", row["Operation"])[: 1 if name in ("BCE", "PReLU") else 2]
        published.add((name, tuple(shapes), axis and int(axis[1])))
    assert len(published) == 85, "the tables predate LayerNorm and attention"
    assert published <= set(map(described, cases("ops", size="full").values()))


@pytest.mark.parametrize("title", IN_TORCH)
def test_both_frameworks_get_the_same_inputs_and_give_the_same_output(title):
    in_torch, in_mlx = prepare(IN_TORCH[title]), prepare(IN_MLX[title])
    with FlopCounterMode(display=False) as counter:
        output = result_of(in_torch)
    lazy_output = result_of(in_mlx)
    # After the calls, which must leave their inputs as they were.
    for tensor, array, fresh in zip(
        in_torch.args, in_mlx.args, prepare(IN_TORCH[title]).args, strict=True
    ):
        numpy.testing.assert_array_equal(tensor, array)
        assert torch.equal(tensor, fresh)
    assert output.shape == lazy_output.shape
    scale = output.abs().max().item() if output.is_floating_point() else 0
    numpy.testing.assert_allclose(lazy_output, output, rtol=0, atol=1e-4 * scale)
    in_torch.check(output)
    in_mlx.check(lazy_output)

    moved = sum(one.nbytes for one in in_torch.args) + 4 * output.numel()
    assert in_torch.bytes_moved == in_mlx.bytes_moved == moved
    if "Attention" not in title:  # torch counts nothing for its kernel on the CPU.
        assert (in_torch.flops or 0) == counter.get_total_flops()


@pytest.mark.parametrize("title", IN_TORCH)
def test_a_check_of_a_few_slices_still_sees_the_last_number(title, monkeypatch):
    monkeypatch.setattr(parity, "CHECKED_NUMBERS", 100)
    call = prepare(IN_TORCH[title])
    output = result_of(call).contiguous()
    call.check(output)
    output.view(-1)[-1] += 0.01 * output.abs().max() if output.is_floating_point() else 1
    with pytest.raises(AssertionError, match=r"^1 of the .* differ from torch on the CPU"):
        call.check(output)


@pytest.mark.parametrize(
    "spoil",
    [lambda x: x * torch.nan, lambda x: x[1:], lambda x: x[..., 1:], torch.sum, torch.Tensor.half],
)
def test_a_result_of_nans_or_of_another_shape_or_dtype_is_wrong(spoil):
    call = prepare(IN_TORCH["ReLU[dtype=float32,shape=24x8x64]"])
    with pytest.raises(AssertionError):
        call.check(spoil(result_of(call)))


@pytest.mark.parametrize("framework", ["torch", "mlx"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_other_dtypes_pass_and_a_result_of_zeros_does_not(framework, dtype):
    one_of_each = {
        one.benchmark.name: one for one in cases("ops", framework, dtype=[dtype]).values()
    }
    for case in one_of_each.values():
        call = prepare(case)
        output = result_of(call)
        call.check(output)
        with pytest.raises((AssertionError, Skipped)):
            call.check(output * 0)


def test_the_drift_of_a_long_running_sum_is_neither_right_nor_wrong():
    exact = torch.tensor(0.847004, dtype=torch.float64)
    allowed = parity.tolerance("float32", 12_800_000, product=False, tf32=False)
    with pytest.raises(Skipped, match="by rounding alone"):
        parity.assert_matches(torch.tensor(0.860254), exact, "float32", allowed)
    with pytest.raises(AssertionError):
        parity.assert_matches(torch.tensor(0.5), exact, "float32", allowed)


def test_the_rounding_of_tf32_passes_only_where_it_is_in_use(monkeypatch):
    call = prepare(IN_TORCH["MatMul[dtype=float32,other=32x12,shape=64x16x32]"])
    x, y = ((one.view(torch.int32) & ~0x1FFF).view(torch.float32) for one in call.args)
    with pytest.raises(AssertionError):
        call.check(x @ y)
    monkeypatch.setattr("ci_bench.suites.torch_arrays.uses_tf32", lambda device, product: True)
    call.check(x @ y)


@pytest.mark.parametrize(
    ("backend", "title"),
    [
        ("cpu_compile", "MatMul[dtype=float32,other=32x12,shape=64x16x32]"),
        ("mlx_cpu_compile", "MatMul[dtype=float32,other=32x12,shape=64x16x32]"),
        ("mlx_cpu_compile", "Scatter[dtype=float32,indices=8,shape=64x12]"),
    ],
)
def test_a_compiled_case_computes_from_its_inputs_in_every_call(backend, title):
    case = (IN_MLX if "mlx" in backend else IN_TORCH)[title]
    call = prepare(case)
    timer = Timer(open_backend(backend, case.benchmark.framework, 0), call, compiled=True)
    graphs = torch._dynamo.utils.counters["stats"]["unique_graphs"]
    timer.first_call()
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] - graphs == ("mlx" not in backend)
    call.check(timer.result())
    call.args[0][:] = call.args[0] + 1
    numpy.testing.assert_allclose(timer.result(), result_of(call), atol=1e-4)
    with pytest.raises(AssertionError):
        call.check(timer.result())
