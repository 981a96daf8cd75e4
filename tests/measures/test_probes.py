"""A registered probe is a measure like any other, from the worker to the history."""

import pytest

from ci_bench import Call, Metric
from ci_bench.history.changes import find_changes
from ci_bench.history.order import Order
from ci_bench.history.points import PackedRuns, plain_timelines
from ci_bench.judge.paired import judge_pairs
from ci_bench.judge.rule import FALSE_ALARM_RATE, Policy
from ci_bench.judge.stored import compare_runs
from ci_bench.model.comparison import Comparison
from ci_bench.model.files import parse, serialise
from ci_bench.model.measures import FIRST_CALL, IMPORT, WALL_TIME, peak_memory
from ci_bench.model.run import Case, Measurement, MetricSpec, ProcessSamples, Run
from ci_bench.model.summary import summarise
from ci_bench.worker.backends import Backend
from ci_bench.worker.devices.cpu import Cpu
from ci_bench.worker.frameworks.registry import PYTHON
from ci_bench.worker.measures import PROBES
from ci_bench.worker.measures.probe import FootprintProbe, SampleProbe
from ci_bench.worker.timer import Timer

CASE = Case(id="bench_a.py::f", file="bench_a.py", benchmark="f")


class World:
    """What the probes count, and the clock."""

    now = steps = 0
    handles = 100


@pytest.fixture
def world(monkeypatch):
    world = World()

    def count_steps(timer, calls):
        world.now += 1000
        before = world.steps
        return lambda: world.steps - before

    probes = [
        SampleProbe(name="steps", unit="", start=count_steps),
        FootprintProbe(
            name="handles", unit="", read=lambda timer: world.handles, threshold=0.2, floor=10
        ),
        SampleProbe(name="elsewhere", unit="", start=count_steps, applies=lambda timer: False),
    ]
    monkeypatch.setattr("ci_bench.worker.timer.perf_counter", lambda: world.now)
    registered, PROBES[:] = list(PROBES), probes
    yield world
    PROBES[:] = registered


def timer_of(world, steps, **options):
    def work():
        world.now += 1
        world.steps += steps

    timer = Timer(Backend(PYTHON, Cpu(0)), Call(work, **options))
    timer.first_call()
    return timer


def run_of(world, steps=10, handles=100, **header):
    timer, world.handles = timer_of(world, steps), handles
    seconds, values = timer.sample(3)
    metrics = {name: [value] for name, value in (values | timer.readings()).items()}
    processes = [
        ProcessSamples(calls=3, seconds=[seconds], metrics=metrics, pair=pair) for pair in range(5)
    ]
    measured = Measurement(case=CASE, backend="cpu", metrics=timer.declared(), processes=processes)
    run = Run(runner="box", measurements=[measured], **header)
    return parse(serialise(run), "run", Run)


def verdicts(row):
    return {one.measure.name: one.verdict for one in row.verdicts}


def test_probes_count_only_the_calls_and_take_no_time(world):
    def reset():
        world.steps += 500

    for timer in (timer_of(world, 7), timer_of(world, 7, reset=reset)):
        assert [one["name"] for one in timer.declared()] == ["steps", "handles"]
        assert timer.sample(4) == (1, {"steps": 7})
        assert timer.readings() == {"handles": 100}


def test_a_metric_of_the_same_name_replaces_a_probe(world):
    own = Metric("steps", lambda result, seconds: 3, unit="s", higher_is_better=True)
    timer = timer_of(world, 7, metrics=[own])
    assert [(one["name"], one["unit"]) for one in timer.declared()] == [
        ("steps", "s"),
        ("handles", ""),
    ]
    assert timer.sample(2) == (1, {"steps": 3})


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [(100, 115, "same"), (10, 19, "same"), (100, 130, "slower"), (100, 70, "faster")],
)
def test_each_probe_is_judged_by_its_own_rule(world, before, after, expected):
    base, head = run_of(world, 10, before), run_of(world, 11, after)
    policy = Policy(assumed_noise=0.001)
    for [row] in (judge_pairs(base, head, policy)[0], compare_runs(base, head, policy).rows):
        assert verdicts(row) == {"wall time": "same", "steps": "slower", "handles": expected}


def test_a_footprint_spends_none_of_the_false_alarm_rate(world):
    assert Policy().alpha(run_of(world).measurements, None) == FALSE_ALARM_RATE / 2


def test_a_history_holds_a_footprint_to_its_threshold(world):
    commits = [f"{day:040x}" for day in range(30)]
    runs = [
        run_of(world, 10 + day // 15, [100, 115, 160][day // 10], commit=commit)
        for day, commit in enumerate(commits)
    ]
    packed = PackedRuns(map(summarise, runs), lambda series, runner: True)
    order = Order(commits, {commit: at for at, commit in enumerate(commits)})
    found = find_changes(plain_timelines(packed, order), Policy())
    assert {one.measure.name: [change.index for change in changes] for one, changes in found} == {
        "wall time": [],
        "handles": [20],
        "steps": [15],
    }


@pytest.mark.parametrize(
    "measure", [FIRST_CALL, IMPORT, peak_memory("process RSS"), peak_memory("CUDA allocator")]
)
def test_a_file_gives_back_a_measure_with_its_rule(measure):
    assert MetricSpec.of(measure).measure == measure


def test_a_metric_is_not_wall_time_whatever_its_name():
    assert MetricSpec(name=WALL_TIME.name, unit="s", higher_is_better=False).measure != WALL_TIME


def test_a_saved_row_knows_that_it_was_interrupted_without_a_field_for_it():
    run = Run(runner="box", measurements=[Measurement(case=CASE, backend="cpu", interrupted=True)])
    saved = serialise(compare_runs(run, run, Policy()))
    [row] = parse(saved, "comparison", Comparison).rows
    assert row.interrupted
    assert "interrupted" not in row.model_dump()
