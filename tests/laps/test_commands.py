"""Laps through the real commands. Only what does not depend on the clock is asserted."""

import pytest

from ci_bench.worker.kinds import kind_of
from ci_bench.worker.sources import Sources
from tests.asv_suites.suite_files import write_suite
from tests.triton_files.conftest import with_triton  # noqa: F401

LIBRARY = """
from ci_bench import lap

def work():
    sum(range(3000))
    lap("load")
    sum(range(3000))
    {more}
"""
NATIVE = """
import mylib

@benchmark(framework="python")
def native(device):
    def call():
        mylib.work()
        {more}
    return call
"""
PYTEST = """
import mylib

def test_fixture(benchmark):
    benchmark(mylib.work)
"""
ASV = """
import mylib

def time_work():
    mylib.work()
"""
TRITON = """
import mylib
from triton.testing import Benchmark, do_bench, perf_report

@perf_report(Benchmark(["size"], [1], "how", ["a"], ["a"], "plot", {}))
def plot(size, how):
    return do_bench(mylib.work)
"""


def laps_of(row):
    return {one["name"]: one for one in row["metrics"] if one["name"] in ("load", "sum", "rest")}


@pytest.mark.parametrize(
    ("imports", "is_native"),
    [
        ("from ci_bench import lap", False),
        ("from ci_bench import (\n    lap as mark,\n)", False),
        ("import ci_bench as cb\ncb.lap('a')", False),
        ("from ci_bench import benchmark, lap", True),
        ("import ci_bench\nci_bench.lap('a')\nci_bench.benchmark", True),
    ],
)
@pytest.mark.parametrize(("text", "kind"), [(PYTEST, "pytest"), (ASV, "asv"), (TRITON, "Triton")])
def test_importing_lap_leaves_a_file_of_its_kind(project, imports, is_native, text, kind):
    if kind == "asv":
        write_suite(project, "")
    project.write("benchmarks/bench_a.py", imports + text)
    found = kind_of(Sources(project.root), "benchmarks/bench_a.py").name
    assert found == ("native" if is_native else kind)


@pytest.mark.usefixtures("with_triton")
def test_every_kind_of_suite_reports_its_phases(project):
    project.write("mylib.py", LIBRARY.format(more=""))
    project.benchmarks(NATIVE.format(more=""))
    project.write("benchmarks/test_speed.py", PYTEST)
    write_suite(project, ASV, folder="asv_suite")
    project.write("benchmarks/plots.py", TRITON)
    rows = project.run("benchmarks", "asv_suite").rows
    assert len(rows) == 4
    for row in rows:
        assert [(name, one["unit"]) for name, one in laps_of(row).items()] == [
            ("load", "s"),
            ("rest", "s"),
        ]
        assert all(0 < one["value"] < row["seconds"] for one in laps_of(row).values())


@pytest.mark.parametrize("edited", ["library", "benchmark"])
def test_dropping_a_lap_withholds_the_tick(project, edited):
    for more in ('lap("sum")', ""):
        project.write("mylib.py", LIBRARY.format(more=more if edited == "library" else ""))
        project.benchmarks(NATIVE.format(more=more if edited == "benchmark" else ""))
        if more:
            project.branch()
    outcome = project.check()
    laps = laps_of(outcome.row("native"))
    assert (laps["sum"]["verdict"], laps["load"]["ratio"] > 0) == ("removed", True)
    assert "not judged" in outcome.stdout
    assert ("different laps" in outcome.caveats) == (edited == "library")
