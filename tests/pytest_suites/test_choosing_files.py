"""Which files of a folder are benchmarks, and of which kind."""

import contextlib
from importlib import metadata
from pathlib import Path

import pytest

from ci_bench.errors import UsageError
from ci_bench.flows.request import make_request
from ci_bench.measure.discovery.inventory import PYTEST_SUPPORT, frameworks_to_preload
from ci_bench.measure.discovery.pytest_files import PytestFiles

DIRECT = "def test_it(benchmark): ...\n"
WRAPPER = "import pytest\n@pytest.fixture{}\ndef {}({}): ...\n"


def request(project, cwd=".", **flags):
    with contextlib.chdir(project.root / cwd):
        return make_request([project.root], [], None, flags)


def chosen(project, cwd=".", **flags):
    return request(project, cwd, **flags).selection.files(project.root)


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
    kinds = PytestFiles(project.root)
    assert all(map(kinds.is_for_pytest, used)) and not kinds.is_for_pytest(str(native))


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
    assert frameworks_to_preload(project.root, ["tests/test_it.py"]) == [PYTEST_SUPPORT]
    project.write("src/mylib/layers.py", "import torch.nn as nn\n")
    assert frameworks_to_preload(project.root, ["tests/test_it.py"]) == ["torch", PYTEST_SUPPORT]


def test_an_ordinary_pytest_run_loads_nothing_of_ours():
    plugins = metadata.entry_points(group="pytest11")
    assert not [one for one in plugins if "ci_bench" in one.value]
    assert "pytest11" not in (Path(__file__).parents[2] / "pyproject.toml").read_text()
