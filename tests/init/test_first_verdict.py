"""Install, `init`, `check`: the printed step gives a verdict, with nothing committed."""

import os

from tests.init.newcomer import PACKAGE, PYTEST_BENCHMARK, next_steps
from tests.optional_tools import require_tool
from tests.scratch_project import COSTED, HEADER

EXTENSION = """
#include <Python.h>
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "mylib"};
PyMODINIT_FUNC PyInit_mylib(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "COST", 1);
    return module;
}
"""


def verdicts(outcome):
    assert outcome.status == 0, outcome.stdout + outcome.stderr
    return {(row["benchmark"], row["method"], row["verdict"]) for row in outcome.rows}


def test_the_starters_of_both_frameworks(newcomer):
    never_imported = "import torch\nimport mlx.core\nraise SystemExit('imported')"
    newcomer.has({"pyproject.toml": PACKAGE, "src/mylib/__init__.py": never_imported})
    printed = newcomer.init()
    assert next_steps(printed) == ["ci-bench check --base main"]
    assert "from mylib import" in (newcomer.root / "benchmarks/bench_torch.py").read_text()
    assert verdicts(newcomer.follow(printed)) == {
        ("torch_starter", "paired", "same"),
        ("mlx_starter", "paired", "same"),
    }


def test_a_project_in_a_subfolder_with_its_own_environment_and_a_script_in_the_way(newcomer):
    home = newcomer.root / "libs/it's core"
    newcomer.has(
        {
            home / "pyproject.toml": PACKAGE + 'dependencies = ["Rare_Package>=1"]',
            home / "benchmarks/bench_python.py": "raise SystemExit('imported')",
        }
    )
    # Git does not ignore it yet, and every worker imports a module from it.
    packages = newcomer.environment(".venv", "rare.package-1.dist-info/METADATA", "rare.py")
    (packages / "rare.pth").write_text("import rare")
    printed = newcomer.init(cwd=home / "benchmarks")
    assert newcomer.read_settings(home).python == "../../.venv/bin/python"
    [workflow] = newcomer.workflows.iterdir()
    assert newcomer.steps(workflow)[-2]["with"]["args"] == "--python python3"
    outcome = newcomer.follow(printed, cwd=home / "benchmarks")
    assert verdicts(outcome) == {("python_starter", "paired", "same")}


def test_a_pytest_suite_among_ordinary_tests(newcomer):
    newcomer.has({"tests/test_speed.py": PYTEST_BENCHMARK, "tests/test_other.py": "1 / 0"})
    assert verdicts(newcomer.follow(newcomer.init())) == {("test_total", "paired", "same")}


def test_each_side_builds_its_own_extension(newcomer):
    require_tool("cc")
    setup = "from setuptools import *\nsetup(ext_modules=[Extension('mylib', ['mylib.c'])])"
    newcomer.has({"setup.py": setup, "mylib.c": EXTENSION, "perf/bench_cost.py": HEADER + COSTED})
    newcomer.env["PATH"] = os.defpath
    printed = newcomer.init()
    assert next_steps(printed)[0].startswith("ci-bench check")
    newcomer.write("mylib.c", EXTENSION.replace('"COST", 1', '"COST", 50'))
    outcome = newcomer.follow(printed)
    assert (outcome.status, outcome.cost_ratio) == (1, 50)
