"""Slowdowns that lie outside the steady calls, through the real command."""

from ci_bench.measure.plan import SamplingPlan
from tests.measure import simulation

LIBRARY = """
import functools, threading, time
time.sleep({start})

@functools.cache
def plan():
    time.sleep({seconds})

async def fetch():
    time.sleep({seconds})
    return 42

def poll():
    while True:
        pass

def serve():
    if {polls}:
        threading.Thread(target=poll, daemon=True).start()
        threading.Thread(target=poll, daemon=True).start()
"""
BENCHMARKS = """
import time, mylib

@benchmark(framework="python")
def slow_to_set_up(device):
    time.sleep(mylib.START)
    return lambda: time.sleep(0.001)

@benchmark(framework="python")
def cached(device):
    return mylib.plan

@benchmark(framework="python")
def beside_a_thread(device):
    mylib.serve()
    return lambda: sum(range(5000))
"""
TESTS = """
import mylib

def test_async_and_frozen(benchmark, monkeypatch):
    monkeypatch.setattr("time.perf_counter", lambda: 1.0)
    assert benchmark(mylib.fetch) == 42
"""


def write_library(project, start, seconds, polls):
    text = LIBRARY.format(start=start, seconds=seconds, polls=polls)
    project.write("mylib.py", f"{text}START = {start}\n")


def test_a_check_sees_an_import_a_cache_a_thread_a_coroutine_and_a_set_up(project):
    project.benchmarks(BENCHMARKS)
    project.write("benchmarks/conftest.py", "import mylib")
    project.write("benchmarks/test_async.py", TESTS)
    write_library(project, start=0, seconds=0.002, polls=False)
    project.branch()
    write_library(project, start=0.15, seconds=0.03, polls=True)

    outcome = project.check("--explain", "0")

    slower = {
        (row["benchmark"], one.get("name", "time"))
        for row in outcome.rows
        for one in (row, *row["metrics"])
        if one["verdict"] == "slower"
    }
    assert slower == {
        ("slow_to_set_up", "import"),
        ("cached", "first call"),
        ("beside_a_thread", "time"),
        ("test_async_and_frozen", "time"),
        ("test_async_and_frozen", "import"),
    }
    assert "first calls in fresh workers are judged closely too: cached." in outcome.caveats
    assert "and base does not: beside_a_thread." in outcome.caveats
    assert "Setting up takes longer, which fails nothing: slow_to_set_up (0." in outcome.caveats


def test_a_clock_that_reads_zero_gives_no_verdict_and_no_crash(monkeypatch):
    monkeypatch.setattr("ci_bench.measure.sampling.MAX_WARM_UP_ROUNDS", 2)
    rounds = SamplingPlan.rounds  # Each simulated call takes real time, so their number is capped.
    monkeypatch.setattr(SamplingPlan, "rounds", lambda *arguments: min(rounds(*arguments), 3))
    [row], _ = simulation.check(simulation.Side(factor=0), simulation.Side(factor=0), cases=1)
    assert row.verdict == "unclear"
