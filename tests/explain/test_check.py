"""Explanations through the real command."""

import json

from ci_bench.explain import regressions as explaining
from tests.in_process import run_in_process
from tests.report.rendered import Page, comment

BENCHMARKS = """
import os, sys
import mylib

def fragile(action):
    def call():
        if sys.gettrace():  # Only while it is being profiled.
            action()
        mylib.work()
    return call

@benchmark(framework="python")
def working(device):
    return mylib.work

@benchmark(framework="python")
def crashing(device):
    return fragile(os.abort)

@benchmark(framework="python")
def raising(device):
    return fragile(lambda: 1 / 0)
"""
LIBRARY = """\
import time

def work():
    time.sleep(0.0005)
"""


def test_a_regression_is_explained_and_a_failed_profile_costs_only_that(project, monkeypatch):
    project.benchmarks(BENCHMARKS)
    project.write("mylib.py", LIBRARY)
    project.branch()
    project.write("mylib.py", LIBRARY + "    linger()\n\ndef linger():\n    time.sleep(0.01)\n")
    outcome = project.check("--traces", project.outside / "traces")
    assert (outcome.status, [row["verdict"] for row in outcome.rows]) == (1, ["slower"] * 3)

    explanation = outcome.row("working")["explanation"]
    assert explanation["summary"].startswith("Python in `linger` 0 → 1 call, ")
    assert explanation["causes"][0]["name"] == "linger"
    assert explanation["causes"][0]["location"] == {"file": "mylib.py", "line": 8, "changed": True}
    assert explanation["summary"] in outcome.stdout
    assert explanation["summary"].replace("`", "") in Page(comment(outcome.result)).visible
    base, head = (project.outside / "traces" / name for name in explanation["traces"])
    assert ["linger" in str(json.loads(one.read_text())) for one in (base, head)] == [False, True]

    assert [outcome.row(name)["explanation"] for name in ("crashing", "raising")] == [None, None]
    assert "crashing on cpu (the worker was killed by SIGABRT)" in outcome.caveats
    assert "raising on cpu (ZeroDivisionError: division by zero)" in outcome.caveats

    unexplained = project.check("--explain", "0", "-k", "raising")
    assert (unexplained.status, unexplained.caveats) == (1, "")

    monkeypatch.setattr(explaining, "explain", lambda *profiles, on_gpu: [][0])
    faulty = run_in_process(project, "check", "--base", "main", "-k", "working")
    assert faulty.status == 1
    assert "working on cpu (list index out of range)" in " ".join(faulty.stdout.split())
