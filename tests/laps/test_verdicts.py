"""How laps are judged: through the real scheduler with simulated workers, and from stored runs."""

import pytest

from ci_bench.judge.clocks import with_clock
from ci_bench.judge.outcome import unjudged_in
from ci_bench.judge.rule import Policy
from ci_bench.judge.stored import compare_runs
from ci_bench.measure.laps import lap_specs
from ci_bench.model.comparison import MetricVerdict
from ci_bench.model.measures import DEVICE_TIME, lap_time
from ci_bench.model.run import Case, Measurement, MetricSpec, ProcessSamples, Run
from ci_bench.model.summary import Summary, summarise
from tests.measure.simulation import Side, check, normal

QUIET = normal(0.003)


def with_laps(factor=1, **phases):
    return Side(factor, QUIET, laps=[(name, seconds, QUIET) for name, seconds in phases.items()])


def verdicts(row):
    return {one.name: one.verdict for one in row.metrics if one.lap}


def checked(base, head):
    [row], _ = check(base, head, cases=1)
    return row


def test_a_slower_phase_fails_a_check_although_the_call_takes_as_long():
    row = checked(with_laps(1, prefill=0.001), with_laps(0.9, prefill=0.0012))
    assert (row.verdict, row.regressed) == ("same", True)
    assert verdicts(row) == {"prefill": "slower", "rest": "faster"}
    assert row.metrics[0].ratio == pytest.approx(1.2, rel=0.01)


def test_a_tiny_phase_neither_fails_a_check_nor_holds_it_up_until_it_matters():
    def tiny(seconds):
        return Side(1, QUIET, laps=[("glue", seconds, normal(0.3))])

    row = checked(tiny(4e-7), tiny(8e-7))
    assert (verdicts(row), row.pairs) == ({"glue": "same", "rest": "same"}, 5)
    assert verdicts(checked(tiny(4e-7), tiny(2e-5)))["glue"] == "slower"


@pytest.mark.parametrize("swap", [False, True], ids=["added", "removed"])
def test_a_lap_of_one_side_changes_no_other_phase(swap):
    sides = with_laps(prefill=0.003), with_laps(tokenise=0.001, prefill=0.002)
    row = checked(*(sides[::-1] if swap else sides))
    assert verdicts(row) == {
        "prefill": "same",
        "rest": "same",
        "tokenise": "removed" if swap else "new",
    }
    assert [one.name for one in unjudged_in(row)] == (["tokenise"] if swap else [])


def test_a_first_lap_hides_no_slowdown_of_the_call():
    row = checked(with_laps(1), with_laps(1, prefill=0.001))
    assert (row.verdict, verdicts(row)) == ("slower", {"prefill": "new"})


def test_laps_follow_wall_time_under_the_clock_setting():
    row = checked(with_laps(prefill=0.001), with_laps(prefill=0.002))
    on_device = MetricVerdict(**dict(MetricSpec.of(DEVICE_TIME)), verdict="same", ratio=1)
    row = row.model_copy(update={"metrics": [*row.metrics, on_device]})
    assert [with_clock(row, one).regressed for one in ("wall", "device")] == [True, False]


def recorded(**phases):
    metrics = {name: [seconds] for name, seconds in phases.items()}
    samples = ProcessSamples(calls=1, seconds=[sum(phases.values())], metrics=metrics)
    case = Case(id="bench_a.py::a", file="bench_a.py", benchmark="a")
    one = Measurement(case=case, backend="cpu", metrics=lap_specs(phases), processes=[samples] * 5)
    return Run(runner="box", measurements=[one])


def test_stored_laps_are_judged_and_a_tiny_one_is_not_blamed():
    base, head = recorded(a=0.01, b=0.5, rest=1e-6), recorded(a=0.04, b=0.5, rest=9e-6)
    [row] = compare_runs(base, head, Policy(threshold=0.5)).rows
    assert verdicts(row) == {"a": "slower", "b": "same", "rest": "same"}


def test_a_run_with_other_laps_is_no_baseline():
    base, head = recorded(a=0.9, b=0.1, rest=0.1), recorded(b=1.0, rest=0.1)
    [row] = compare_runs(base, head, Policy()).rows
    assert (row.regressed, row.reason) == (False, "no baseline: it was recorded with other laps")


def test_a_summary_keeps_a_lap_as_a_lap():
    saved = summarise(recorded(a=0.25, rest=1)).model_dump_json()
    assert Summary.model_validate_json(saved).series[0].median(lap_time("a")) == 0.25
    assert Summary.model_validate_json(saved).series[0].has(lap_time("a"))
