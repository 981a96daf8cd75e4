"""asv suites in `run`, `check`, `bisect` and `history`."""

import json
from collections import Counter

import pytest

from ci_bench.config.project import Project
from ci_bench.config.settings import Settings
from ci_bench.history.command import load_history
from ci_bench.measure.plan import PROCESSES_ALONE
from tests.asv_suites.suite_files import write_suite
from tests.in_process import run_in_process
from tests.scratch_project import ScratchProject

EVERY_TYPE = """
import functools, os, pathlib
from asv_runner.benchmarks.mark import SkipNotImplemented, skip_for_params

LOG = pathlib.Path(os.environ["TMPDIR"]).parent / "log"
def log(word):
    with LOG.open("a") as file:
        print(word, file=file)

class Cached:
    unit = "tokens/s"
    def setup_cache(self):
        log("cache")
        pathlib.Path("made.txt").write_text("40")
        return [2]
    def setup(self, cache):
        self.made = int(pathlib.Path("made.txt").read_text())
    def track_sum(self, cache):
        return self.made + cache[0]

class Pure:
    def setUp(self):
        log(type(self).__name__)
        self.items = list(range(500))
    def time_sum(self):
        sum(self.items)

class Once(Pure):
    number = 1

class UsesUp:
    def setup(self):
        log("UsesUp")
        self.items = [1]
    def teardown(self):
        del self.items
    def time_pop(self):
        self.items.pop(), sum(range(500))

@functools.cache
def remembered():
    return sum(range(500))

class Forgets:
    def setup(self):
        log("Forgets")
        remembered.cache_clear()
    def time_it(self):
        remembered()

class Skips:
    params = ["setup", "call", "listed"]
    def setup(self, how):
        if how == "setup":
            raise NotImplementedError("no such library")
    @skip_for_params([("listed",)])
    def time_it(self, how):
        raise SkipNotImplemented

def time_unsupported():
    raise NotImplementedError("not here")

def timeraw_code():
    return "assert word == os.environ['WORD'] and os.environ['ASV']", "import os; word = 'a'"
timeraw_code.env = {"WORD": "a"}

def timeraw_broken():
    return "import no_such_module"

def mem_list():
    return [0] * 10_000

def peakmem_bytes():
    b"x" * (64 << 20)

def track_milliseconds():
    return 250
track_milliseconds.unit = "ms"

def track_share():
    return 50
track_share.unit = "%"

def track_nothing():
    pass
"""


@pytest.fixture(scope="module")
def every_type(tmp_path_factory):
    project = ScratchProject(tmp_path_factory.mktemp("asv"))
    write_suite(project, EVERY_TYPE, folder="asv_bench")
    project.commit()
    return project, project.run("--runner", "box")


def test_each_type_gives_its_own_number(every_type):
    project, outcome = every_type

    def measured(name):
        row = outcome.row(f"cases.{name}")
        return row["seconds"], [
            (m["unit"], m["higher_is_better"], m["value"]) for m in row["metrics"]
        ]

    assert measured("Cached.track_sum") == (None, [("tokens/s", True, 42)])
    assert measured("track_milliseconds") == (0.25, [])
    assert measured("mem_list") == (None, [("bytes", False, pytest.approx(80_000, abs=100))])
    assert measured("peakmem_bytes") == (None, [("bytes", False, pytest.approx(90e6, abs=23e6))])
    assert measured("timeraw_code")[0] > 0
    assert (project.outside / "log").read_text().count("cache") == 1
    assert not project.git("status", "--porcelain")


def test_calls_share_a_set_up_only_where_that_changes_nothing(every_type):
    project, outcome = every_type
    set_ups = Counter((project.outside / "log").read_text().split())
    calls = {
        one.case.benchmark.split(".")[1]: sum(run.calls * len(run.seconds) for run in one.processes)
        for one in outcome.result.measurements
    }
    assert set_ups["Pure"] == 2 + PROCESSES_ALONE < calls["Pure"]  # Two go on finding that out.
    for name in ("Once", "UsesUp", "Forgets"):
        assert set_ups[name] > calls[name] > 0


def test_skips_and_errors_say_why(every_type):
    _, outcome = every_type
    rows = {row["id"].partition("::cases.")[2]: row for row in outcome.rows}
    assert {name: row["reason"] for name, row in rows.items() if row["verdict"] == "skipped"} == {
        "Skips.time_it('setup')": "no such library",
        "Skips.time_it('call')": "it raises SkipNotImplemented",
        "Skips.time_it('listed')": "skip_params lists these parameters",
        "track_share": "its unit, '%', does not say which way is better; "
        "set its attribute higher_is_better",
    }
    errors = {name: row["error"] for name, row in rows.items() if row["error"]}
    assert {name: (one["kind"], one["message"]) for name, one in errors.items()} == {
        "time_unsupported": ("unsupported", "NotImplementedError: not here"),
        "timeraw_broken": ("exception", "ModuleNotFoundError: No module named 'no_such_module'"),
        "track_nothing": (
            "exception",
            "TypeError: a track benchmark must return a number, not NoneType",
        ),
    }


def test_an_imported_history_goes_on(every_type):
    project, outcome = every_type
    results = {
        "cases.Cached.track_sum": [[41], []],
        "cases.mem_list": [[80_001], []],
        "cases.Pure.time_sum": [[1.5], []],
    }
    document = {"commit_hash": project.git("rev-parse", "HEAD"), "results": results}
    file = project.outside / "result.json"
    file.write_text(json.dumps(document | {"result_columns": ["result", "params"]}))
    units = {"cases.Cached.track_sum": {"unit": "tokens/s"}}
    file.with_name("benchmarks.json").write_text(json.dumps(units))
    store = "--store", project.outside / "store"
    assert run_in_process(project, "import", file, *store).status == 0
    assert run_in_process(project, "record", outcome.file, *store).status == 0
    history = load_history(Project(project.root, project.root, Settings(store=str(store[1]))))
    joined = {one.case.title: one for one in history.timelines if len(one.values) == 2}
    assert joined.keys() == results.keys()
    assert sorted(joined["cases.Cached.track_sum"].values) == [41, 42]
    assert {(one.backend, one.runner) for one in history.timelines} == {("cpu", "box")}
    assert joined["cases.mem_list"].breaks[0].cause == "fingerprint"


def test_a_benchmarks_own_timeout_replaces_the_setting(project):
    write_suite(
        project,
        """
        import time
        def time_hangs():
            time.sleep(600)
        time_hangs.timeout = 0.2
        """,
    )
    error = project.run().row("cases.time_hangs")["error"]
    assert (error["kind"], error["message"]) == ("timeout", "no answer in 0.2 s")


USES_THE_LIBRARY = """
import mylib

def track_other():
    return 3

class Work:
    def setup(self):
        self.items = list(range(2000))
    def time_total(self):
        mylib.total(self.items)
    def time_take(self):
        mylib.take(self.items)

class Built:
    def setup_cache(self):
        return mylib.build()
    def track_steps(self, steps):
        return steps
"""
LIBRARY = """
def total(items):
    return sum(items)

def take(items):
    return sum(items), {take}

def build():
    return {steps}
"""


def test_a_change_is_judged_in_pairs_and_found_by_bisect(project):
    write_suite(project, USES_THE_LIBRARY, folder="asv_bench")
    # Only base's call uses its input up, which a shared set-up would not survive.
    project.write("mylib.py", LIBRARY.format(take="items.remove(0)", steps=10))
    project.branch()
    slower = LIBRARY.replace("return sum(items)\n", "return [sum(items) for _ in range(20)]\n")
    project.write("mylib.py", slower.format(take="None", steps=30))
    culprit = project.commit()
    outcome = project.check()
    assert outcome.status == 1, outcome.stderr
    rows = {row["benchmark"].rpartition(".")[2]: row for row in outcome.rows}
    assert rows["time_total"]["verdict"] == rows["track_steps"]["verdict"] == "slower"
    assert rows["time_take"]["ratio"] and rows["track_other"]["verdict"] == "same"
    assert rows["track_steps"]["metrics"][0]["ratio"] == pytest.approx(3)
    assert (rows["track_steps"]["reached"], rows["track_other"]["reached"]) == (True, False)
    project.commit()
    found = project.cli("bisect", "--good", "main", "--bad", "HEAD", "-k", "track_steps")
    assert f"The slowdown came with {culprit[:7]}" in found.stdout, found.stderr
    assert "unclear" not in found.stdout
