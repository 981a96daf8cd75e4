"""Suites that mark whole tests, or reach into pytest-benchmark and pytest-codspeed."""

import subprocess
import sys

import pytest

from tests.scratch_project import ScratchProject

SETTINGS = """
[pytest]
addopts = --strict-markers --codspeed-mode walltime --codspeed-max-time=2 -p pytest_codspeed.plugin
filterwarnings =
    error
    ignore::pytest_benchmark.logger.PytestBenchmarkWarning
required_plugins = pytest-codspeed
"""
CONFTEST = """
import pytest

try:
    import pytest_benchmark
except ImportError:
    @pytest.fixture
    def benchmark():
        pytest.skip("no plugin")

from pytest_benchmark.fixture import BenchmarkFixture
from pytest_benchmark.table import TableResults
from pytest_codspeed.plugin import get_plugin

display = TableResults.display
raw = BenchmarkFixture._raw

def noting_raw(self, *args, **kwargs):
    self.extra_info["patched"] = True
    return raw(self, *args, **kwargs)

BenchmarkFixture._raw = noting_raw

def pytest_report_header(config):
    return str(config._benchmarksession.disabled)

def pytest_sessionfinish(session):
    if hasattr(session.config, "_benchmarksession"):
        open("report.txt", "w").close()

@pytest.fixture(scope="session", autouse=True)
def only_when_benchmarking(pytestconfig):
    assert pytestconfig.getoption("--codspeed") and get_plugin(pytestconfig).is_codspeed_enabled
    assert pytestconfig.getoption("benchmark_min_rounds") == 5
    assert all(map(pytestconfig.pluginmanager.hasplugin, ["codspeed", "pytest-benchmark"]))

@pytest.fixture
def home_made(request):
    session = request.config._benchmarksession
    made = BenchmarkFixture(request.node, add_stats=session.benchmarks.append, **session.options)
    yield made
    made._cleanup()
    assert session.benchmarks[-1].as_dict(include_data=False)["stats"]["mean"] > 0
"""
IMPORTING = """
import pytest, pytest_benchmark
from pytest_codspeed import BenchmarkFixture

def test_codspeed(codspeed_benchmark: BenchmarkFixture):
    assert isinstance(codspeed_benchmark, pytest_benchmark.fixture.BenchmarkFixture)
    assert codspeed_benchmark(target=lambda: sum(range(100))) == 4950
    assert codspeed_benchmark.extra_info == {"patched": True}

def test_setup_takes_the_arguments(benchmark):
    benchmark._min_rounds += 1
    benchmark.pedantic(list.pop, args=([],), setup=lambda items: items.append(1))

def test_home_made(home_made):
    assert home_made(lambda target: sum(range(target)), target=100) == 4950

def test_both(benchmark, codspeed_benchmark):
    benchmark(abs, 1)
    codspeed_benchmark(abs, 1)

def test_own_times(benchmark):
    benchmark._make_stats(1).update(0.5)
"""
MARKED = """
import logging, random, time, unittest
import pytest

pytestmark = pytest.mark.benchmark
DRAWN, SEEN = set(), []

@pytest.fixture
def queue():
    DRAWN.add(random.random())
    time.sleep(0.001)
    return [1]

@pytest.mark.codspeed_benchmark(group="sleeps")
@pytest.mark.parametrize("seconds", [0.002])
def test_plain(seconds):
    time.sleep(seconds)

class TestFresh:
    def test_fixtures(self, queue, tmp_path, caplog):
        assert not vars(self) and len(DRAWN) == 1
        self.item = queue.pop()
        (tmp_path / "new").mkdir()
        logging.warning("once")
        assert len(caplog.records) == 1

class Awaited(unittest.IsolatedAsyncioTestCase):
    def setUp(self):
        self.queue = [1]

    async def test_unittest(self):
        self.assertEqual(self.queue.pop(), 1)

    def test_unittest_fails(self):
        self.assertEqual(self.queue.pop(), 2)

    def test_unittest_skips(self):
        self.skipTest("no data")

def test_wrong():
    assert abs(-3) == 4

def test_once():
    SEEN.append(1)
    assert SEEN == [1]

class TestOwn:
    @pytest.fixture
    def benchmark(self):
        return lambda function: function()

    def test_own_fixture(self, benchmark):
        benchmark(int)
"""


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = ScratchProject(tmp_path_factory.mktemp("plugins"))
    project.write("pytest.ini", SETTINGS)
    project.write("tests/conftest.py", CONFTEST)
    project.write("tests/test_importing.py", IMPORTING)
    project.write("tests/test_marked.py", MARKED)
    project.commit()
    return project, project.run("tests")


def test_every_test_is_measured_or_named_with_its_reason(ran):
    told = {
        row["benchmark"]: row["error"]["message"] if row["error"] else row["reason"]
        for row in ran[1].rows
        if row["verdict"] != "measured"
    }
    assert told == {
        "test_both": "FixtureAlreadyUsed: a test can call the benchmark fixture only once",
        "test_own_times": "it takes its own times, through pytest-benchmark's private methods",
        "test_unittest_fails": "1 != 2",
        "test_unittest_skips": "no data",
        "test_wrong": "assert 3 == 4",
        "test_once": "this marked test passes once, but fails when it is repeated "
        "(AssertionError: assert [1, 1] == [1])",
        "test_own_fixture": "it is marked, but the project's own benchmark fixture does its timing",
    }
    assert {row["benchmark"] for row in ran[1].rows} - set(told) == {
        *("test_codspeed", "test_setup_takes_the_arguments", "test_home_made"),
        *("test_plain", "test_fixtures", "test_unittest"),
    }


def test_the_time_of_a_marked_test_is_that_of_its_body(ran):
    assert ran[1].row("test_plain")["seconds"] >= 0.002
    assert ran[1].row("test_wrong")["error"]["kind"] == "wrong-result"
    cases = {one.case.benchmark: one.case for one in ran[1].result.measurements}
    assert cases["test_plain"].tags == ["sleeps"]


def test_no_report_is_written_from_a_session_of_one_worker(ran):
    assert ran[0].git("status", "--porcelain", "--ignored") == ""


def after_install(project, code):
    install = "from ci_bench.worker.kinds.pytest import fixture, stand_in_modules as s; s.install()"
    command = [sys.executable, "-c", f"{install}\n{code}"]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=False)


def test_an_installed_plugin_keeps_all_but_its_fixture_and_an_absent_one_is_named(project):
    project.write("pytest_benchmark/__init__.py", "")
    project.write("pytest_benchmark/fixture.py", "class BenchmarkFixture: ...\nKEPT = 1\n")
    ended = after_install(
        project,
        "from pytest_benchmark.fixture import BenchmarkFixture, KEPT\n"
        "assert BenchmarkFixture is fixture.BenchmarkFixture\n"
        "from pytest_codspeed.utils import get_environment_metadata\n"
        "get_environment_metadata()",
    )
    assert ended.stderr.splitlines()[-1] == (
        "ImportError: ci-bench has no stand-in for get_environment_metadata: "
        "install pytest-codspeed"
    )
