"""Which files base gets from head."""

import pytest

from ci_bench.measure.benchmark_code import BenchmarkCode
from ci_bench.measure.case_state import CaseState
from ci_bench.measure.caveats import possible_helper_caveats
from ci_bench.model.run import Case, Failure, Measurement, ProcessSamples

TIMED = "def test_it(benchmark): ...\n"
USES = "import mylib, test_plain, test_runner, t_test, package.test_inner\nopen('sizes.json')\n"
FILES = {
    "mylib.py": "import deeper",
    "deeper.py": "",
    "test_plain.py": "def test_plain(): ...",
    "test_runner.py": "class TestRunner: ...",
    "t_test.py": "def test_statistic(): ...",
    "package/test_inner.py": "def test_inner(): ...",
    "sizes.json": "",
    "notes.md": "",
    "tests/input.npy": "",
    "testdata/input.npy": "",
}


def code_of(root, benchmark, files):
    for name, text in (FILES | files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return BenchmarkCode(root, ".", [benchmark])


@pytest.mark.parametrize(
    ("benchmark_file", "files"),
    [
        ("test_speed.py", {"test_speed.py": USES + TIMED}),
        ("bench_speed.py", {"bench_speed.py": USES + "import ci_bench"}),
        ("benchmarks/test_speed.py", {"benchmarks/test_speed.py": TIMED, "conftest.py": USES}),
    ],
)
def test_only_what_cannot_be_the_library_is_shared(tmp_path, benchmark_file, files):
    code = code_of(tmp_path, benchmark_file, files)
    shared = ["test_plain.py", "tests/input.npy", "testdata/input.npy"]
    assert list(filter(code.holds, FILES)) == shared
    assert code.could_be_helpers(FILES) == ["mylib.py", "test_runner.py", "t_test.py", "sizes.json"]


def test_benchmarks_in_their_own_folder_leave_no_doubt(tmp_path):
    files = {"benchmarks/bench_a.py": "import ci_bench, mylib", "conftest.py": "import mylib"}
    code = code_of(tmp_path, "benchmarks/bench_a.py", files)
    assert (list(filter(code.holds, FILES)), code.could_be_helpers(FILES)) == ([], [])


def test_a_folder_of_tests_that_is_imported_from_is_shared(tmp_path):
    files = {"benchmarks/bench_a.py": "import ci_bench, tests.sizes", "tests/sizes.py": "N = 1"}
    assert code_of(tmp_path, "benchmarks/bench_a.py", files).holds("tests/input.npy")


@pytest.mark.parametrize(("seconds", "told"), [(1.01, False), (1.5, True), (None, True)])
def test_a_doubt_is_raised_only_where_head_seems_worse(seconds, told):
    def measured(seconds):
        case = Case(id="test_a.py::a", file="test_a.py", benchmark="a")
        if seconds is None:
            return Measurement(case=case, backend="cpu", error=Failure(kind="oom", message="full"))
        samples = ProcessSamples(calls=1, seconds=[seconds])
        return Measurement(case=case, backend="cpu", processes=[samples])

    trial = CaseState(measured(seconds), None, base=measured(1))
    assert bool(possible_helper_caveats([trial], ["sizes.py"], 0.02)) == told
