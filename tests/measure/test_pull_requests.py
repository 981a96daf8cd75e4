"""`check` on the kinds of change that a pull request makes."""

import itertools
import sys

import pytest

from ci_bench.check.check import check
from ci_bench.check.request import make_request
from tests.scratch_project import COSTED, HEALTHY

WORKS = """
import mylib

@benchmark(framework="python")
def works(device):
    return mylib.work
"""


def library(project, body="return sum(range(2000))", name="work"):
    project.write("mylib.py", f"def {name}():\n    {body}\n")


@pytest.mark.parametrize("mode", ["paired", "stored"])
def test_real_extra_work_is_slower(project, mode):
    library(project)
    project.benchmarks(WORKS)
    project.branch()
    assert project.cli("record", project.run().file).status == 0
    library(project, "return sum(range(200_000))")
    outcome = project.check("--mode", mode)
    row = outcome.row("works")
    assert (outcome.status, row["verdict"], row["method"]) == (1, "slower", mode)
    assert 1 < row["interval"][0] < row["ratio"] < row["interval"][1]


def test_a_second_push_is_still_compared_with_the_merge_base(project):
    project.write("mylib.py", "COST = 1")
    project.benchmarks(COSTED)
    base = project.branch()
    project.write("mylib.py", "COST = 3")
    project.commit()
    project.commit()
    project.git("switch", "-q", "main")
    project.write("mylib.py", "COST = 100")
    project.commit()
    project.git("switch", "-q", "change")
    outcome = project.check()
    assert (outcome.status, outcome.cost_ratio, outcome.result.base_commit) == (1, 3, base)
    assert project.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize("mode", ["paired", "stored"])
def test_errors_are_new_known_or_fixed(project, mode):
    project.benchmarks("""
        import mylib

        @benchmark(framework="python", params={"name": ["new", "known", "fixed", "other_kind"]})
        def fails(device, name):
            if name in mylib.ERRORS:
                raise mylib.ERRORS[name]
            return lambda: sum(range(2000))
    """)
    project.write("mylib.py", "ERRORS = dict(known=KeyError, fixed=KeyError, other_kind=KeyError)")
    project.branch()
    project.cli("record", project.run().file)
    project.write("mylib.py", "ERRORS = dict(known=KeyError, new=KeyError, other_kind=MemoryError)")
    outcome = project.check("--mode", mode)
    assert outcome.status == 1
    assert {
        row["params"]["name"]: (row["verdict"], row["error"] and row["error"]["known"])
        for row in outcome.rows
    } == {
        "new": ("error", False),
        "known": ("error", True),
        "fixed": ("fixed", None),
        "other_kind": ("error", False),
    }


def test_a_known_error_does_not_fail_the_check(project):
    library(project, "1 / 0")
    project.benchmarks(WORKS, HEALTHY)
    project.benchmarks("import absent_module", name="broken")
    project.branch()
    outcome = project.check()
    assert outcome.status == 0
    assert outcome.row("works")["error"]["known"]
    assert outcome.row("bench_broken")["error"]["known"]


@pytest.mark.parametrize("use", ["import mylib", "from mylib import added"])
def test_a_benchmark_of_a_function_that_base_lacks_is_new(project, use):
    library(project)
    project.benchmarks(HEALTHY)
    project.branch()
    library(project, name="added")
    project.benchmarks(use, HEALTHY, WORKS.replace("mylib.work", "mylib.added"))
    outcome = project.check()
    assert (outcome.status, outcome.caveats) == (0, "")
    assert (outcome.row("works")["verdict"], outcome.row("works")["error"]) == ("new", None)
    assert outcome.row("works")["seconds"] > 0
    assert outcome.row("healthy")["method"] == "paired"


@pytest.mark.parametrize("added", [True, False], ids=["added", "edited"])
def test_a_benchmark_broken_by_the_pull_request_is_a_new_error(project, added):
    library(project)
    project.benchmarks(HEALTHY, "" if added else WORKS)
    project.branch()
    project.benchmarks(HEALTHY, WORKS.replace("mylib.work", "mylib.typo"))
    outcome = project.check()
    assert (outcome.status, outcome.row("works")["error"]["known"]) == (1, False)


def test_a_file_broken_by_the_pull_request_is_an_error_and_no_removal(project):
    project.benchmarks(HEALTHY)
    project.branch()
    project.benchmarks("import absent_module", HEALTHY)
    [row] = project.check().rows
    assert (row["verdict"], row["error"]["known"]) == ("error", False)


@pytest.mark.parametrize("use", ["", "from mylib import COST"])
def test_after_a_rename_base_runs_its_own_benchmark(project, use):
    project.write("mylib.py", "COST = 1")
    project.benchmarks(use, COSTED)
    project.branch()
    project.write("mylib.py", "PRICE = 4")
    project.benchmarks(use.replace("COST", "PRICE"), COSTED.replace("COST", "PRICE"))
    outcome = project.check()
    assert outcome.cost_ratio == 4
    assert "costed does not run on base, which ran its own" in outcome.caveats


@pytest.mark.parametrize("edited", ["benchmark", "helper"])
def test_an_edited_benchmark_runs_on_both_sides_and_has_no_stored_baseline(project, edited):
    source = "import shapes\n" + COSTED.replace("mylib.COST", "mylib.COST * shapes.SIZE * 1")
    project.write("mylib.py", "COST = 1")
    project.write("benchmarks/shapes.py", "SIZE = 1")
    project.benchmarks(source)
    project.branch()
    project.cli("record", project.run().file)
    if edited == "helper":
        project.write("benchmarks/shapes.py", "SIZE = 9")
    else:
        project.benchmarks(source.replace("* 1", "* 9"))
    paired = project.check()
    assert (paired.cost_ratio, paired.row("costed")["metrics"][0]["value"]) == (1, 9)
    assert "edits the benchmark code of costed" in paired.caveats
    stored = project.check("--mode", "stored")
    assert (stored.status, stored.row("costed")["ratio"]) == (4, None)


def test_a_pull_request_cannot_weaken_its_check_unseen(project):
    def named(name):
        return HEALTHY.replace("healthy", name)

    project.write("mylib.py", "COST = 10")
    project.benchmarks(COSTED, named("dropped"), named("dodged"), named("filtered"))
    project.branch()
    project.write("mylib.py", "COST = 18")
    project.settings(threshold="99%")
    project.benchmarks(
        COSTED.replace('"python"', '"python", threshold=0.95'),
        named("dodged").replace("return", "skip('later'); return"),
        named("filtered"),
    )
    outcome = project.check("-k", "costed", "-k", "dropped", "-k", "dodged")
    assert outcome.row("costed")["metrics"][0]["verdict"] == "slower"
    assert {row["benchmark"] for row in outcome.rows} == {"costed", "dropped", "dodged"}
    assert outcome.row("dropped")["verdict"] == "removed"
    for told in ("removes dropped", "skips dodged", "costed (60% to 95%)", "from 60% to 99%"):
        assert told in outcome.caveats


def test_stored_mode_with_no_baseline_is_inconclusive(project):
    project.benchmarks(HEALTHY)
    project.branch()
    outcome = project.check("--mode", "stored")
    assert (outcome.status, outcome.row("healthy")["ratio"]) == (4, None)


def test_auto_shows_the_stored_baseline_and_a_runner_that_drifted(project):
    library(project, "import os; return sum(range(int(os.environ['LOAD'])))")
    project.benchmarks(WORKS)
    project.branch()
    project.env["LOAD"] = "1000"
    project.cli("record", project.run().file)
    project.env["LOAD"] = "50000"
    outcome = project.check()
    [row] = outcome.result.rows
    assert (outcome.status, row.method, row.baseline.runs) == (0, "paired", 1)
    assert "may have drifted" in outcome.caveats


def test_workers_that_do_not_fit_together_alternate(project, monkeypatch):
    lock = project.outside / "memory"
    project.write("mylib.py", "COST = 1")
    exclusive = f"""
    import fcntl
    global held
    held = open({str(lock)!r}, "w")
    fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
    def call"""
    project.benchmarks(COSTED.replace("\n    def call", exclusive))
    project.branch()
    project.write("mylib.py", "COST = 2")
    monkeypatch.chdir(project.root)
    monkeypatch.setattr("ci_bench.measure.sampling.available_bytes", lambda: -(2**40))
    comparison = check(make_request([], [], None, {}), "main")
    [row] = comparison.rows
    assert (row.metrics[0].verdict, row.metrics[0].ratio) == ("slower", pytest.approx(2))
    assert "do not fit in memory" in comparison.caveats[0].message


def test_running_out_of_memory_beside_base_is_no_error(project):
    exclusive = f"""
    import fcntl
    global held
    held = open({str(project.outside / "memory")!r}, "w")
    try:
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        raise MemoryError
    def call"""
    project.write("mylib.py", "COST = 1")
    project.benchmarks(COSTED.replace("\n    def call", exclusive))
    project.branch()
    outcome = project.check()
    assert (outcome.cost_ratio, outcome.row("costed")["error"]) == (1, None)
    assert "do not fit in memory" in outcome.caveats


def test_a_library_that_starts_to_need_a_missing_framework_is_a_new_error(project):
    library(project)
    project.benchmarks(WORKS)
    project.branch()
    project.write("mylib.py", "raise ModuleNotFoundError(name='mlx')")
    outcome = project.check("--backend", "cpu")
    assert (outcome.status, outcome.row("bench_main")["error"]["kind"]) == (1, "exception")


def test_a_file_that_git_ignores_does_not_make_a_case_fixed(project):
    project.write(".gitignore", "data\n")
    project.write("data/weights.bin", "")
    library(project, "open('data/weights.bin').close()")
    project.benchmarks(WORKS)
    project.branch()
    outcome = project.check()
    assert (outcome.status, outcome.row("works")["verdict"]) == (4, "unclear")
    assert "data/weights.bin is not in git" in outcome.row("works")["reason"]
    project.cli("record", project.run().file)
    assert project.check().row("works")["method"] == "stored"


def test_base_running_a_benchmark_of_another_size_is_no_regression(project):
    project.write("mylib.py", "COST = 1")
    project.benchmarks(COSTED.replace("mylib.COST", "mylib.COST * 2"))
    project.branch()
    project.write("mylib.py", "PRICE = 1")
    project.benchmarks(COSTED.replace("mylib.COST", "mylib.PRICE * 8"))
    outcome = project.check()
    assert (outcome.status, outcome.row("costed")["metrics"][0]["verdict"]) == (4, "unclear")


def test_a_renamed_file_cannot_bring_its_own_threshold(project):
    project.write("mylib.py", "COST = 10")
    old = project.benchmarks(COSTED)
    project.branch()
    old.unlink()
    project.write("mylib.py", "COST = 18")
    project.benchmarks(COSTED.replace('"python"', '"python", threshold=0.95'), name="renamed")
    assert project.check().status == 1


def test_a_file_that_base_cannot_import_does_not_excuse_its_cases(project):
    project.write("mylib.py", "1 / 0")
    project.benchmarks(WORKS)
    project.branch()
    library(project, "1 / 0")
    assert project.check().row("works")["error"]["known"] is False


UNLUCKY_AT_FIRST = """
import os, time
import mylib

time.sleep(1.1)
set_ups = []

@benchmark(framework="python")
def costed(device):
    log = f"{os.environ['TMPDIR']}/../log-{mylib.IS_HEAD}"
    print(os.getpid(), file=open(log, "a"), flush=True)
    cost = 9.0 ** (-1) ** len(set(open(log))) if mylib.IS_HEAD and not set_ups else 1.0
    set_ups.append(cost)
    metric = Metric("cost", lambda result, seconds: cost, unit="steps", higher_is_better=False)
    return Call(lambda: sum(range(2000)), metrics=[metric])
"""


def test_dear_workers_are_visited_again_but_count_as_one_pair(project):
    project.write("mylib.py", "IS_HEAD = False")
    project.benchmarks(UNLUCKY_AT_FIRST)
    project.branch()
    project.write("mylib.py", "IS_HEAD = True")
    result = project.check().result
    pids = (project.outside / "log-True").read_text().split()
    visits = [pid for pid, _ in itertools.groupby(pids)]
    assert len(visits) > len(set(visits))  # A worker came back after other workers.
    assert len(set(pids)) <= result.rows[0].pairs + 1  # One more has recorded the reach.
    for base, head in zip(
        *(run.measurements[0].processes for run in (result.base, result.head)), strict=True
    ):
        assert (base.pair, len(base.seconds)) == (head.pair, len(head.metrics["cost"]))


STAYS_OPEN = """
import itertools, os
import mylib

def declare(name, set_up):
    @benchmark(framework="python", name=name)
    def case(device):
        set_up()
        # Head's cost is far too high in one pair and far too low in the next, until the twelfth.
        log = f"{os.environ['TMPDIR']}/../{name}-{mylib.IS_HEAD}"
        print(os.getpid(), file=open(log, "a"), flush=True)
        pair = len(set(open(log)))
        cost = 9.0 ** (-1) ** pair if mylib.IS_HEAD and pair < 12 else 1.0
        metric = Metric("cost", lambda result, seconds: cost, unit="steps", higher_is_better=False)
        return Call(lambda: sum(range(2000)), metrics=[metric])

calls = itertools.count()
declare("repeatable", lambda: None)
declare("registering", lambda: 1 / (next(calls) == 0 or not mylib.IS_HEAD))
"""


def test_an_open_case_is_set_up_again_in_each_pair_unless_that_fails(project):
    project.write("mylib.py", "IS_HEAD = False")
    project.benchmarks(STAYS_OPEN)
    project.branch()
    project.write("mylib.py", "IS_HEAD = True")
    outcome = project.check()
    set_ups = {
        one.case.benchmark: [process.set_ups for process in one.processes]
        for one in outcome.result.head.measurements
    }
    assert set_ups["repeatable"][10] >= 3
    assert set(set_ups["registering"]) == {1}
    assert [row["error"] for row in outcome.rows] == [None, None]
    [caveat] = outcome.result.caveats
    assert "set up again in the same worker: registering on cpu (ZeroDivision" in caveat.message


NOTES_ITS_MOVES = """
import os

@benchmark(framework="python")
def moving(device):
    def note(pid, cores):
        if len(cores) == 1:
            print(os.getpid(), *cores, file=open(f"{os.environ['TMPDIR']}/../moves", "a"))
    os.sched_setaffinity = note
    return lambda: sum(range(2000))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_both_workers_of_a_pair_are_sent_to_one_core(project):
    project.benchmarks(NOTES_ITS_MOVES)
    project.branch()
    project.write("notes.txt", "changed")
    project.check("--threshold", "50%")
    moves = [line.split() for line in (project.outside / "moves").read_text().splitlines()]
    first_pair = list(dict.fromkeys(pid for pid, _ in moves))[:2]
    cores = [[core for pid, core in moves if pid == worker] for worker in first_pair]
    assert cores[0] == cores[1] and len(cores[0]) > 5
