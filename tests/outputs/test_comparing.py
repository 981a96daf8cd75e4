"""What two calls returned, written down as a worker does it and compared."""

import array
import collections
import dataclasses
import enum
import math
import tracemalloc

import mlx.core as mx
import numpy as np
import pandas as pd
import pytest
import torch

from ci_bench.measure.outputs import Output, Tolerance, compare_outputs
from ci_bench.worker import outputs
from ci_bench.worker.outputs import describe_output

Colour = enum.Enum("Colour", "RED")
Pair = collections.namedtuple("Pair", "loss logits")


@dataclasses.dataclass
class Result:
    loss: object
    logits: object


@pytest.fixture
def compare(tmp_path):
    def written(value, side):
        return Output(tmp_path / side, describe_output(value, tmp_path / side, tmp_path / side))

    def compare(old, new, **tolerance):
        return compare_outputs(written(old, "base"), written(new, "head"), Tolerance(**tolerance))

    return compare


def random(*shape, dtype=torch.float32):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0)).to(dtype)


def changed(tensor, index, value):
    tensor = tensor.clone()
    tensor[index] = value
    return tensor


def messages(check):
    return {one.kind: one.message for one in check.differences}


X = random(64, 512)
CENTRED = random(10**6) - random(10**6).mean()
LOGITS = random(50_000)
cycle = [1.0, "a"]
cycle.append(cycle)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (X.sum(1), X.flip(1).cumsum(1)[:, -1]),
        (X.sum(), sum(X.flatten().tolist())),
        ((X - X.mean()).sum(), (X.T.contiguous() - X.mean()).sum()),
        (X @ X.T, sum(part @ part.T for part in X.split(64, dim=1))),
        *(
            (low @ low.T, sum(part @ part.T for part in low.split(256, dim=1)))
            for low in (X.half(), X.bfloat16())
        ),
        (CENTRED.sum(), CENTRED.view(1000, 1000).sum(0).sum()),
        ([math.inf, 3, 0.3] * 6, [math.inf, 3, 0.1 + 0.2] * 6),
        (X, X.double()),
        (X.T, X.T.contiguous()),
        (X, X.numpy()),
        (X.T, mx.array(X.numpy()).T),
        (X[:2, :2], X[:2, :2].tolist()),
        ((1.5, X), [1.5, X]),
        ((torch.tensor(1.5), X), Result(1.5, X)),
        (Pair(1.5, X), {"loss": 1.5, "logits": X}),
        ({"a": X, "b": 1}, {"b": 1, "a": X, "added": 2}),
        (changed(X, 0, math.nan), changed(X, 0, math.nan) * (1 + 1e-6)),
        (changed(X, 0, -math.inf), changed(X, 0, -math.inf) * (1 + 1e-6)),
        (X.to_sparse(), X),
        (None, X),
        (object(), object()),
        ({object(): 1}, {object(): 2}),
        (cycle, cycle),
        ({"b", "a"}, {"a", "b"}),
        (10**5000, 10**5000),
        (torch.empty(0, 3), torch.empty(0, 3)),
        (torch.empty(3, device="meta"), torch.empty(3, device="meta")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_same_answer_in_another_form_is_no_difference(compare, old, new):
    assert compare(old, new).differences == []


@pytest.mark.parametrize(
    ("old", "new", "kind", "words"),
    [
        (X, X[:32], "shape", "result has shape (32, 512), not (64, 512)"),
        ([X, X], [X], "shape", "result has shape (1,), not (2,)"),
        ({"a": X, "b": X}, {"a": X}, "shape", "result['b'] is no longer returned"),
        (X, None, "shape", "result is now None"),
        (Result(1, X), None, "shape", "result is now None"),
        (Result(1, X), Result(1, None), "values", "result.logits is now None"),
        ([[1.0, 2.0], [3.0, 4.0]], np.zeros((2, 7)), "shape", "(2, 7), not (2,)"),
        ([[1.0, 2.0], [3.0, 4.0]], np.array([[1, 2], [3, 5.0]]), "values", "result[1, 1]: 4 → 5"),
        ({Colour.RED: 1.0}, {Colour.RED: math.inf}, "non-finite", "Colour.RED"),
        ([0.5, 7] * 9, [math.inf, 7] * 9, "non-finite", "9 of 18"),
        (pd.DataFrame({"a": [1.0, 2]}), pd.DataFrame({"a": [1.0]}), "shape", "result['a'] has"),
        (array.array("f", [1, 2]), array.array("f", [1, math.nan]), "non-finite", "result[1]"),
        (torch.tensor([1 + 1j]), torch.tensor([1.0]), "values", "float32, not complex64"),
        ({(1, 2)}, {(1, 3)}, "values", "result differs"),
        (LOGITS.softmax(0).half(), torch.zeros(50_000).half(), "values", "→ 0"),
        (LOGITS.softmax(0).bfloat16(), (-LOGITS).softmax(0).bfloat16(), "values", "largest"),
        (X * 3e-7, X * 0, "values", "32,768 of 32,768"),
        (torch.tensor(0.04).bfloat16(), torch.tensor(0.08).bfloat16(), "values", "0.04"),
        (X, changed(X, (3, 7), math.nan), "non-finite", "1 of 32,768 values, as result[3, 7]"),
        (Result(1, X), Result(1, X / 0), "non-finite", "result.logits has a new NaN or infinity"),
        (1.0, math.inf, "non-finite", "1 → inf"),
        (mx.ones(4), mx.ones(4) / 0, "non-finite", "4 of 4 values"),
        (X, X * 1.01, "values", "largest difference 0.0"),
        (X.half(), (X * 1.1).half(), "values", "largest difference 0.4"),
        (torch.zeros(5, 5), torch.eye(5) * torch.arange(5), "values", "4, at result[4, 4]: 0 → 4"),
        ({"a": [1, {"b": 2}]}, {"a": [1, {"b": 3}]}, "values", "result['a'][1]['b']: 2 → 3"),
        (np.array([2**60]), np.array([2**60 + 1]), "values", f"{2**60} → {2**60 + 1}"),
        (torch.tensor([1j]), torch.tensor([2j]), "values", "result[0]: 1 → 2"),
        (torch.tensor([True]), torch.tensor([False]), "values", "1 → 0"),
        ((2_000_000, 2.0), (2_000_000, 2.5), "values", "result[1]: 2 → 2.5"),
        ([0.5] * 20, [0.5] * 19 + [1], "values", "result[19]: 0.5 → 1"),
        (math.nan, 1.0, "values", "nan → 1"),
        (["a", "b"], ["a", "c"], "values", "result differs"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_another_answer_is_named(compare, old, new, kind, words):
    found = messages(compare(old, new))
    assert list(found) == [kind]
    assert words in found[kind]


@pytest.mark.parametrize(
    "finish",
    [lambda y: y, lambda y: y.pow(2).mean(), lambda y: y.softmax(-1), lambda y: y.sum().item()],
)
def test_a_float32_result_is_only_as_precise_as_the_dtype_that_it_was_computed_in(compare, finish):
    a, b = X.bfloat16(), random(512, 16).bfloat16() / 8
    whole, halves = a @ b, a[:, :256] @ b[:256] + a[:, 256:] @ b[256:]
    old, new = finish(whole.float()), finish(halves.float())
    assert not compare(old, new, working_dtypes=("bfloat16",)).differences
    assert compare(old, old * 1.5, working_dtypes=("bfloat16",)).differences


def test_objects_that_refer_to_each_other_end_at_the_limit(compare):
    nodes = [Result(1, None) for _ in range(12)]
    for node in nodes:
        vars(node).update({f"other{number}": one for number, one in enumerate(nodes)})
    assert not compare(nodes[0], nodes[0]).whole


def test_a_mask_does_not_widen_the_tolerance_of_the_rest(compare):
    masked = changed(X, (slice(None), 0), torch.finfo(torch.float32).min)
    assert list(messages(compare(masked, changed(masked, (1, 1), 9.0)))) == ["values"]


def test_the_tolerance_is_the_benchmarks_or_else_the_devices(compare):
    assert not compare(X, X * 1.01, own=0.02).differences
    assert compare(X, X * (1 + 1e-6), own=0).differences
    assert compare(X, X * 1.001).differences
    assert not compare(X, X * 1.001, tf32=True).differences


def test_a_path_of_the_checkout_is_no_difference(compare, tmp_path):
    assert not compare(f"{tmp_path}/base/a.py", f"{tmp_path}/head/a.py").differences


def test_one_element_of_a_large_output_is_found_in_bounded_memory(compare):
    old = np.ones((6000, 4000), np.float32).T
    new = old.copy(order="K")
    new[3999, 17] = 3
    tracemalloc.start()
    try:
        [difference] = compare(old, new).differences
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (difference.largest, "result[3999, 17]" in difference.message) == (2, True)
    assert peak < old.nbytes * 0.7


def test_past_the_limits_a_part_is_compared_and_that_is_told(compare, monkeypatch):
    monkeypatch.setattr(outputs, "MOST_BYTES", 1000)
    check = compare([X, X], [X, changed(X, 5, math.nan)])
    assert (check.whole, list(messages(check))) == (False, ["non-finite"])
    many = dict.fromkeys(range(outputs.MOST_PARTS + 5), 1)
    check = compare(many, dict(reversed(many.items())))
    assert (check.whole, check.differences) == (False, [])
    deep = []
    for _ in range(5000):
        deep = [deep]
    assert not compare(deep, deep).whole
