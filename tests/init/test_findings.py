"""What `init` makes of a repository."""

import contextlib
import os
import venv

import pytest
from setuptools.discovery import FlatLayoutPackageFinder

from ci_bench.check.request import make_request
from ci_bench.setup.init.findings import inspect_project
from tests.init.newcomer import PACKAGE, PYTEST_BENCHMARK, next_steps
from tests.pytest_suites.test_choosing_files import listed
from tests.scratch_project import HEADER, HEALTHY

NATIVE = HEADER + HEALTHY


def selected(newcomer):
    with contextlib.chdir(newcomer.root):
        return make_request([], [], None, {}).selection.files(newcomer.root)


@pytest.mark.parametrize(
    ("files", "frameworks"),
    [
        ({"lib.py": "import os, torch.nn as nn"}, ["torch"]),
        ({"lib.py": "def f():\n    from mlx import core"}, ["mlx"]),
        ({"lib.py": "import torchish\n# import mlx"}, []),
        ({"pyproject.toml": PACKAGE + 'dependencies = ["Torch>=2", "mlx"]'}, ["torch", "mlx"]),
        ({"lib.py": "import mlx.core", "tests/test_parity.py": "import torch"}, ["mlx"]),
        ({"examples/demo.py": "import torch"}, ["torch"]),
        ({"environment.yml": "dependencies:\n  - pytorch::pytorch=2.3"}, ["torch"]),
        ({"setup.cfg": "[options]\ninstall_requires =\n  torch"}, ["torch"]),
        ({"env/pyvenv.cfg": "", "env/a.py": "import torch", "vendor/b.py": "import mlx"}, []),
        ({"pyproject.toml": "project = 1\ntool = []", "setup.py": "def ("}, []),
    ],
)
def test_frameworks(newcomer, files, frameworks):
    newcomer.has(files)
    assert inspect_project(newcomer.root, None).frameworks == frameworks


@pytest.mark.parametrize(
    ("files", "paths", "exclude"),
    [
        (
            {"benchmarks/ops/bench_a.py": NATIVE, "bench_b.py": NATIVE},
            ["bench_b.py", "benchmarks"],
            [],
        ),
        ({'"é"/bench_a.py': NATIVE, '"é"/more/bench_b.py': NATIVE}, ['"é"'], []),
        (
            {"bench/bench_a.py": NATIVE, "bench/bench_[1].py": ""},
            ["bench"],
            ["bench/bench_[[]1].py"],
        ),
        (
            {f"perf/speed_{n}.py": NATIVE for n in range(6)},
            [f"perf/speed_{n}.py" for n in range(6)],
            [],
        ),
        ({"benchmarks/ops/bench_a.py": PYTEST_BENCHMARK}, ["benchmarks"], []),
    ],
)
def test_benchmarks_that_exist_are_named_and_get_no_starter(newcomer, files, paths, exclude):
    newcomer.has(files)
    newcomer.init()
    settings = newcomer.read_settings()
    assert (settings.paths, settings.exclude) == (paths, exclude)
    assert newcomer.git("status", "--porcelain").splitlines() == ["?? .github/", "?? ci-bench.toml"]


def test_a_suite_that_is_not_named_like_tests_is_found_and_selected(newcomer):
    names = ["benchmarks/benchmark_matmul.py", "benchmarks/test_a.py", "ops_bench.py"]
    newcomer.has(dict.fromkeys(names, PYTEST_BENCHMARK) | {"benchmarks/test_b.py": "def test(): 0"})
    assert "pytest suite" in newcomer.init()
    assert selected(newcomer) == names


def test_a_suite_with_its_own_names_for_tests_is_selected(newcomer):
    settings = "[pytest]\npython_functions = bench_*\n"
    newcomer.has({"pytest.ini": settings, "benchmarks/bench_a.py": "def bench_a(benchmark): ..."})
    assert "pytest suite" in newcomer.init()
    assert selected(newcomer) == ["benchmarks/bench_a.py"]


def test_a_parameter_or_a_fixture_of_that_name_is_no_suite(newcomer):
    newcomer.has(
        {
            "tests/test_a.py": PYTEST_BENCHMARK,
            "tests/test_b.py": "def test_b():\n    'no benchmark'",
            "tests/test_c.py": "@mark.parametrize('benchmark', [1])\n" + PYTEST_BENCHMARK,
            "tests/test_d.py": "@fixture\ndef benchmark(): ...\n" + PYTEST_BENCHMARK,
            "models/conftest.py": "@fixture\ndef benchmark(): ...\n",
            "models/test_e.py": PYTEST_BENCHMARK,
            "models/bench_f.py": PYTEST_BENCHMARK,
        }
    )
    newcomer.init()
    assert newcomer.read_settings().paths == ["tests"]
    assert list(listed(newcomer, path="tests").listings) == ["tests/test_a.py"]


def test_a_helper_that_takes_a_benchmark_is_no_suite(newcomer):
    names = ["benchmarks/bench_tools.py", "benchmarks/benchmark_tools.py"]
    newcomer.has(dict.fromkeys(names, "def report(benchmark): ..."))
    assert "pytest suite" not in newcomer.init()
    assert selected(newcomer) == ["benchmarks/bench_python.py"]


def test_a_package_elsewhere_is_found(newcomer):
    newcomer.has({"python/mylib/__init__.py": ""})
    newcomer.init()
    assert newcomer.read_settings().import_paths == [".", "src", "python"]


@pytest.mark.parametrize(
    ("taken", "folder"),
    [(["benchmarks"], "benchmark"), (["benchmarks", "benchmark"], "_benchmarks")],
)
def test_a_starter_is_where_neither_asv_nor_setuptools_takes_it_up(newcomer, taken, folder):
    newcomer.has({"asv.conf.json": "{}"} | {f"{one}/a.py": "" for one in taken})
    newcomer.init()
    assert newcomer.read_settings().paths == [folder]
    assert FlatLayoutPackageFinder.find(newcomer.root) == []


def test_an_environment_is_used_where_it_has_the_framework_and_ours_does_not(newcomer):
    newcomer.has({"lib.py": "import torch", ".gitignore": "*env"})
    venv.create(newcomer.outside / "tool", symlinks=True)
    ours = newcomer.outside / "tool/bin/python"
    newcomer.env |= {"CI_BENCH_DEFAULT_PYTHON": str(ours), "PATH": f"{ours.parent}:{os.defpath}"}
    newcomer.write("broken-env/pyvenv.cfg", "")
    newcomer.environment("empty-env")
    assert next_steps(newcomer.init())[0].startswith(f"{ours} -m pip install torch")

    newcomer.environment("my env", "torch.py")
    assert "--python" in next_steps(newcomer.init())[0], "the settings are kept, and lack it"
    (newcomer.root / "ci-bench.toml").unlink()
    assert next_steps(newcomer.init()) == ["ci-bench check --base main"]
    assert newcomer.read_settings().python == "my env/bin/python"

    newcomer.write("benchmarks/bench_mlx.py", HEADER + "import mlx.core")
    printed = newcomer.init()
    assert "install 'mlx[cpu]'" in printed and len(next_steps(printed)) == 1


def test_the_default_branch(newcomer):
    def found(given=None):
        branch = inspect_project(newcomer.root, given).branch
        return branch.name, branch.ref

    newcomer.git("switch", "-qc", "odd")
    assert found() == ("odd", "odd")
    newcomer.commit()
    newcomer.git("switch", "-q", "--detach")
    newcomer.try_init().assert_refused(2, "--default-branch")
    newcomer.try_init("--default-branch", "nope").assert_refused(2, "no such branch")
    newcomer.git("branch", "master")
    assert found() == ("master", "master")
    newcomer.git("remote", "add", "origin", newcomer.outside / "absent")
    newcomer.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/release/2")
    assert found() == ("master", "master"), "origin's has been deleted"
    newcomer.git("update-ref", "refs/remotes/origin/release/2", "HEAD")
    assert found() == ("release/2", "origin/release/2")
    assert found("odd") == ("odd", "odd")


def test_before_the_first_commit_that_is_the_next_step(newcomer):
    commit, check = next_steps(newcomer.init())
    assert ("git commit" in commit, check) == (True, "ci-bench check --base main")


def test_outside_git_nothing_is_written(newcomer):
    newcomer.try_init(cwd=newcomer.temporary).assert_refused(3, "git init")
    assert list(newcomer.temporary.iterdir()) == []
