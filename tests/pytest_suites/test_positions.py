"""Whether one id means the same values on both sides."""

import pytest

from ci_bench.measure.discovery.positions import ids_with_other_values
from ci_bench.results.run import Case


def cases(labels):
    return [
        Case(id=f"t.py::test_it[{part}]", file="t.py", benchmark="test_it", params={"cfg": label})
        for part, label in labels.items()
    ]


@pytest.mark.parametrize(
    ("base", "head", "shifted"),
    [
        ({"cfg0": [1], "cfg1": [2]}, {"cfg0": [1], "cfg1": [5], "cfg2": [2]}, ["cfg1"]),
        ({"cpu-cfg0": [1]}, {"cpu-cfg0": [2]}, ["cpu-cfg0"]),
        ({"cfg0": "cfg0"}, {"cfg0": "cfg0", "cfg1": "cfg1"}, ["cfg0"]),
        ({"<lambda>0": "<lambda>0"}, {"<lambda>0": "<lambda>0", "f": "f"}, ["<lambda>0"]),
        ({"cfg0": "cfg0"}, {"cfg0": "cfg0"}, []),
        ({"default": [1]}, {"default": [2]}, []),
    ],
    ids=["inserted", "edited", "unlabelled", "lambda", "unchanged", "named"],
)
def test_only_an_id_that_is_a_place_can_shift(base, head, shifted):
    found = ids_with_other_values(cases(head), cases(base))
    assert found == {f"t.py::test_it[{part}]" for part in shifted}
