"""What a test may do with the `benchmark` fixture, in one suite that is run once."""

import pytest

from tests.scratch_project import ScratchProject

SETTINGS = """
[pytest]
addopts = -x --strict-markers -n 2 --benchmark-skip --benchmark-autosave --benchmark-json=out.json
    --benchmark-min-rounds 5 --junitxml=report.xml --ff -p no:faulthandler --benchmark-compare
filterwarnings = error
markers = quick
required_plugins = pytest-benchmark
log_file = pytest.log
"""
CONFTEST = """
import os
import pytest

def note(event):
    with open(os.environ["EVENTS"], "a") as file:
        print(os.getpid(), event, file=file)

@pytest.fixture(scope="session")
def model():
    note("built")
    yield [1, 2, 3]
    note("freed")

@pytest.fixture
def timed(benchmark):
    return lambda n: benchmark(sum, range(n))

def pytest_sessionstart():
    note("started")

def pytest_sessionfinish(session):
    note("finished")
    session.config._benchmarksession

def pytest_unconfigure():
    note("unconfigured")

def pytest_benchmark_update_json(config, benchmarks, output_json):
    pass
"""
HOOK_EVENTS = ("started", "finished", "unconfigured")
PASSING = """
import functools, gc, random, warnings, weakref
import pytest
from conftest import note

class Thing:
    pass

THINGS = []

@pytest.fixture(scope="module", autouse=True)
def data():
    note("loaded")

@pytest.mark.quick
@pytest.mark.benchmark(group="sums", min_rounds=2)
def test_direct(benchmark, model, tmp_path):
    note(f"random-{random.random()}")
    (tmp_path / "file").touch()
    benchmark.extra_info["size"] = 3
    assert benchmark(sum, model, start=10) == 16
    assert (benchmark.name, benchmark.group) == ("test_direct", "sums")
    assert (benchmark.stats.options["min_rounds"], benchmark.stats.options["warmup"]) == (2, False)
    assert 0 < benchmark.stats.stats.min <= benchmark.stats["mean"] <= benchmark.stats.get("max")

def test_decorator(benchmark, model):
    warn_once = functools.cache(warnings.warn)
    with pytest.warns(UserWarning):
        @benchmark
        def result():
            warn_once("deprecated")
            return sorted(model, reverse=True)
    assert result == [3, 2, 1]

@pytest.mark.parametrize("shape, thing", [((2, 3), Thing()), ((4, 5), Thing())])
def test_grid(benchmark, shape, thing):
    benchmark(sum, range(shape[0] * 100))

def test_pedantic(benchmark):
    events = []
    def setup():
        events.append("setup")
        return ([7],), {}
    assert benchmark.pedantic(list.pop, setup=setup, teardown=events.append, rounds=3) == 7
    assert events[:2] == ["setup", []] and events == events[:2] * (len(events) // 2)

def test_counting(benchmark):
    calls = []
    benchmark.pedantic(calls.append, args=(1,), rounds=2, iterations=3, warmup_rounds=1)
    assert len(calls) == 10

class TestGroup:
    @pytest.mark.parametrize("again", [1, 2])
    def test_method(self, benchmark, again):
        gc.collect()
        assert not any(thing() for thing in THINGS)
        self.thing = Thing()
        THINGS.append(weakref.ref(self.thing))
        benchmark(lambda thing: [thing] * 500, self.thing)

@pytest.mark.skipif(True, reason="no accelerator")
def test_skipif(benchmark): ...

def test_skips_in_the_call(benchmark):
    benchmark(pytest.importorskip, "absent_package")

@pytest.mark.xfail(reason="a known bug")
def test_xfail(benchmark):
    assert benchmark(abs, -1) == -1

def test_never_calls(benchmark): ...

def test_raises(benchmark):
    with pytest.raises(ValueError):
        benchmark(int, "text")

def test_ordinary():
    note("ordinary")
"""
FAILING = """
import warnings
import pytest

def test_wrong(benchmark):
    assert benchmark(abs, -3) == 4

def test_twice(benchmark):
    benchmark(abs, 1)
    benchmark(abs, 1)

def test_stateful(benchmark):
    benchmark.pedantic([1].pop)
"""


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = ScratchProject(tmp_path_factory.mktemp("fixture"))
    project.env["EVENTS"] = str(project.outside / "events")
    project.write("pytest.ini", SETTINGS)
    project.write("tests/conftest.py", CONFTEST)
    project.write("tests/test_passing.py", PASSING)
    project.write("tests/failing_test.py", FAILING)
    project.write("tests/test_wrapped.py", "def test_wrapped(timed):\n    assert timed(4) == 6\n")
    project.write("tests/test_broken.py", "import absent\ndef test_it(benchmark): ...\n")
    project.write("tests/test_unrelated.py", "import absent\ndef test_it(): ...\n")
    project.write(
        "tests/test_optional.py",
        "import pytest\npytest.importorskip('absent')\ndef test_it(benchmark): ...\n",
    )
    project.write("tests/deep/conftest.py", "raise OSError('no data')\n")
    project.write("tests/deep/test_deep.py", "def test_it(benchmark): ...\n")
    project.commit()
    return project, project.run("tests")


def events(project):
    return [line.split() for line in (project.outside / "events").read_text().splitlines()]


def test_each_way_to_call_it_is_measured(ran):
    _, outcome = ran
    measured = {row["id"]: row for row in outcome.rows if row["verdict"] == "measured"}
    assert sorted(name.partition("::")[2] for name in measured) == [
        *("TestGroup::test_method[1]", "TestGroup::test_method[2]", "test_counting"),
        *("test_decorator", "test_direct", "test_grid[shape0-thing0]", "test_grid[shape1-thing1]"),
        *("test_pedantic", "test_wrapped"),
    ]
    assert {row["backend"] for row in outcome.rows} == {"cpu"}
    row = measured["tests/test_passing.py::test_grid[shape1-thing1]"]
    assert (row["benchmark"], row["params"]["shape"]) == ("test_grid", [4, 5])


def test_marks_and_the_group_are_tags(ran):
    cases = {one.case.benchmark: one.case for one in ran[1].result.measurements}
    assert cases["test_direct"].tags == ["quick", "sums"]


@pytest.mark.parametrize(
    ("benchmark_name", "reason"),
    [
        ("test_skipif", "no accelerator"),
        ("test_skips_in_the_call", "absent_package"),
        ("test_xfail", "expected to fail: a known bug"),
        ("test_never_calls", "does not call the benchmark fixture"),
        ("test_raises", "its target is meant to raise ValueError"),
        ("test_optional", "could not import 'absent'"),
    ],
)
def test_a_skip_keeps_its_reason(ran, benchmark_name, reason):
    row = ran[1].row(benchmark_name)
    assert row["verdict"] == "skipped" and reason in row["reason"]


def test_each_error_costs_only_its_row(ran):
    _, outcome = ran
    errors = {row["benchmark"]: row["error"] for row in outcome.rows if row["error"]}
    assert {name: (one["kind"], one["message"][:44]) for name, one in errors.items()} == {
        "test_wrong": ("wrong-result", "assert 3 == 4"),
        "test_twice": ("exception", "FixtureAlreadyUsed: a test can call the benc"),
        "test_stateful": ("exception", "it fails once called more often than pedanti"),
        "test_broken": ("exception", "ModuleNotFoundError: No module named 'absent"),
        "test_deep": ("exception", "OSError: no data"),
    }
    assert outcome.status == 1
    assert not any(
        "pluggy" in one.error.details for one in outcome.result.measurements if one.error
    )


def test_a_test_that_counts_its_calls_is_named(ran):
    assert "pass only as written: test_stateful, test_counting." in ran[1].caveats


def test_a_session_fixture_is_built_and_torn_down_once_in_each_worker(ran):
    built, freed = ([pid for pid, one in events(ran[0]) if one == at] for at in ("built", "freed"))
    assert len(built) > 1 and sorted(set(built)) == sorted(built) == sorted(freed)


def test_a_conftest_gets_to_stop_what_it_has_started(ran):
    started, finished, unconfigured = (
        sorted(pid for pid, one in events(ran[0]) if one == at) for at in HOOK_EVENTS
    )
    assert len(started) > 1 and started == finished == unconfigured


def test_a_module_fixture_is_built_once_in_each_worker(ran):
    loaded = [pid for pid, one in events(ran[0]) if one == "loaded"]
    assert len(set(loaded)) == len(loaded) > 1


def test_every_worker_is_seeded_alike_and_runs_no_other_test(ran):
    others = {one for _, one in events(ran[0])} - {"built", "freed", "loaded", *HOOK_EVENTS}
    assert len(others) == 1 and others.pop().startswith("random-")


def test_nothing_is_left_in_the_checkout_or_the_temporary_folder(ran):
    project, _ = ran
    assert project.git("status", "--porcelain", "--ignored") == ""
    assert list(project.temporary.iterdir()) == []
