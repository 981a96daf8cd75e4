"""Checking a change with the tests that a project has."""

import venv

from tests.in_process import run_in_process
from tests.scratch_project import HEALTHY

LIBRARY = "import time\ndef wait(): time.sleep({seconds})\ndef answer(): return {answer}\n"
CONFTEST = """
import os
import pytest

def pytest_addoption(parser):
    parser.addoption("--expected", type=int)

@pytest.fixture
def size():
    return {size}
"""
TESTS = """
import pytest, mylib

@pytest.mark.parametrize("shape", {shapes})
def test_wait(benchmark, shape):
    benchmark(mylib.wait)

def test_answer(benchmark, pytestconfig):
    assert benchmark(mylib.answer) == pytestconfig.getoption("expected")

def test_sized(benchmark, size):
    assert size == {size}
    benchmark(mylib.time.sleep, 0.001)
"""


def test_base_runs_heads_tests_on_its_own_library(project):
    project.write("src/mylib.py", LIBRARY.format(seconds=0.001, answer=42))
    project.write("conftest.py", CONFTEST.format(size=1))
    project.write("tests/test_lib.py", TESTS.format(shapes=[(1, 2)], size=1))
    project.write("tests/test_gone.py", "def test_gone(benchmark):\n    benchmark(abs, 1)\n")
    project.write("tests/bench_native.py", f"from ci_bench import benchmark\n{HEALTHY}")
    project.branch()
    project.write("src/mylib.py", LIBRARY.format(seconds=0.02, answer=41))
    project.write("conftest.py", CONFTEST.format(size=2))
    project.write("tests/test_lib.py", TESTS.format(shapes=[(1, 2)], size=2))
    project.write("pytest.ini", "[pytest]\naddopts = -k 'not gone' -p no:logging\n")

    outcome = project.check("tests", "--pytest-args", "--expected 42")

    verdicts = {row["benchmark"]: row["verdict"] for row in outcome.rows}
    assert {verdicts.pop("test_sized"), verdicts.pop("healthy")} <= {"same", "unclear"}
    assert verdicts == {"test_wait": "slower", "test_answer": "error", "test_gone": "removed"}
    error = outcome.row("test_answer")["error"]
    assert error == {"kind": "wrong-result", "message": "assert 41 == 42", "known": False}
    assert "edits the benchmark code of test_sized; both sides ran the new" in outcome.caveats
    assert "This change removes test_gone." in outcome.caveats
    assert outcome.status == 1


ONCE_AND_HELPED = """
import mylib
from test_plain import TIMES
from tests.sizes import SECONDS

def test_drain(benchmark):
    benchmark.pedantic(mylib.drain, args=([1],), rounds=1)

def test_helped(benchmark):
    benchmark(mylib.time.sleep, SECONDS * TIMES)
"""


def test_a_target_that_works_once_is_judged_and_an_edited_helper_is_not(project):
    library = "import time\ndef drain(jobs):\n    while jobs: time.sleep(jobs.pop() * {})\n"
    project.write("mylib.py", library.format(0.005))
    project.write("tests/sizes.py", "SECONDS = 0.001")
    project.write("test_plain.py", "TIMES = 1\ndef test_plain(): ...")
    project.write("conftest.py", "import mylib")
    project.write("benchmarks/test_b.py", ONCE_AND_HELPED)
    project.branch()
    project.write("mylib.py", library.format(0.04))
    project.write("tests/sizes.py", "SECONDS = 0.003")
    project.write("test_plain.py", "TIMES = 3\ndef test_plain(): ...")
    outcome = project.check("--explain", "0")
    drain = outcome.row("test_drain")
    assert (drain["verdict"], drain["seconds"] >= 0.04) == ("slower", True)
    assert outcome.row("test_helped")["verdict"] in ("same", "unclear")
    assert "only first calls can be judged" in outcome.caveats
    assert "Both sides ran the new test_plain.py, tests/sizes.py" in outcome.caveats
    assert "edits the benchmark code of test_helped; both" in outcome.caveats
    assert "edits mylib.py, beside the benchmarks or a conftest, and" in outcome.caveats


LISTED_AND_LOCKED = """
import fcntl, os, pathlib, pytest, mylib

@pytest.mark.parametrize("shape", mylib.SHAPES)
def test_shape(benchmark, shape):
    benchmark(lambda: [mylib.time.sleep(shape[0] / 1000)] * shape[0])

@pytest.mark.parametrize("path", [pathlib.Path(__file__)])
def test_locked(benchmark, path):
    with open(os.environ["LOCK"], "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        benchmark(mylib.time.sleep, mylib.SECONDS)
"""


def test_an_id_with_other_values_is_not_judged_and_a_fixed_lock_is_taken_in_turn(project):
    library = "import time\nSHAPES, SECONDS = [({},)], {}\n"
    project.env["LOCK"] = str(project.outside / "lock")
    project.write("src/mylib.py", library.format(1, 0.001))
    project.write("tests/test_lib.py", LISTED_AND_LOCKED)
    project.branch()
    project.write("src/mylib.py", library.format(9, 0.02))
    outcome = project.check("tests", "--explain", "0")
    shape = outcome.row("test_shape")
    assert shape["verdict"] == "unclear" and "its id stands for other values" in shape["reason"]
    locked = outcome.row("test_locked")
    assert (locked["verdict"], locked["params"]) == ("slower", {"path": "tests/test_lib.py"})
    assert "a fixed path, port or lock: test_locked[path0] (BlockingIOError" in outcome.caveats
    assert "Fails in some workers" not in outcome.caveats


def test_a_source_hash_follows_fixtures_and_values_but_not_the_rest_of_the_grid(project):
    def hashes(shapes, size):
        project.write("conftest.py", CONFTEST.format(size=size))
        project.write("tests/test_lib.py", TESTS.format(shapes=shapes, size=1))
        measurements = project.run("tests", "--budget", "0.000001").result.measurements
        return {one.case.title: one.case.source_hash for one in measurements}

    project.write("mylib.py", LIBRARY.format(seconds=0, answer=None))
    before, after = hashes([(1, 2), (3, 4)], size=1), hashes([(1, 2), (5, 6), (3, 4)], size=2)
    changed = {title for title in before if before[title] != after[title]}
    assert changed == {"test_wait[shape1]", "test_sized"}


def test_what_pytest_refuses_or_leaves_out_is_said_in_one_line(project):
    project.write("tests/test_it.py", "def test_it(benchmark):\n    benchmark(abs, 1)\n")
    refused = run_in_process(project, "run", "tests", "--pytest-args", "--no-such-flag")
    refused.assert_refused(2, "unrecognized arguments: --no-such-flag")
    for arguments in ("-k other", "--ignore tests/test_it.py"):
        left_out = run_in_process(project, "run", "tests", "--pytest-args", arguments)
        left_out.assert_refused(2, "leave out tests/test_it.py")


def test_a_project_without_pytest_is_told_so(project):
    venv.create(project.outside / "bare")
    project.write("tests/test_it.py", "def test_it(benchmark): ...\n")
    python = project.outside / "bare/bin/python"
    refused = run_in_process(project, "run", "tests", "--python", python)
    refused.assert_refused(2, "pytest cannot start for tests/test_it.py", "install it")
