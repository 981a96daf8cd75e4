"""The three ways to batch give each image the same output."""

import itertools

import pytest
import torch

from ci_bench.worker.failures import KnownGap
from tests.suites.cases import cases, prepare, result_of

CASES = cases("layers")
NESTED_TODAY = {"ReLU", "InPlaceReLU", "Dropout"}


def test_each_size_has_8_layers_by_3_ways():
    full = cases("layers", size="full")
    for suite in (CASES, full):
        layers = {case.benchmark.name for case in suite.values()}
        ways = sorted((case.benchmark.name, case.labels["batching"]) for case in suite.values())
        assert len(layers) == 8
        assert ways == sorted(itertools.product(layers, ["loop", "padded", "nested"]))
    assert not full.keys() & CASES.keys()


@pytest.mark.parametrize("title", CASES)
def test_a_layer_is_right_or_unsupported_and_its_check_can_fail(title):
    case = CASES[title]
    if case.labels["batching"] == "nested" and case.benchmark.name not in NESTED_TODAY:
        with pytest.raises(KnownGap, match="nested lacks this layer"):
            prepare(case)
        return
    call = prepare(case)
    result = result_of(call)
    assert (case.labels["batching"] == "nested") == getattr(result, "is_nested", False)
    call.check(result)
    last = result[-1] if isinstance(result, list) else result.unbind()[-1]
    last *= 1.01
    with pytest.raises(AssertionError):
        call.check(result)


def test_a_dropout_that_drops_everything_is_wrong():
    call = prepare(
        next(one for title, one in CASES.items() if "Dropout" in title and "pad" in title)
    )
    with pytest.raises(AssertionError, match="100% of the numbers were dropped"):
        call.check(torch.zeros_like(result_of(call)))


def test_the_sizes_are_drawn_from_the_seed_with_the_spread():
    def heights(**sweep):
        case = next(iter(cases("layers", N=["200"], C=["1"], batching=["loop"], **sweep).values()))
        return torch.tensor([float(image.shape[-2]) for [image] in prepare(case).args[0]])

    assert torch.equal(heights(), heights())
    assert not torch.equal(heights(), heights(seed=["1"]))
    assert (heights().mean().item(), heights().std().item()) == pytest.approx((48, 8), abs=1.5)
    assert set(heights(spread=["0"]).tolist()) == {48}


def test_losing_a_layer_that_torch_has_is_no_known_gap(monkeypatch):
    def lost(x):
        raise RuntimeError("Could not run aten::relu")

    monkeypatch.setattr(torch.nn.functional, "relu", lost)
    [case] = (
        one
        for one in CASES.values()
        if (one.benchmark.name, one.labels["batching"]) == ("ReLU", "nested")
    )
    with pytest.raises(NotImplementedError) as raised:
        prepare(case)
    assert not isinstance(raised.value, KnownGap)
