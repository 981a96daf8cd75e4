"""Whether one id means the same values on both sides."""

import functools
import random
from dataclasses import make_dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from ci_bench.measure.pairing import ids_with_other_values
from ci_bench.worker.kinds.pytest.cases import param_digest

OLD = make_dataclass("Config", ["size"])
NEW = make_dataclass("Config", ["size", ("verbose", bool, False)])


class Opaque:
    def __init__(self, size):
        self.size = size


def closure(size):
    return lambda: size


def listed(values, root, name):
    found = {}
    for index, value in enumerate(values):
        callspec = SimpleNamespace(params={"cfg": value}, id=name.format(index))
        if one := param_digest(SimpleNamespace(callspec=callspec), Path(root)):
            found[f"t.py::test_it[{callspec.id}]"] = one
    return found


def shifted(base, head, name="cfg{}"):
    found = ids_with_other_values(listed(head, "/head", name), listed(base, "/base", name))
    return sorted(int(one[-2]) for one in found)


@pytest.mark.parametrize(
    "make",
    [lambda n: (n, n), OLD, Opaque, np.random.rand, closure, lambda n: functools.partial(abs, n)],
    ids=["tuple", "dataclass", "object", "array", "closure", "partial"],
)
def test_an_entry_that_moves_is_noticed_and_one_that_stays_is_not(make):
    def between(base, head):
        return shifted(map(make, base), map(make, head))

    assert between([1, 2], [1, 2]) == between([1, 2], [1, 2, 3]) == []
    assert between([1, 2, 3], [2, 1, 3]) == [0, 1]
    assert between([1, 2], [1, 5, 2]) == between([1, 2, 3], [1, 3]) == [1]


@pytest.mark.parametrize(
    ("base", "head"),
    [
        (OLD(1), NEW(1)),
        (Path("/base/data/a.txt"), Path("/head/data/a.txt")),
        (("/base/data/a.txt",), ("/head/data/a.txt",)),
        (Opaque(random.random()), Opaque(random.random())),
    ],
    ids=["a new field", "a path", "a path as text", "random contents"],
)
def test_a_value_that_only_looks_different_is_still_judged(base, head):
    assert shifted([base], [head]) == []


def test_plain_data_that_is_edited_counts_unless_the_id_names_it():
    assert shifted([(1, 1)], [(9, 9)]) == shifted([(1, 1)], [(9, 9)], "cpu-cfg{}") == [0]
    assert shifted([(1, 1)], [(9, 9)], "default{}") == []
