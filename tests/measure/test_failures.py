"""Whatever a case does, it gets a classified error and the run goes on."""

import signal
import time

import psutil
import pytest

from tests.scratch_project import HEALTHY


def case(name, body, framework="python"):
    return f"""
@benchmark(framework="{framework}")
def {name}(device):
    import ctypes, os, signal, subprocess, sys, time
    def call():
        {body}
    return call
"""


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("framework", ["python", "torch"], ids=["spawned", "forked"])
def test_a_dying_case_is_a_crash_that_names_its_signal(project, framework):
    deaths = {
        "segfault": ("ctypes.string_at(0)", "SIGSEGV"),
        "abort": ("os.abort()", "SIGABRT"),
        "killed": ("os.kill(os.getpid(), signal.SIGKILL)", "SIGKILL"),
        "exits": ("os._exit(0)", "status 0"),
        "leaves_a_child": ("os._exit(7) if os.fork() else time.sleep(600)", "status 7"),
    }
    project.settings(f"fork-server = {'false' if framework == 'python' else 'true'}")
    project.benchmarks(HEALTHY, *(case(name, d[0], framework) for name, d in deaths.items()))
    outcome = project.run("--backend", "cpu")
    assert outcome.status == 1
    assert outcome.row("healthy")["seconds"] > 0
    for name, (_, words) in deaths.items():
        error = outcome.row(name)["error"]
        assert error["kind"] == "crash"
        assert words in error["message"]
    segfault = next(one for one in outcome.result.measurements if one.case.title == "segfault")
    assert "benchmarks/bench_main.py" in segfault.error.details


def test_exceptions_are_classified(project):
    kinds = {
        "plain": ("raise KeyError('gone')", "exception"),
        "leaves": ("sys.exit(0)", "exception"),
        "odd_text": ("raise ValueError('\\udc80\\x00')", "exception"),
        "python_memory": ("bytearray(2**60)", "oom"),
        "torch_memory": ("torch.empty(2**55)", "oom"),
        "missing_kernel": ("torch.ones(2, dtype=torch.bool).softmax(0)", "unsupported"),
        "missing_dtype": ("torch.fft.fft(torch.ones(4, dtype=torch.half))", "unsupported"),
    }
    project.benchmarks("import torch", *(case(name, k[0], "torch") for name, k in kinds.items()))
    rows = project.run("--backend", "cpu").rows
    assert {row["benchmark"]: row["error"]["kind"] for row in rows} == {
        name: kind for name, (_, kind) in kinds.items()
    }


def test_a_hang_is_a_timeout_and_its_process_group_ends(project):
    pids = project.outside / "pids"
    body = (
        "child = os.fork() or time.sleep(600); "
        f"print(child, os.getpid(), file=open({str(pids)!r}, 'a'), flush=True); os.wait()"
    )
    project.benchmarks(HEALTHY, case("hangs", body))
    outcome = project.run("--timeout", "3")
    assert outcome.row("hangs")["error"]["kind"] == "timeout"
    assert outcome.row("healthy")["seconds"] > 0
    started = list(map(int, pids.read_text().split()))
    assert len(started) == 4, "an error is seen twice before it counts"
    eventually(lambda: all(map(is_gone, started)))


def test_printing_and_reading_stdin_change_nothing(project):
    project.benchmarks(
        case("floods", "print('x' * 3_000_000)"),
        case("prints_json", """os.write(1, b'{"seconds": 99}\\n'); os.write(2, b'::error::x')"""),
        case("reads", "sys.stdin.read()"),
    )
    outcome = project.run()
    assert [row["verdict"] for row in outcome.rows] == ["measured"] * 3
    assert outcome.row("prints_json")["seconds"] < 99
    assert "xxx" not in outcome.stdout + outcome.stderr
    assert "::error" not in outcome.stdout + outcome.stderr


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("import absent_module", "exception"),
        ("def (", "exception"),
        ("import os; os.abort()", "crash"),
    ],
)
def test_a_file_that_does_not_import_costs_only_itself(project, source, kind):
    project.benchmarks(source, name="a_broken")
    project.benchmarks(HEALTHY)
    outcome = project.run()
    assert outcome.status == 1
    broken = outcome.row("bench_a_broken")
    assert (broken["file"], broken["error"]["kind"]) == ("benchmarks/bench_a_broken.py", kind)
    assert outcome.row("healthy")["verdict"] == "measured"


def test_an_error_that_does_not_come_back_is_a_caveat(project):
    marker = str(project.outside / "failed")
    body = f"sum(range(999)); os.path.exists({marker!r}) or (os.mkdir({marker!r}), 1 / 0)"
    project.benchmarks(HEALTHY, case("hiccup", body))
    outcome = project.run()
    assert (outcome.status, outcome.row("hiccup")["verdict"]) == (0, "measured")
    assert "hiccup on cpu (ZeroDivisionError" in outcome.caveats


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_check_leaves_nothing_behind(project, ending):
    pids = project.outside / "pids"
    body = f"print(os.getpid(), file=open({str(pids)!r}, 'a'), flush=True); time.sleep(600)"
    project.benchmarks(case("waits", body))
    project.branch()
    project.write("uncommitted.py", "KEEP = True")
    before = project.git("status", "--porcelain", "--ignored"), project.git("worktree", "list")
    process = project.start("check", "--base", "main")
    eventually(lambda: pids.exists() and pids.read_text())
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(ending)
    _, stderr = process.communicate(timeout=60)
    assert len(family) == 3, "a launcher and a pair"
    eventually(lambda: all(is_gone(one.pid) for one in family))
    assert "Traceback" not in stderr
    after = project.git("status", "--porcelain", "--ignored"), project.git("worktree", "list")
    assert after == before
    if ending != signal.SIGKILL:
        assert process.returncode == 128 + ending
        assert list(project.temporary.iterdir()) == []


def test_the_budget_ends_in_unclear_verdicts(project):
    project.benchmarks(*(case(f"slow_{n}", "time.sleep(0.3)") for n in range(4)))
    project.branch()
    outcome = project.check("--all", "--budget", "0.2")
    assert outcome.status == 4
    assert {row["verdict"] for row in outcome.rows} == {"unclear"}
    assert all("budget" in row["reason"] for row in outcome.rows)
