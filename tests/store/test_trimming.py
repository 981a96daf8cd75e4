"""Huge texts stay out of the store, and cases are still known by their names."""

import pytest

from ci_bench.errors import UsageError
from ci_bench.judge.rule import Policy
from ci_bench.judge.stored import judge_stored
from ci_bench.model.files import serialise
from ci_bench.model.record import Caveat
from ci_bench.model.run import MetricSpec
from ci_bench.model.summary import summarise
from ci_bench.store.baseline import find_baseline
from ci_bench.store.store import SUMMARIES, RunKey, open_store
from ci_bench.store.trimming import trimmed
from tests.store.runs import TARGET, ancestors_of, failed, measured, run_at

HUGE = "x" * 200_000
MANY = {str(number): "x" for number in range(20_000)}


def with_case(**fields):
    one = measured()
    return one.model_copy(update={"case": one.case.model_copy(update=fields)})


@pytest.fixture
def store(tmp_path):
    with open_store("store", tmp_path) as store:
        yield store


@pytest.mark.parametrize(
    "run",
    [
        run_at(0, with_case(params={"text": HUGE, "list": [1] * 100_000, HUGE: 1})),
        run_at(0, with_case(params=MANY)),
        run_at(0, with_case(tags=[HUGE, *MANY], benchmark=HUGE)),
        run_at(0, measured(), failed("other", message=HUGE), measured("third", [], skipped=HUGE)),
        run_at(0, runner=HUGE, torch=HUGE, caveats=[Caveat(kind="device", message=HUGE)]),
        run_at(0).model_copy(update={"fingerprints": {TARGET: MANY}}),
    ],
)
def test_a_huge_value_is_not_stored_and_the_run_is_still_a_baseline(store, tmp_path, run):
    store.add([run])
    assert sum(file.stat().st_size for file in tmp_path.rglob("*.json")) < 12_000
    assert measured().key in find_baseline(store, ancestors_of(0), run).history
    assert trimmed(trimmed(run)) == trimmed(run)


def test_an_ordinary_run_is_left_as_it_is():
    run = run_at(
        0, with_case(params={"shape": [1] * 300, "name": "x" * 1000}, tags=["a"]), failed()
    )
    assert trimmed(run) is run


def test_values_that_differ_only_at_the_end_stay_apart():
    run = trimmed(run_at(0, measured(f"{HUGE}a"), measured(f"{HUGE}b")))
    assert len({one.key for one in run.measurements}) == 2


def test_a_huge_name_that_was_stored_whole_is_still_a_baseline(store):
    old, head = run_at(0, measured(HUGE)), trimmed(run_at(1, measured(HUGE, 3.0)))
    store.files.create({RunKey.of(old).path(SUMMARIES): serialise(summarise(old))})
    baseline = find_baseline(store, ancestors_of(0), head)
    [row], _ = judge_stored(head, baseline, Policy(), lambda series: True)
    assert row.verdict == "slower"


def test_a_benchmarks_own_metric_with_a_huge_name_is_refused(store):
    metric = MetricSpec(name=HUGE, unit="", higher_is_better=True)
    with pytest.raises(UsageError, match=r"a metric of add .* 2,000 characters"):
        store.add([run_at(0, measured(metrics=[(metric, 1)]))])
