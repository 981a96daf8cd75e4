"""`--param`, checks of results, cases that are too large, and runs that are cut short."""

import signal
import sys

import pytest

from ci_bench.judge.rule import Policy
from ci_bench.judge.stored import compare_runs
from ci_bench.model.files import read_result
from tests.measure.test_failures import eventually, is_gone
from tests.scratch_project import HEALTHY

SUMS = """
@benchmark(framework="python", params={"n": [1000, 2000], "kind": {"a": 1}})
def sums(device, n, kind):
    return Call(lambda: sum(range(n)), flops=n, bytes_moved=8 * n)
"""
WORDS = """
@benchmark(framework="python", params={"kind": ["upper"]})
def words(device, kind):
    return lambda: [getattr("word", kind)() for _ in range(100)]
"""


def verdicts(outcome):
    return {row["id"].partition("::")[2]: row["verdict"] for row in outcome.rows}


def test_a_sweep_replaces_one_axis_and_leaves_other_benchmarks_alone(project):
    project.benchmarks(SUMS, HEALTHY)
    outcome = project.run("--param", "n=2000,3e3")
    assert outcome.status == 0
    assert {
        one.case.title: (one.flops, one.bytes_moved, one.case.swept)
        for one in outcome.result.measurements
    } == {
        "sums[kind=a,n=2000]": (2000, 16000, False),
        "sums[kind=a,n=3000]": (3000, 24000, True),
        "healthy": (None, None, False),
    }


def test_a_name_or_value_that_does_not_fit_is_a_usage_error(project):
    project.benchmarks(SUMS, WORDS)
    project.run("--param", "kinds=a").assert_refused(2, "--param kinds", "did you mean kind?")
    project.run("--param", "kind=lower").assert_refused(2, "sums", "'lower'", "one of a")
    chosen = project.run("--param", "kind=lower", "--param", "n=5", "-k", "words")
    assert verdicts(chosen) == {"words[kind=lower]": "measured"}


def test_both_sides_of_a_check_are_swept_and_the_command_repeats_it(project):
    project.benchmarks(SUMS, SUMS.replace("sums", "dropped"))
    project.branch()
    project.benchmarks(SUMS)
    outcome = project.check("--param", "n=3000")
    assert outcome.row("sums")["method"] == "paired"
    assert verdicts(outcome).keys() == {"sums[kind=a,n=3000]", "dropped[kind=a,n=3000]"}
    assert outcome.row("dropped")["verdict"] == "removed"
    assert outcome.result.command[-2:] == ["--param", "n=3000"]


def test_stored_cases_with_other_values_were_not_removed(project):
    project.benchmarks(SUMS)
    project.branch()
    project.cli("record", project.run("--param", "n=1000,2000,3000").file)
    assert len(project.check("--mode", "stored").rows) == 2
    assert len(project.check("--mode", "stored", "--param", "n=1000").rows) == 1


def test_a_check_of_the_result_runs_once_and_can_fail_or_skip(project):
    log = project.outside / "checks"
    project.benchmarks(
        f"""
        def asserts(result):
            assert result == 0, f"{{result}} is not 0"

        CHECKS = {{
            "right": lambda result: print(result, file=open({str(log)!r}, "a"), flush=True),
            "asserts": asserts,
            "false": lambda result: result == 0,
            "skips": lambda result: skip("no reference"),
            "broken": lambda result: 1 / 0,
        }}

        @benchmark(framework="python", params={{"check": CHECKS}})
        def total(device, check):
            return Call(lambda: sum(range(1000)), check=check)
        """
    )
    outcome = project.run()
    errors = {row["params"]["check"]: row["error"] for row in outcome.rows}
    assert {name: error and error["kind"] for name, error in errors.items()} == {
        "right": None,
        "asserts": "wrong-result",
        "false": "wrong-result",
        "skips": None,
        "broken": "exception",
    }
    assert errors["asserts"]["message"] == "499500 is not 0"
    assert log.read_text() == "499500\n"
    assert "not checked (no reference): total[check=skips] on cpu." in outcome.caveats


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere MLX raises")
def test_a_failed_allocation_of_mlx_is_oom_and_any_other_segfault_a_crash(project):
    project.benchmarks(
        """
        import ctypes
        import mlx.core as mx

        @benchmark(framework="mlx", params={"side": [8]})
        def outer(device, side):
            x = mx.arange(side, dtype=mx.float32)
            return lambda: (x[:, None, None] + x[:, None] + x).max()

        @benchmark(framework="mlx")
        def segfault(device):
            return lambda: ctypes.string_at(0)
        """
    )
    outcome = project.run("--backend", "mlx_cpu", "--param", "side=8,100000")
    fits, too_large, segfault = outcome.result.measurements
    assert (fits.error, too_large.error.kind, segfault.error.kind) == (None, "oom", "crash")
    assert "benchmarks/bench_main.py" in segfault.error.details


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_what_it_measured(project, ending):
    started, file = project.outside / "started", project.outside / "run.json"
    project.benchmarks(
        f"""
        import time
        from pathlib import Path

        @benchmark(framework="python", params={{"n": [1, 2, 3, 4]}})
        def third_hangs(device, n):
            with open({str(started)!r}, "a") as log:
                log.write(str(n))
            if len(Path({str(started)!r}).read_text()) == 3:
                time.sleep(600)
            return lambda: sum(range(1000))
        """
    )
    project.commit()
    process = project.start("run", "--output", file)
    eventually(lambda: started.exists() and len(started.read_text()) == 3)
    process.send_signal(ending)
    stdout, stderr = process.communicate()
    assert (process.returncode, "Traceback" in stderr) == (128 + ending, False)
    assert "interrupted" in stdout
    run, measured = read_result(file), started.read_text()[:2]
    assert {
        one.case.params["n"]: (bool(one.processes), one.interrupted) for one in run.measurements
    } == {n: (str(n) in measured, str(n) not in measured) for n in (1, 2, 3, 4)}
    assert [one.kind for one in run.caveats] == ["interrupted"]
    assert "2 of its 4 cases" in run.caveats[0].message
    assert list(project.temporary.iterdir()) == []
    rows = compare_runs(run, run, Policy()).rows
    assert [row.verdict for row in rows if row.value is None] == ["unclear", "unclear"]


def test_a_setup_command_and_its_children_end_with_a_killed_controller(project):
    pid = project.outside / "pid"
    project.benchmarks(HEALTHY)
    process = project.start("run", "--setup", f"sleep 600 & sleep 1; echo $! > {pid}; wait")
    eventually(lambda: pid.exists() and pid.read_text().endswith("\n"))
    process.kill()
    eventually(lambda: is_gone(int(pid.read_text())))
    process.communicate()
