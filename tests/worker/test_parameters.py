import enum
import math

import numpy
import pytest
import torch

from ci_bench import Call, benchmark, shared
from ci_bench.worker.parameters import case_id, expand


def titles(grid):
    return [case_id("f.py", "b", labels).removeprefix("f.py::") for labels, _ in expand(grid)]


class Layout(enum.Enum):
    ROWS = 1


@pytest.mark.parametrize(
    ("value", "spelling"),
    [
        (128, "128"),
        ("128", '"128"'),
        ("relu", "relu"),
        ("64x64", "64x64"),
        ("true", '"true"'),
        (True, "true"),
        ((2, 3), "[2,3]"),
        ("a\nb,c=d", '"a\\nb,c=d"'),
        (torch.float16, "torch.float16"),
        (torch.nn.functional.relu, "relu"),
        (Layout.ROWS, "ROWS"),
        (numpy.int64(3), "3"),
        (math.inf, "inf"),
        (frozenset("ba"), '["a","b"]'),
    ],
)
def test_spelling_in_an_id(value, spelling):
    assert titles({"x": [value]}) == [f"b[x={spelling}]"]


def test_a_dict_names_values():
    value = object()
    assert expand({"x": {"small": value}}) == [({"x": "small"}, {"x": value})]


def test_the_order_of_a_grid_does_not_change_ids():
    assert titles({"a": [1], "b": [2]}) == titles({"b": [2], "a": [1]}) == ["b[a=1,b=2]"]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([object()], "no stable name"),
        ([lambda: 0], "no stable name"),
        ([[object()]], "no stable name"),
        ("relu", "list of values"),
        (128, "list of values"),
        ([], "no values"),
        (range(10**12), "at most 10000"),
        (["x" * 2000], "over 1000 characters"),
    ],
)
def test_refusals(values, words):
    with pytest.raises((TypeError, ValueError), match=words):
        titles({"x": values})


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: benchmark(print), "framework="),
        (lambda: benchmark(framework="jax"), "framework="),
        (lambda: benchmark(framework="torch", threshold=5), "0.05 for 5%"),
        (lambda: Call(print, args=torch.ones(3)), "tuple"),
        (lambda: Call(torch.ones(3)), "function to time"),
    ],
)
def test_mistakes_in_a_declaration(mistake, words):
    with pytest.raises((TypeError, ValueError), match=words):
        mistake()


def test_a_shared_set_up_takes_arrays_as_arguments():
    doubled = shared(lambda x: x * 2)
    first, second = torch.ones(3), torch.zeros(3)
    assert doubled(first) is doubled(first)
    assert doubled(second).sum() == 0
