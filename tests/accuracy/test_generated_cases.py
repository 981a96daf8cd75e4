"""The truth against which tools are scored, checked by counting ops instead of timing them."""

import random
from collections.abc import Callable
from dataclasses import replace

import pytest

from benchmarks.accuracy.cases import REPEATS, STALL, STALL_PERIOD, UNCHANGED, Case, draw_cases
from benchmarks.accuracy.library import library_source
from benchmarks.accuracy.ops import POOLS, Op
from benchmarks.accuracy.scenarios import MIXED, SCENARIOS

COUNTING_OP = Op("count", "a.append(None)", ("[]",), 1, 1)
NOMINAL = {UNCHANGED: 1, "+3%": 1.03, "+5%": 1.05, "+10%": 1.10, STALL: 1.20}


def load(case: Case, *, head: bool, framework: str = "torch") -> tuple[Callable, tuple]:
    library: dict = {}
    scenario = replace(SCENARIOS["slowdowns"], framework=framework)
    exec(library_source(scenario, [case], head=head), library)
    return library[case.name], library[f"{case.name}_inputs"]()


def ops_in_each_call(case: Case, *, head: bool) -> list[int]:
    function, _ = load(case, head=head)
    logs: list[list[None]] = [[] for _ in range(2 * STALL_PERIOD)]
    for log in logs:
        function(log)
    return [len(log) for log in logs]


@pytest.mark.parametrize(
    ("change", "repeats"), [(change, count) for change in REPEATS for count in REPEATS[change]]
)
def test_head_does_the_stated_share_of_extra_work(change, repeats):
    case = Case("case", COUNTING_OP, 1, repeats, change)
    base, head = ops_in_each_call(case, head=False), ops_in_each_call(case, head=True)

    assert sum(head) / sum(base) == pytest.approx(case.true_ratio)
    assert case.true_ratio == pytest.approx(NOMINAL[change], abs=0.0005)
    longer_calls = sum(after > before for before, after in zip(base, head, strict=True))
    assert longer_calls == {UNCHANGED: 0, STALL: 2}.get(change, len(base))


def test_an_unchanged_pull_request_still_edits_the_library():
    scenario, cases = SCENARIOS["unchanged"], [Case("case", COUNTING_OP, 1, 10, UNCHANGED)]
    assert library_source(scenario, cases, head=True) != library_source(scenario, cases, head=False)


@pytest.mark.parametrize(("framework", "pool"), POOLS)
def test_every_op_runs_at_both_ends_of_its_sizes(framework, pool):
    for op in POOLS[framework, pool]:
        for size in (op.smallest, op.largest):
            function, inputs = load(
                Case("case", op, size, 1, UNCHANGED), head=True, framework=framework
            )
            assert function(*inputs) is not None


@pytest.mark.parametrize("framework", ["torch", "mlx"])
def test_no_held_out_op_is_tuned_on(framework):
    tuning, held_out = (
        {op.call.partition("(")[0] for op in POOLS[framework, pool]}
        for pool in ("tuning", "held-out")
    )
    assert tuning.isdisjoint(held_out)


def test_a_seed_fixes_the_cases_and_another_changes_them():
    def draw(seed: int) -> list[Case]:
        return draw_cases(POOLS["torch", "tuning"], MIXED, 20, False, random.Random(seed))

    assert draw(1) == draw(1)
    assert sorted(case.size for case in draw(1)) != sorted(case.size for case in draw(2))
    assert sorted(case.change for case in draw(1)) == sorted(MIXED)
