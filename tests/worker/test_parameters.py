import enum
import math
from pathlib import Path

import mlx.core as mx
import numpy
import pytest
import torch

from ci_bench import Call, benchmark, shared
from ci_bench.worker.parameters import (
    axes_of,
    case_id,
    expand,
    overridden,
    without_root,
)


def titles(grid):
    cases = expand(axes_of(grid))
    return [case_id("f.py", "b", labels).removeprefix("f.py::") for labels, _ in cases]


def swept(values, *texts):
    axis = axes_of({"x": values})["x"]
    return [value for _, value in overridden("x", axis, texts, named=isinstance(values, dict))]


class Layout(enum.Enum):
    ROWS = 1
    COLUMNS = 2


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
    assert expand(axes_of({"x": {"small": value}})) == [({"x": "small"}, {"x": value})]


@pytest.mark.parametrize(
    ("values", "text", "value"),
    [
        ([128], "-4", -4),
        ([128], "1e6", 1_000_000),
        ([0.5], "2", 2.0),
        ([1, 0.5], "0.25", 0.25),
        ([True], "False", False),
        ([1], "1", 1),
        (["relu"], "128", "128"),
        (["relu"], '"a,b"', "a,b"),
        (["auto", 1], "2", 2),
        (["auto", 1], "off", "off"),
        ([None, 1], "None", None),
        ([None], "3", 3),
        ([(2, 3)], "4x5", (4, 5)),
        ([(2, 3)], "(4,)", (4,)),
        ([[2, 3]], "[4, 5]", [4, 5]),
        ([Layout.ROWS], "COLUMNS", Layout.COLUMNS),
        ([torch.float32], "bfloat16", torch.bfloat16),
        ([torch.float32], "torch.half", torch.float16),
        ([mx.float32], "float16", mx.float16),
        ([numpy.int64(3)], "4", 4),
        ([torch.relu, torch.tanh], "tanh", torch.tanh),
        ({"small": 1, "large": 2}, "large", 2),
    ],
)
def test_a_swept_value_takes_its_type_from_the_grid(values, text, value):
    [read] = swept(values, text)
    assert (read, type(read)) == (value, type(value))


def test_a_value_that_is_written_in_two_ways_makes_one_case():
    assert swept([1], "1000", "1e3", "2") == [1000, 2]


@pytest.mark.parametrize(
    ("values", "text", "words"),
    [
        ([128, 256], "1.5", "values like 128, 256"),
        ([1], "true", "values like 1"),
        ([None, 1], "many", "values like null, 1"),
        ([(2, 3)], "[" * 100_000, r"values like \[2, 3\]"),
        ([torch.float32], "nn", "values like torch.float32"),
        ([Layout.ROWS], "rows", "one of ROWS, COLUMNS"),
        ([torch.relu], "tanh", "one of relu"),
        ({"small": 1}, "1", "one of small"),
    ],
    ids=range(8),
)
def test_a_swept_value_that_does_not_suit_the_grid_is_refused(values, text, words):
    with pytest.raises(ValueError, match=f"x cannot be .*: it takes {words}"):
        swept(values, text)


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
        (lambda: Call(print, check=True), "function of the result"),
        (lambda: Call(print, flops="2e9"), "flops must be a number"),
        (lambda: Call(print, bytes_moved=math.nan), "bytes_moved must be a number"),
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


def test_a_path_in_the_checkout_is_named_from_its_root():
    label = {"data": ["/app/data/a.txt", "Config(file='/app/b')"], "hub": "org/app/model"}
    expected = {"data": ["data/a.txt", "Config(file='b')"], "hub": "org/app/model"}
    assert without_root(label, Path("/app")) == expected
