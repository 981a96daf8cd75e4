"""Seeded property tests, and ways to damage a JSON document."""

import copy
import json

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


_ODD_VALUES = st.sampled_from(
    [None, True, 0, -1, 10**400, 1e308, 5e-324, "", " ", "\0", "::", "1e999", [], {}, [[]], [None]]
) | st.one_of(st.floats(), st.text(max_size=4), st.dictionaries(st.text(max_size=2), st.integers()))


def _places(value):
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for key, member in members:
        yield value, key
        if isinstance(member, dict | list):
            yield from _places(member)


@st.composite
def damaged(draw, document):
    """Its bytes, with one value replaced or dropped, or with some bytes changed."""
    document = copy.deepcopy(document)
    harm = draw(st.sampled_from(["replace", "replace", "replace", "drop", "bytes"]))
    if harm == "bytes":
        content = json.dumps(document).encode()
        at = draw(st.integers(0, len(content)))
        return content[:at] + draw(st.binary(max_size=3)) + content[at + draw(st.integers(0, 9)) :]
    parent, key = draw(st.sampled_from(list(_places(document))))
    if harm == "drop":
        del parent[key]
    else:
        parent[key] = draw(_ODD_VALUES)
    return json.dumps(document).encode()
