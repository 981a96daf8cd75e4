"""Which files of a folder are benchmarks, and of which kind."""

import contextlib
from importlib import metadata
from pathlib import Path

import pytest

from ci_bench.check.request import make_request
from ci_bench.errors import UsageError
from ci_bench.measure.benchmark_code import BenchmarkCode
from ci_bench.measure.listing import modules_to_preload, take_inventory
from ci_bench.measure.pool import WorkerPool
from ci_bench.measure.progress import Progress
from ci_bench.worker.kinds import kind_of
from ci_bench.worker.sources import Sources
from tests.scratch_project import ScratchProject

DECORATOR = "def timed(f):\n    def _wrapper(benchmark): ...\n    return _wrapper\n"
PYTEST_SUPPORT = "ci_bench.worker.kinds.pytest.preloaded"
DIRECT = "def test_it(benchmark): ...\n"
WRAPPER = "import pytest\n@pytest.fixture{}\ndef {}({}): ...\n"


def request(project, cwd=".", path=".", **flags):
    with contextlib.chdir(project.root / cwd):
        return make_request([project.root / path], [], None, flags)


def chosen(project, cwd=".", **flags):
    return request(project, cwd, **flags).selection.files(project.root)


def listed(project, **flags):
    asked = request(project, **flags)
    files, paths = asked.selection.files(project.root), asked.selection.paths
    with WorkerPool(asked.project, {}, Progress()) as pool:
        return take_inventory(pool, pool.working_tree, files, paths)


def test_a_folder_gives_the_tests_that_use_the_fixture_however_they_get_it(project):
    project.write("conftest.py", 'pytest_plugins = [\n    "support.plugin",\n]\n')
    project.write("support/plugin.py", WRAPPER.format("", "timed", "benchmark"))
    project.write("tests/conftest.py", WRAPPER.format('(name="twice")', "_twice", "timed"))
    project.write("tests/bases.py", "class Base:\n    def test_it(self, benchmark): ...\n")
    project.write("pyproject.toml", '[tool.pytest.ini_options]\npython_files = ["perf_*.py"]\n')
    project.write("other/tox.ini", "[pytest]\npython_files = check_*.py time_*.py\n")
    used = {
        "tests/test_direct.py": DIRECT,
        "tests/direct_test.py": DIRECT,
        "tests/bench_direct.py": DIRECT,
        "tests/perf_direct.py": DIRECT,
        "other/time_direct.py": DIRECT,
        "tests/test_wrapped.py": "def test_it(twice): ...\n",
        "tests/test_inherited.py": "from bases import Base\nclass TestIt(Base): ...\n",
        "tests/test_late.py": "def test_it(request):\n    request.getfixturevalue('benchmark')\n",
        "tests/test_unreadable.py": "def test_it(benchmark:\n",
    }
    unused = {
        "tests/test_plain.py": "# Not a benchmark.\ndef test_it(cudnn_benchmark): ...\n",
        "tests/time_elsewhere.py": DIRECT,
        "other/test_out_of_reach.py": "def test_it(twice): ...\n",
    }
    for path, text in (used | unused).items():
        project.write(path, text)
    native = project.benchmarks("def declare(benchmark): ...").relative_to(project.root)
    assert chosen(project) == sorted([*used, str(native)])
    sources = Sources(project.root)
    assert {kind_of(sources, file).name for file in used} == {"pytest"}
    assert kind_of(sources, str(native)).name == "native"


def test_tests_and_fixtures_may_come_from_any_depth_of_imports(project):
    project.write("tests/conftest.py", "from tests.fixtures import *\n")
    project.write("tests/fixtures/__init__.py", "from .timing import timed\n")
    project.write("tests/fixtures/timing.py", WRAPPER.format("", "timed", "benchmark"))
    project.write("tests/shared.py", f"{DIRECT}def plain(): ...\n")
    project.write("tests/all_shared.py", "from .shared import *\n")
    project.write("tests/makers.py", f"def make():\n    {DIRECT}    return test_it\n")
    project.write("tests/named.py", "def time_it(benchmark): ...\ndef score(benchmark): ...\n")
    project.write("pytest.ini", "[pytest]\npython_functions = time_* test\n")
    used = {
        "tests/test_deep.py": "def test_it(timed): ...\n",
        "tests/test_imported.py": "from tests.shared import test_it as test_again\n",
        "tests/test_assigned.py": "import shared\ntest_again = shared.test_it\n",
        "tests/test_starred.py": "from tests.all_shared import *\n",
        "tests/test_made.py": "from makers import make\ntest_made = make()\n",
        "tests/test_named.py": "from named import time_it\n",
        "tests/test_marked.py": "@pytest.mark.usefixtures('timed')\nclass TestIt: ...\n",
    }
    unused = {
        "tests/test_helped.py": "from tests.shared import plain\nfrom named import score\n",
        "tests/test_fixtures.py": "from tests.fixtures import *\ndef test_it(): ...\n",
    }
    for path, text in (used | unused).items():
        project.write(path, text)
    assert chosen(project) == sorted(used)


def test_a_folder_gives_the_tests_that_carry_the_mark_however_they_get_it(project):
    project.write("tests/marks.py", "import pytest\ntimed = pytest.mark.benchmark(\n    group=1)\n")
    project.write("tests/bases.py", "@pytest.mark.benchmark\nclass Base: ...\nclass Other: ...\n")
    project.write("hooked/conftest.py", HOOK.format("items[0].add_marker('benchmark')"))
    project.write("spoken/conftest.py", HOOK.format('"Skip what has @pytest.mark.benchmark."'))
    plain = "def test_it(): ...\n"
    used = {
        "tests/test_function.py": f"@pytest.mark.benchmark\n{plain}",
        "tests/bench_function.py": f"@mark.codspeed_benchmark(group='a')\n{plain}",
        "tests/test_module.py": f"pytestmark = [pytest.mark.benchmark]\n{plain}",
        "tests/test_alias.py": f"from marks import timed\n@timed\n{plain}",
        "tests/test_inherited.py": "from bases import Base\nclass TestIt(Base): ...\n",
        "tests/test_codspeed.py": "def test_it(codspeed_benchmark): ...\n",
        "hooked/test_any.py": plain,
    }
    unused = {
        "tests/test_comment.py": f"# @pytest.mark.benchmark\n{plain}",
        "tests/test_torch.py": f"torch.utils.benchmark.benchmark\n{plain}",
        "tests/test_other.py": "from bases import Other\nclass TestIt(Other): ...\n",
        "spoken/test_any.py": plain,
    }
    for path, text in (used | unused).items():
        project.write(path, text)
    assert chosen(project) == sorted(used)
    sources = Sources(project.root)
    assert {kind_of(sources, file).name for file in used} == {"pytest"}


HOOK = "def pytest_collection_modifyitems(items):\n    {}\n"
MARKING = HOOK.format("[one.add_marker('benchmark') for one in items if 'hooked' in one.name]")
MARKED = "@pytest.mark.benchmark\ndef test_it(): ...\n"
SITUATIONS = [
    ("", "def load(benchmark): ...\ndef test_it(): load('mnist')\n", False),
    ("", "class Job:\n    def __init__(self, benchmark): ...\n", False),
    ("", f"@pytest.mark.parametrize('size, benchmark', CASES)\n{DIRECT}", False),
    (WRAPPER.format("", "benchmark", "tmp_path"), DIRECT, False),
    (WRAPPER.format("", "benchmark", "benchmark"), DIRECT, True),
    ("if False:\n    @pytest.fixture\n    def benchmark(): ...\n", DIRECT, True),
    ("", "def test_it(benchmark=False): ...\n", False),
    ("", "def speed_of_it(benchmark): ...\n", True),
    ("", "test_it = lambda benchmark: 0\n", True),
    ("", "def _run(benchmark, n): _run(benchmark, 0)\ntest_it = partial(_run, n=3)\n", True),
    ("", f"{DECORATOR}@timed\ndef test_it(): ...\n", True),
    (WRAPPER.format("(autouse=True)", "timed", "benchmark"), "def test_it(): ...\n", True),
    (
        "class Base:\n    def _go(self, benchmark): ...\n    test_go = _go\n",
        "from .conftest import Base\nclass TestIt(Base): ...\n",
        True,
    ),
    (MARKING, "def test_hooked(): ...\n", True),
    (MARKING, "def test_it(): ...\n", False),
    (WRAPPER.format("", "benchmark", "codspeed_benchmark"), DIRECT, True),
    (
        "@pytest.fixture\ndef late(request): return request.getfixturevalue('benchmark')\n",
        "def test_it(late): ...\n",
        True,
    ),
]
PREAMBLE = "import pytest\nfrom functools import partial\nCASES = [(1, 2)]\n"
TIMED = WRAPPER.format("", "timed", "benchmark")
REPLACED = WRAPPER.format("", "benchmark", "")
BROKEN = [
    ("", DIRECT, True),
    (TIMED, "def test_it(timed): ...\n", True),
    (TIMED, "def test_it(): ...\n", False),
    ("", "from shared import test_it\n", True),
    ("", "from shared import score\n", False),
    ("", "def load(benchmark): ...\ndef test_it(): load('mnist')\n", False),
    (REPLACED, DIRECT, False),
    ("from replacing import benchmark\n", DIRECT, False),
    (REPLACED, MARKED, True),
    (MARKING, "def test_it(): ...\n", False),
]


@pytest.fixture(scope="module")
def situations(tmp_path_factory):
    project = ScratchProject(tmp_path_factory.mktemp("situations"))
    project.write("shared.py", f"{DIRECT}def score(benchmark): ...\n")
    project.write("replacing.py", REPLACED)
    project.write("pytest.ini", "[pytest]\naddopts = --ignore ignored\n")
    for group, start, rows in (("sound", "", SITUATIONS), ("broken", "import absent\n", BROKEN)):
        for number, (conftest, test, _) in enumerate(rows):
            project.write(f"{group}{number}/__init__.py", "")
            project.write(f"{group}{number}/conftest.py", PREAMBLE + conftest)
            project.write(f"{group}{number}/test_{group}{number}.py", PREAMBLE + start + test)
    project.write("ignored/test_ignored.py", REPLACED + DIRECT)
    project.write("namesake/test_sound4.py", f"import ordinary\n{REPLACED}{DIRECT}")
    project.write("ordinary.py", "")
    return listed(project, pytest_args=["-o 'python_functions=test speed_'"])


@pytest.mark.parametrize("number", range(len(SITUATIONS)))
def test_not_every_argument_of_that_name_is_the_fixture(situations, number):
    listing = situations.listings.get(f"sound{number}/test_sound{number}.py")
    assert (listing is not None) == SITUATIONS[number][2]
    assert listing is None or (listing.cases and not listing.stop)


@pytest.mark.parametrize("number", range(len(BROKEN)))
def test_a_broken_file_is_an_error_only_if_it_would_get_the_fixture(situations, number):
    listing = situations.listings.get(f"broken{number}/test_broken{number}.py")
    assert (listing is not None) == BROKEN[number][2]
    assert listing is None or listing.broken


def test_ordinary_tests_leave_no_trace(situations):
    assert not situations.left_out and "ordinary" not in situations.modules
    for listing in situations.listings.values():
        assert listing.suite.files == tuple(situations.listings) and not listing.isolated


def test_a_named_file_is_kept_though_it_has_no_benchmark(project):
    project.write("test_it.py", REPLACED + DIRECT)
    assert listed(project, path="test_it.py").listings["test_it.py"].cases == []


def test_a_library_that_has_its_own_benchmarks_makes_no_candidate(project):
    library = "cudnn.benchmark = True\ndef fit(benchmark, n): ...\n"
    project.write("mylib.py", f"{library}class Job:\n    def run(self, benchmark): ...\n")
    project.write("test_it.py", "from mylib import Job, fit\ndef test_it(): fit(benchmark=1)\n")
    assert chosen(project) == []


def test_an_unlisted_ordinary_candidate_is_no_benchmark_code(project):
    project.write("mylib/tests/test_it.py", REPLACED + DIRECT)
    assert not BenchmarkCode(project.root, ".", chosen(project)).holds("mylib/tests/data.py")


@pytest.mark.parametrize(
    ("cwd", "glob", "left"),
    [
        (".", "*_slow.py", ["a/test_fast.py"]),
        (".", "deep/", ["a/test_fast.py", "a/test_slow.py"]),
        (".", "a/**/test_*.py", ["a/deep/bench_slow.py"]),
        ("a", "./deep", ["a/test_fast.py", "a/test_slow.py"]),
        ("a", "deep/bench_*", ["a/test_fast.py", "a/test_slow.py"]),
    ],
)
def test_exclude_takes_names_and_paths_of_either_kind(project, cwd, glob, left):
    for path in ("a/test_fast.py", "a/test_slow.py", "a/deep/bench_slow.py"):
        project.write(path, DIRECT if "test" in path else "import ci_bench\n")
    assert chosen(project, cwd, exclude=[glob]) == left


def test_pytest_arguments_are_split_as_a_shell_would(project):
    project.settings("""pytest-args = ["-m", "not slow"]""")
    assert request(project).project.settings.pytest_args == ["-m", "not slow"]
    flagged = request(project, pytest_args=["-k 'a or b'", "-m ''"])
    assert flagged.project.settings.pytest_args == ["-k", "a or b", "-m", ""]
    with pytest.raises(UsageError, match=r"--pytest-args .* No closing quotation"):
        request(project, pytest_args=["-k 'a"])


def test_torch_is_preloaded_for_a_test_that_gets_it_through_the_library(project):
    project.write("src/mylib/__init__.py", "from .layers import attention\n")
    project.write("tests/test_it.py", f"import mylib\n{DIRECT}")
    assert modules_to_preload(project.root, ["tests/test_it.py"]) == [PYTEST_SUPPORT]
    project.write("src/mylib/layers.py", "import torch.nn as nn\n")
    assert modules_to_preload(project.root, ["tests/test_it.py"]) == ["torch", PYTEST_SUPPORT]


def test_an_ordinary_pytest_run_loads_nothing_of_ours():
    plugins = metadata.entry_points(group="pytest11")
    assert not [one for one in plugins if "ci_bench" in one.value]
    assert "pytest11" not in (Path(__file__).parents[2] / "pyproject.toml").read_text()


def test_listing_imports_a_benchmark_file_once_and_runs_no_test(project):
    log = project.outside / "log"
    note = f"def note(word):\n    with open({str(log)!r}, 'a') as file: print(word, file=file)\n"
    test = "def test_it(benchmark): note('ran')\n"
    project.write("benchmarks/test_a.py", f"{note}note('imported')\n{test}")
    own_fixture = WRAPPER.format("", "benchmark", "")
    project.write("benchmarks/test_ordinary.py", own_fixture + DIRECT)
    assert len(chosen(project)) == 2
    assert list(listed(project).listings) == ["benchmarks/test_a.py"]
    assert log.read_text() == "imported\n"
