"""Whatever two profiles hold, an explanation agrees with the measured times and with itself."""

import random
import re

import pytest

from ci_bench.explain.calibration import calibrate
from ci_bench.explain.explanation import explain
from ci_bench.explain.profile import GraphBreak, differences, net_gain
from tests.explain.profiles import EDITED, UNTOUCHED, entry, profile

NAMES = {
    "operator": ["aten::mm", "aten::copy_", "aten::gelu", "aten::_local_scalar_dense", "aten::add"],
    "python": ["forward", "torch.compile", "garbage collection"],
    "kernel": ["aten::mm", "aten::copy_"],
}
CHOICES = {
    "calls": [1, 1.02, 2, 100.2, 100.4, 4000],
    "dtypes": [["float32"], ["float64"], ["float32", "float64"], []],
    "inputs": ["small", "large"],
    "at": [(UNTOUCHED,), (EDITED,)],
}
BREAKS = [GraphBreak(reason="print", stack=[place]) for place in (UNTOUCHED, EDITED)]


def made_up(chance):
    """Return two profiles that are much alike, and the ratio and base's seconds as timed."""
    on_gpu, call = chance.random() < 0.3, 10 ** chance.uniform(-2, 2)
    sides = [], []
    for kind, name in ((key, one) for key in NAMES for one in NAMES[key]):
        if chance.random() < 0.4 or (kind == "kernel" and not on_gpu):
            continue
        fields = {key: chance.choice(values) for key, values in CHOICES.items()}
        time = call * chance.uniform(0.01, 0.5)
        for side in sides:
            if chance.random() < 0.9:
                rounds = [time * chance.uniform(0.9, 1.1) for _ in range(7)]
                side.append(entry(name, rounds, kind=kind, **fields))
            if chance.random() < 0.4:
                time *= chance.lognormvariate(0.7, 0.8)
                for key in chance.sample(list(CHOICES), chance.choice([1, 2])):
                    fields[key] = chance.choice(CHOICES[key])
    ratio = 1 + chance.lognormvariate(-0.7, 1.2)
    base, head = (
        profile(
            *entries,
            milliseconds=time * chance.lognormvariate(0, 0.2),
            compilations=chance.choice([7, 7, 9]),
            autograd_nodes=chance.choice([0] * 9 + [5]),
            graph_breaks=[chance.choice(BREAKS) for _ in range(chance.choice([0, 0, 0, 1, 2]))],
        )
        for entries, time in zip(sides, (call, call * ratio), strict=True)
    )
    return base, head, ratio, call / 1000, on_gpu


@pytest.fixture(scope="module")
def explained():
    chance, found = random.Random(6), []
    for _ in range(1500):
        base, head, ratio, seconds, on_gpu = made_up(chance)
        found.append(
            (base, head, ratio, seconds, explain(base, head, ratio, seconds, on_gpu=on_gpu))
        )
    return found


def test_the_profiles_reach_every_diagnosis(explained):
    assert len({one.diagnosis for *_, one in explained} - {None}) == 8
    assert 300 < sum(bool(one.causes) for *_, one in explained) < 1200


def test_causes_fit_into_the_call(explained):
    for _, _, ratio, seconds, found in explained:
        assert sum(one.base_seconds for one in found.causes) <= seconds * 1.000001
        assert sum(one.head_seconds for one in found.causes) <= seconds * ratio * 1.000001
        assert sum(one.share for one in found.causes) <= 1.000001


def test_causes_add_no_more_than_was_added_and_saved_elsewhere(explained):
    for base, head, ratio, seconds, found in explained:
        fitted = calibrate(base, head, ratio)
        saved = -net_gain(one for one in differences(fitted.base, fitted.head) if one.added < 0)
        added = [(one.head_seconds - one.base_seconds) / seconds for one in found.causes]
        assert sum(added) <= (ratio - 1 + saved / fitted.base_seconds) * 1.000001
        for one, its_own in zip(found.causes, added, strict=True):
            assert one.share * (ratio - 1) <= its_own * 1.000001


def test_what_is_said_to_differ_does(explained):
    for base, head, _, _, found in explained:
        assert not re.search(r"(?<![\w.,])([\w.,]+) → \1(?![\w.,])", found.summary)
        assert not re.search(r"\b(1\.0x|0% of)", found.summary)
        assert all(one.head_seconds > one.base_seconds for one in found.causes)
        if found.diagnosis == "recompile":
            assert head.compilations > base.compilations
        if found.diagnosis == "graph break":
            assert any(one not in base.graph_breaks for one in head.graph_breaks)


def test_a_profiler_that_is_slower_on_one_side_finds_no_cause():
    chance = random.Random(7)
    for _ in range(200):
        times = {name: chance.uniform(0.003, 0.006) for name in NAMES["operator"]}
        call, ratio = sum(times.values()), chance.uniform(1.05, 2)
        base, head = (
            profile(
                *(entry(name, time + chance.uniform(*overhead)) for name, time in times.items()),
                milliseconds=call * factor,
            )
            for factor, overhead in ((1, (0.004, 0.008)), (ratio, (0.008, 0.03)))
        )
        assert explain(base, head, ratio, on_gpu=False).causes == []
