"""Which files are Triton's, and which cases their plots give."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from ci_bench.measure.benchmark_code import BenchmarkCode
from ci_bench.worker.kinds import kind_of
from ci_bench.worker.kinds.triton.cases import cases_of
from ci_bench.worker.kinds.triton.interception import Report
from ci_bench.worker.sources import Sources

REPORT = "import triton\n@triton.testing.perf_report(configs)\ndef bench(): pass\n"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (REPORT, "Triton"),
        ("from triton.testing import perf_report as report", "Triton"),
        ("import triton\nmark = triton.testing.perf_report(configs)(bench)", "Triton"),
        ("import triton  # perf_report(configs)", "native"),
        ("import triton\ndef perf_report(configs): pass", "native"),
        (f"import ci_bench\n{REPORT}", "native"),
        (f"{REPORT}def test_it(benchmark): pass", "pytest"),
    ],
)
def test_a_file_is_tritons_if_it_makes_a_report(project, text, kind):
    project.write("bench_it.py", text)
    assert kind_of(Sources(project.root), "bench_it.py").name == kind


@pytest.mark.parametrize(
    ("file", "text", "is_shared"),
    [
        ("benchmarks/add.py", REPORT, True),
        ("benchmarks/add.py", f"@triton.jit\ndef kernel(): pass\n{REPORT}", False),
        ("mylib/add.py", REPORT, False),
    ],
)
def test_a_file_with_a_kernel_or_in_the_library_is_judged(project, file, text, is_shared):
    project.write(file, text)
    assert BenchmarkCode(project.root, ".", [file]).holds(file) == is_shared


def plot(**changes):
    usual = {"x_names": ["M", "N"], "x_vals": [1, 2], "line_arg": "how", "line_vals": ["a"]}
    usual |= {"line_names": ["A"], "plot_name": "add", "ylabel": "", "args": {"K": 8}}
    return SimpleNamespace(**usual | changes)


def titles(*plots, sweep=None):
    cases = cases_of([Report(max, list(plots))], Path("/root"), "f.py", sweep or {})
    return {key.removeprefix("f.py::"): case for key, case in cases.items()}


def test_values_with_no_stable_text_get_the_lines_name():
    [(title, case)] = titles(plot(x_vals=[(1, 2)], line_vals=[lambda: 0], plot_name="")).items()
    assert title == "max[M=1,N=2,how=A]"
    assert callable(case.arguments["how"]) and case.arguments["K"] == 8


def test_plots_of_one_name_are_told_apart():
    plots = [plot(x_vals=[1], args={"K": k, "same": 0}) for k in (8, 9, 9)]
    assert list(titles(*plots)) == [
        "add[K=8,M=1,N=1,how=a]",
        "add[K=9,M=1,N=1,how=a]",
        "add[K=9,M=1,N=1,how=a] #2",
    ]


@pytest.mark.parametrize(
    ("x_vals", "sweep", "expected"),
    [
        ([1, 2], {"M": ["2", "5"]}, {"M=2,N=2": False, "M=5,N=5": True}),
        ([1, 2], {"M": ["2"], "N": ["7"]}, {"M=2,N=7": True}),
        ([(1, 2), (3, 4)], {"M": ["5"]}, {"M=5,N=2": True, "M=5,N=4": True}),
        ([1], {"K": ["16"]}, {"K=16,M=1,N=1": True}),
    ],
)
def test_a_sweep_chooses_or_makes_points(x_vals, sweep, expected):
    found = titles(plot(x_vals=x_vals), sweep=sweep)
    assert {title: case.swept for title, case in found.items()} == {
        f"add[{labels},how=a]": swept for labels, swept in expected.items()
    }


def test_a_value_of_the_wrong_type_is_named():
    [case] = titles(plot(x_vals=[1]), sweep={"M": ["big"]}).values()
    assert case.sweep_error.startswith("--param for add: M cannot be 'big'")
