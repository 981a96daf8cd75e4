"""Verdicts on peak memory and the first call: paired, stored, and in a history."""

import random

import pytest

from ci_bench.judge.paired import judge_pairs
from ci_bench.judge.rule import Policy
from ci_bench.judge.stored import compare_runs
from ci_bench.model.measures import FootprintThresholds
from ci_bench.model.run import Measurement, ProcessSamples
from tests.history.series import history_of, noisy, run_on_day
from tests.report.rendered import comment
from tests.report.results import case, run

MIB = 2**20


def measured(peaks=(), first_calls=(0.01,) * 5, seconds=0.001, source="CUDA allocator"):
    processes = [
        ProcessSamples(
            calls=1,
            seconds=[seconds],
            pair=number,
            first_call_seconds=first_call,
            peak_bytes=int(peaks[number] * MIB) if number < len(peaks) else None,
        )
        for number, first_call in enumerate(first_calls)
    ]
    return Measurement(case=case("a"), backend="cpu", processes=processes, memory_source=source)


def paired(base, head, **policy):
    [row], _ = judge_pairs(run(base), run(head), Policy(**policy))
    return row


def verdicts(row):
    return {one.footprint: one.verdict for one in row.metrics}


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ([100], [100], "same"),
        ([100] * 5, [111] * 5, "slower"),
        ([100] * 5, [109] * 5, "same"),
        ([100] * 5, [50] * 5, "faster"),
        ([0.1] * 5, [0.9] * 5, "same"),
        ([0] * 5, [50] * 5, "slower"),
        ([100] * 5, [150] * 4 + [100], "unclear"),
        ([100] * 2, [150] * 2, "unclear"),
    ],
)
def test_memory_changes_by_a_share_and_an_amount_in_five_pairs(old, new, verdict):
    row = paired(measured(old), measured(new))
    assert (verdicts(row)["memory"], row.regressed) == (verdict, verdict == "slower")
    assert (row.verdict, row.metrics[0].name) == ("same", "peak memory (CUDA allocator)")


@pytest.mark.parametrize(
    ("new", "ending", "reason"),
    [
        ([150] * 4, {"budget_needed": 9.0}, "the budget ended after 4 pairs; 5 pairs must"),
        ([150] * 4, {"cut_by_signal": True}, "the run was interrupted after 4 pairs; 5 pairs must"),
        ([150] * 7 + [100] * 3, {}, "8 pairs must show the change, and 7 of 10 did"),
    ],
)
def test_unconfirmed_memory_tells_why(new, ending, reason):
    base, head = (measured(peaks, [0.01] * len(new)) for peaks in ([100] * len(new), new))
    assert paired(base, head.model_copy(update=ending)).metrics[0].reason.startswith(reason)


@pytest.mark.parametrize(("total", "verdict"), [(200, "same"), (290, "slower")])
def test_memory_that_moves_from_a_global_into_the_case_is_no_growth(total, verdict):
    def with_total(side, size):
        processes = [one.model_copy(update={"worker_bytes": size * MIB}) for one in side.processes]
        return side.model_copy(update={"processes": processes})

    row = paired(with_total(measured([10] * 5), 200), with_total(measured([100] * 5), total))
    assert verdicts(row)["memory"] == verdict


def test_the_resident_set_must_change_by_more():
    base, head = (measured([size] * 5, source="process RSS") for size in (2, 9))
    assert verdicts(paired(base, head))["memory"] == "same"


@pytest.mark.parametrize(
    ("first_call", "seconds", "verdict"),
    [(1.3, 0.1, "slower"), (1.2, 0.1, "same"), (0.5, 0.1, "faster"), (1.9, 1.0, "same")],
)
def test_a_first_call_is_judged_beyond_what_every_call_gained(first_call, seconds, verdict):
    base = measured(first_calls=[1.0] * 5, seconds=0.1)
    head = measured(first_calls=[first_call] * 5, seconds=seconds)
    assert verdicts(paired(base, head)) == {"first-call": verdict}


def cached(seconds, steady=1e-7, *, may_work_once=True, imports=0.0, backend="cpu"):
    side = measured(first_calls=[seconds] * 5, seconds=steady)
    facts = {"may_work_once": may_work_once, "first_call_import_seconds": imports}
    processes = [one.model_copy(update=facts) for one in side.processes]
    return side.model_copy(update={"processes": processes, "backend": backend})


def framework(seconds, **facts):
    return cached(seconds, 1e-5, may_work_once=False, **facts)


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        (cached(0.002), cached(0.02), "slower"),
        (cached(0.002), cached(0.004), "slower"),
        (cached(0.002), cached(0.0024), "same"),
        (cached(0.02), cached(0.002), "faster"),
        (cached(0.002), cached(0.02, imports=0.018), "same"),
        (cached(0.02, imports=0.018), cached(0.02), "same"),
        (cached(0.002, 0.002, may_work_once=False), cached(0.0021), "same"),
        (cached(0.002, 0.002, may_work_once=False), cached(0.006), "slower"),
        (cached(0.00003, 0.00001, may_work_once=False), cached(0.005), "same"),
        (framework(0.002), framework(0.02), "slower"),
        (framework(0.002), framework(0.008), "same"),
        (framework(0.02), framework(0.04), "same"),
        (framework(0.002, backend="cuda"), framework(0.04, backend="cuda"), "same"),
    ],
)
def test_a_first_call_that_holds_the_work_is_judged_closely(base, head, verdict):
    assert verdicts(paired(base, head)) == {"first-call": verdict}


@pytest.mark.parametrize(("head", "verdict"), [(cached(0.02), "slower"), (cached(0.003), "same")])
def test_a_cached_call_is_judged_against_a_run_that_knew_of_no_cache(head, verdict):
    base = measured(first_calls=[0.002] * 5, seconds=1e-7)
    [row] = compare_runs(run(base), run(head), Policy()).rows
    assert verdicts(row) == {"first-call": verdict}


def importing(seconds, names="abc"):
    side = measured()
    processes = [one.model_copy(update={"import_seconds": seconds}) for one in side.processes]
    return run(*(side.model_copy(update={"processes": processes, "case": case(n)}) for n in names))


def imports_in(rows):
    return [(row.case.benchmark, one.verdict) for row in rows for one in row.metrics[1:]]


@pytest.mark.parametrize(("seconds", "verdict"), [(0.3, "slower"), (0.14, "same")])
def test_an_import_is_told_once_for_a_file_and_after_the_first_call(seconds, verdict):
    rows, _ = judge_pairs(importing(0.1), importing(seconds), Policy())
    assert imports_in(rows) == [("a", verdict)]
    assert [one.name for one in rows[0].metrics] == ["first call", "import"]
    rows = compare_runs(importing(0.1), importing(seconds, names="bc"), Policy()).rows
    assert imports_in(rows) == [("b", verdict)]


def test_a_baseline_without_imports_still_judges_the_rest():
    rows = compare_runs(importing(None), importing(0.1), Policy()).rows
    assert imports_in(rows) == [("a", "new")]
    assert {row.metrics[0].verdict for row in rows} == {"same"}


def test_each_has_a_threshold_of_its_own():
    base, head = measured([100] * 5, [1.0] * 5), measured([130] * 5, [1.3] * 5)
    row = paired(base, head, footprint=FootprintThresholds(memory=0.5, first_call=0.2))
    assert verdicts(row) == {"memory": "same", "first-call": "slower"}


def test_wild_noise_raises_hardly_an_alarm():
    chance = random.Random(0)

    def noise():
        return measured(*([100 * chance.lognormvariate(0, 0.15) for _ in range(5)] for _ in "ab"))

    sides = [(noise(), noise()) for _ in range(500)]
    assert sum(paired(*pair).regressed for pair in sides) <= 2
    stored = (compare_runs(run(base), run(head), Policy()).rows[0] for base, head in sides)
    assert sum(row.regressed for row in stored) <= 2


def test_stored_runs_judge_both_and_overlook_the_worker_that_compiled_first():
    base = measured([100] * 3, [20, 3, 3, 3, 3])
    [row] = compare_runs(run(base), run(measured([120] * 3, [40, 6, 6, 6, 6])), Policy()).rows
    assert verdicts(row) == {"memory": "slower", "first-call": "slower"}
    [row] = compare_runs(run(base), run(measured([100] * 3, [25, 4, 4, 4, 4])), Policy()).rows
    assert verdicts(row) == {"memory": "same", "first-call": "same"}


def test_a_history_tells_steps_of_footprint_but_not_those_that_follow_the_time(tmp_path):
    seconds, compiling = noisy((0.2, 10), (0.4, 30)), noisy((0.1, 30), (1, 10), seed=1)
    peaks = noisy((100, 15), (105, 5), (150, 20), noise=0.001)
    runs = [
        run_on_day(day, measured([peak], [steady + extra], steady))
        for day, (steady, extra, peak) in enumerate(zip(seconds, compiling, peaks, strict=True))
    ]
    changes = [one for group in history_of(tmp_path, runs).groups for one in group.changes]
    found = {(one.timeline.metric and one.timeline.metric.footprint, one.index) for one in changes}
    assert found == {(None, 10), ("memory", 20), ("first-call", 30)}


BENCHMARKS = """
import time
import mylib

@benchmark(framework="python")
def hoarding(device):
    kept = b"x" * mylib.SIZE
    return lambda: sum(range(2000)) + kept[0]

@shared
def load():
    return b"x" * mylib.SIZE

@benchmark(framework="python")
def sharing(device):
    model = load()
    return lambda: sum(range(2000)) + model[0]

@benchmark(framework="python")
def compiling(device):
    todo = [mylib.SECONDS]
    def call():
        if todo:
            time.sleep(todo.pop())
        return sum(range(2000))
    return call
"""


def test_a_check_fails_on_more_memory_and_on_a_longer_first_call(project):
    project.benchmarks(BENCHMARKS)
    project.write("mylib.py", "SIZE, SECONDS = 20 << 20, 0")
    project.branch()
    project.write("mylib.py", "SIZE, SECONDS = 60 << 20, 0.3")
    outcome = project.check()
    worse = {
        (row["benchmark"], one["name"].partition(" (")[0]): one["value"]
        for row in outcome.rows
        for one in row["metrics"]
        if one["verdict"] == "slower"
    }
    memory = {("hoarding", "peak memory"), ("sharing", "peak memory")}
    assert worse.keys() == {*memory, ("compiling", "first call")}
    assert worse["hoarding", "peak memory"] == pytest.approx(60 * MIB, rel=0.1)
    assert (outcome.status, "3 regressions" in outcome.stdout) == (1, True)
    assert "raise `memory-threshold` and `first-call-threshold`" in comment(outcome.result)
