"""The commands that install a project, in each way that it can be packaged."""

import subprocess

import pytest

from ci_bench.setup.init.installation import Installation
from ci_bench.setup.init.job_setup import job_setup
from ci_bench.setup.init.proposal import fleet_of
from ci_bench.setup.init.sources import ProjectFiles
from tests.init.newcomer import PACKAGE
from tests.optional_tools import require_tool

NEEDS = ["torch", "pytest-benchmark", "pytest"]
WITH_TORCH = PACKAGE + 'dependencies = ["torch"]\n'
GROUP = '[dependency-groups]\ndev = ["pytest", "pytest_benchmark", {include-group = "x"}]\n'
EXTRAS = """
[project.optional-dependencies]
docs = ["torch"]
test = ["pytest", "torch"]
bench = ["pytest-benchmark"]
"""
POETRY = """
[tool.poetry.dependencies]
python = "^3.10"
torch = { version = "*", optional = true }
[tool.poetry.extras]
gpu = ["torch"]
[tool.poetry.group.test.dependencies]
pytest = "*"
"""
SETUP_PY = """
import torch
TESTS = ["pytest", "pytest-benchmark"]
setup(install_requires=["torch"], extras_require={"dev": TESTS}, ext_modules=[])
"""
PIP = "python3 -m pip install"


def installation(newcomer, files):
    newcomer.has(files)
    return Installation(ProjectFiles(newcomer.root), newcomer.root)


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({}, [f"{PIP} torch pytest-benchmark pytest"]),
        ({"pyproject.toml": PACKAGE + EXTRAS}, [f"{PIP} -e '.[bench,test]'"]),
        (
            {"pyproject.toml": WITH_TORCH + GROUP},
            [f"{PIP} 'pip>=25.1'", f"{PIP} --group dev", f"{PIP} -e ."],
        ),
        ({"pyproject.toml": WITH_TORCH + GROUP, "uv.lock": ""}, ["uv sync --frozen --group dev"]),
        (
            {"pyproject.toml": POETRY, "poetry.lock": ""},
            ["poetry install --extras gpu --with test", f"{PIP} pytest-benchmark"],
        ),
        (
            {
                "requirements.txt": "# pytest\ntorch==2.3",
                "requirements/my tests.txt": "pytest\npytest-benchmark",
                "docs/requirements.txt": "pytest",
                "environment.yml": "dependencies:\n- pytorch",
            },
            [f"{PIP} -r requirements.txt -r 'requirements/my tests.txt'"],
        ),
        (
            {"setup.py": SETUP_PY},
            [f"{PIP} setuptools wheel torch", f"{PIP} --no-build-isolation -e '.[dev]'"],
        ),
        (
            {"environment.yml": "dependencies:\n- pytorch\n- pip:\n  - pytest-benchmark"},
            [f"{PIP} pytest"],
        ),
    ],
)
def test_commands(newcomer, files, commands):
    found = installation(newcomer, files)
    assert found.commands(NEEDS) == commands
    setup = job_setup(found, NEEDS, fleet_of(["hosted,cuda"], ["torch"]), newcomer.root)
    assert bool(setup.conda_file) == (list(files) == ["environment.yml"])
    script = "\n".join(setup.script)
    shellcheck = [require_tool("shellcheck"), "--shell=bash", "-"]
    assert subprocess.run(shellcheck, input=script, text=True).returncode == 0


def test_mlx_gets_a_device_on_linux_even_where_it_is_declared(newcomer):
    found = installation(newcomer, {"requirements.txt": "mlx"})
    assert found.commands(["mlx"])[-1] == f"{PIP} 'mlx[cpu]'"


def test_an_extension_that_setup_py_does_not_build_goes_to_a_folder_of_each_side(newcomer):
    newcomer.has({"pyproject.toml": PACKAGE + '[build-system]\nbuild-backend = "maturin"'})
    newcomer.init()
    settings = newcomer.read_settings()
    assert f"--target {settings.import_paths[0]} ." in settings.setup


def built_by(newcomer, requires, files):
    system = f"[build-system]\nrequires = {requires!r}\n"
    newcomer.has({"pyproject.toml": PACKAGE + system, **files})
    newcomer.init()
    return newcomer.read_settings().setup.splitlines()


def test_the_installer_fetches_the_requirements_of_a_build(newcomer):
    files = {"setup.py": "setup(ext_modules=[])", ".gitignore": "build/"}
    assert built_by(newcomer, ["setuptools", "pybind11"], files) == [
        f"{PIP} --quiet --no-deps --upgrade --target build/ci-bench --editable ."
    ]


def test_a_build_against_torch_gets_its_other_requirements_and_leaves_torch_alone(newcomer):
    files = {"setup.py": "import torch\nsetup(ext_modules=[])"}
    assert built_by(newcomer, ["ninja", "torch==2.4", 'pybind11>=2; os_name=="posix"'], files) == [
        "set -e",
        f"""{PIP} --quiet ninja 'pybind11>=2; os_name=="posix"'""",
        "python3 setup.py build_ext --inplace",
    ]
