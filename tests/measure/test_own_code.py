"""Each side runs its own code, or the check stops."""

import json
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.in_process import run_in_process
from tests.optional_tools import require_tool
from tests.scratch_project import COSTED, HEALTHY
from tests.submodule import add_submodule, commit_cost


@pytest.fixture
def environment(project):
    """A bare environment inside the checkout, as its packages folder."""
    project.write(".gitignore", ".venv\n*.so\n_version.py\n")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"])
    project.settings('python = ".venv/bin/python"')
    return next((project.root / ".venv").glob("lib/*/site-packages"))


def triple_cost(project, path, benchmark=COSTED, text="COST = {}"):
    project.write(path, text.format(1))
    project.benchmarks(benchmark)
    project.branch()
    project.write(path, text.format(3))


@pytest.mark.parametrize("path", ["mylib.py", "mylib/__init__.py", "src/mylib/__init__.py"])
def test_the_root_and_src_need_no_install(project, path):
    triple_cost(project, path)
    assert project.check().cost_ratio == 3


def test_a_project_in_a_subfolder(project):
    project.write("packages/one/src/mylib.py", "COST = 1")
    project.write("packages/one/ci-bench.toml", 'threshold = "60%"')
    project.benchmarks(COSTED)
    shutil.move(project.root / "benchmarks", project.root / "packages/one")
    project.branch()
    project.write("packages/one/src/mylib.py", "COST = 3")
    outcome = project.cli("check", "--base", "main", cwd=project.root / "packages/one")
    assert outcome.cost_ratio == 3
    assert outcome.row("costed")["file"].startswith("packages/one/")


def test_an_editable_install_by_path_file(project, environment):
    (environment / "mylib.pth").write_text(str(project.root / "python"))
    triple_cost(project, "python/mylib/__init__.py")
    assert project.check().cost_ratio == 3


def test_an_editable_install_by_import_hook(project, environment):
    (environment / "hook.pth").write_text("import editable_hook")
    (environment / "editable_hook.py").write_text(f"""
import importlib.util, sys
class Finder:
    def find_spec(name, path, target=None):
        if name == "mylib":
            return importlib.util.spec_from_file_location(name, "{project.root}/lib/__init__.py")
sys.meta_path.insert(0, Finder)
""")
    project.write("lib/__init__.py", "from .inner import COST")
    triple_cost(project, "lib/inner.py")
    assert project.check().cost_ratio == 3


def test_a_namespace_package_split_with_an_installed_part(project, environment):
    (environment / "space").mkdir()
    (environment / "space/other.py").write_text("")
    benchmark = COSTED.replace("import mylib", "from space import mylib, other")
    triple_cost(project, "src/space/mylib.py", benchmark)
    assert project.check().cost_ratio == 3


def test_pythonpath_and_paths_built_from_the_file(project):
    project.env["PYTHONPATH"] = "python"
    reads = """
import pathlib, mylib
mylib.COST *= int((pathlib.Path(__file__).parents[1] / "size.txt").read_text())
"""
    project.write("size.txt", "1")
    triple_cost(project, "python/mylib.py", reads + COSTED)
    project.write("size.txt", "2")
    project.benchmarks("# Edited, so that it is laid over base.", reads + COSTED)
    assert project.check().cost_ratio == 6


def test_a_submodule(project):
    submodule = add_submodule(project)
    project.benchmarks(COSTED)
    project.branch()
    commit_cost(project, submodule, 3)
    project.commit()
    assert project.check().cost_ratio == 3
    assert project.git("status", "--porcelain") == ""


def test_an_installed_copy_of_changed_code_stops_the_check(project, environment):
    triple_cost(project, "python/mylib/__init__.py")
    shutil.copytree(project.root / "python/mylib", environment / "mylib")
    project.check().assert_refused(2, "would both import mylib", "import-paths")
    project.settings('python = ".venv/bin/python"\nimport-paths = ["python"]')
    assert project.check().cost_ratio == 3


def test_an_install_built_from_the_checkout_stops_the_check(project, environment):
    triple_cost(project, "kernels/cost.cu")
    (environment / "mylib.py").write_text("COST = 3")
    info = environment / "mylib-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: mylib\nVersion: 1.0\n")
    (info / "RECORD").write_text("mylib.py,,\n")
    (info / "direct_url.json").write_text(
        json.dumps({"url": project.root.as_uri(), "dir_info": {}})
    )
    project.check().assert_refused(2, "would both import mylib")


EXTENSION = """
#include <Python.h>
static struct PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "mylib", NULL, -1, NULL}};
PyMODINIT_FUNC PyInit_mylib(void) {{
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "COST", {});
    return module;
}}
"""


def test_a_compiled_extension_is_built_for_each_side_and_base_only_once(project):
    flags = "-undefined dynamic_lookup" if sys.platform == "darwin" else ""
    include, log = sysconfig.get_path("include"), project.outside / "builds"
    build = f"{require_tool('cc')} -shared -fPIC {flags} -I{include} mylib.c -o mylib.so"
    project.write(".gitignore", "*.so\n")
    triple_cost(project, "mylib.c", text=EXTENSION)
    subprocess.run(build, shell=True, cwd=project.root, check=True)
    project.check("--mode", "paired").assert_refused(3, "mylib.so", "setup")
    for _ in range(2):
        assert project.check("--setup", f"{build} && echo $CI_BENCH_SIDE >> {log}").cost_ratio == 3
    assert log.read_text().split() == ["base", "head", "head"]


def test_a_generated_version_file_needs_no_setup(project, environment):
    triple_cost(project, "mylib/__init__.py", text="from . import _version\nCOST = {}")
    project.write("mylib/_version.py", "")
    assert project.check().cost_ratio == 3


def test_a_dependency_bump_is_judged_with_an_interpreter_for_each_side(project):
    project.write(".gitignore", ".venv\n")
    project.write(
        "install.sh",
        f"""
        git rev-parse HEAD
        {sys.executable} -m venv --without-pip .venv
        cp requirements.txt $(echo .venv/lib/*/site-packages)/mylib.py
        """,
    )
    project.settings('setup = "sh -e install.sh"\npython = ".venv/bin/python"')
    triple_cost(project, "requirements.txt")
    outcome = project.check()
    assert (outcome.cost_ratio, outcome.caveats) == (3, "")


def test_a_dependency_bump_in_one_environment_is_pointed_out(project):
    project.write("mylib.py", "COST = 1")
    triple_cost(project, "requirements.txt")
    assert "edits requirements.txt, but both sides ran in one" in project.check().caveats


def test_a_cached_base_gets_its_own_benchmarks_back(project):
    triple_cost(project, "mylib.py")
    project.benchmarks(COSTED.replace("mylib.COST", "mylib.COST * 5"))
    assert project.check("--setup", "true").row("costed")["metrics"][0]["value"] == 15
    project.git("checkout", "benchmarks")
    assert project.check("--setup", "true").cost_ratio == 3


@pytest.mark.parametrize("fault", ["build", "dependency", "import"])
def test_auto_falls_back_to_stored_runs_where_base_is_unusable(project, fault):
    broken = {"build": "pass", "dependency": "import absent_module", "import": "1 / 0"}[fault]
    project.write("mylib.py", f"import os\nCOST = 1\nif 'LATER' in os.environ: {broken}")
    project.benchmarks(COSTED)
    project.branch()
    project.cli("record", project.run().file)
    project.env["LATER"] = "1"
    project.write("mylib.py", "COST = 30")
    setup = ["--setup", "test $CI_BENCH_SIDE = head"] if fault == "build" else []
    outcome = project.check(*setup)
    assert (outcome.row("costed")["method"], outcome.cost_ratio) == ("stored", 30)
    assert "Base cannot be built or run" in outcome.caveats


def test_a_module_that_torch_imports_is_not_taken_from_the_fork_server(project):
    benchmark = COSTED.replace("import mylib", "import torch, tqdm as mylib")
    triple_cost(project, "tqdm.py", benchmark.replace('"python"', '"torch"'))
    assert project.check("--backend", "cpu").cost_ratio == 3


def test_a_native_library_found_in_the_working_tree_stops_the_check(project):
    if sys.platform != "linux":
        pytest.skip("loaded libraries are listed on Linux only")
    project.env["LD_LIBRARY_PATH"] = str(project.root)
    project.write(".gitignore", "*.so\n")
    project.write("mylib.py", "import ctypes; COST = ctypes.CDLL('libcost.so').cost()")
    triple_cost(project, "cost.c", text="int cost(void) {{ return {}; }}")
    build = f"{require_tool('cc')} -shared -fPIC cost.c -o libcost.so"
    project.check("--setup", build).assert_refused(2, "would both import libcost.so")


def test_each_side_builds_torch_extensions_in_its_own_folder(project):
    project.env["TORCH_EXTENSIONS_DIR"] = str(project.outside / "extensions")
    builds_once = """
import os, pathlib
built = pathlib.Path(os.environ["TORCH_EXTENSIONS_DIR"])
if not built.exists():
    built.write_text("{}")
COST = int(built.read_text())
"""
    triple_cost(project, "mylib.py", text=builds_once)
    assert project.check().cost_ratio == 3


def test_a_project_inside_a_folder_named_like_benchmarks(project):
    home = project.write("benchmarking/mylib.py", "COST = 1").parent
    project.benchmarks(COSTED)
    for path in ("benchmarks/bench_main.py", "ci-bench.toml"):
        shutil.move(project.root / path, home)
    project.branch()
    project.write("benchmarking/mylib.py", "COST = 3")
    assert project.cli("check", ".", "--base", "main", cwd=home).cost_ratio == 3


def test_a_dependency_bump_in_pyproject_is_pointed_out(project):
    project.write("mylib.py", "COST = 1")
    triple_cost(project, "pyproject.toml", text='[project]\ndependencies = ["torch=={}"]')
    assert "edits pyproject.toml, but both sides ran in one" in project.check().caveats


def test_a_setup_that_makes_no_interpreter_leaves_base_with_heads(project, environment):
    triple_cost(project, "mylib.py")
    assert project.check("--setup", "true", "--mode", "paired").cost_ratio == 3


def test_an_environment_that_git_does_not_ignore_is_no_part_of_the_change(project, environment):
    (environment / "dependency.py").write_text("VALUE = 1")
    triple_cost(project, "mylib.py", "import dependency\n" + COSTED)
    project.write(".gitignore", "")
    assert project.check().cost_ratio == 3


def test_an_installed_copy_that_only_a_child_imports_stops_the_check(project, environment):
    asks_a_child = """
import subprocess, sys, types
shows = [sys.executable, "-c", "import mylib; print(mylib.COST)"]
mylib = types.SimpleNamespace(COST=int(subprocess.check_output(shows)))
"""
    triple_cost(project, "python/mylib.py", COSTED.replace("import mylib", asks_a_child))
    shutil.copy(project.root / "python/mylib.py", environment)
    project.check().assert_refused(2, "would both import mylib (in a child process)")


def test_an_installed_library_of_edited_sources_is_judged_only_by_stored_runs(project, environment):
    (environment / "mylib-1.0.dist-info").mkdir()
    (environment / "mylib-1.0.dist-info/RECORD").write_text("libk.so,,\n")
    build = [require_tool("cc"), "-shared", "-fPIC", "cost.c", "-o", environment / "libk.so"]
    project.write("pyproject.toml", '[project]\nname = "mylib"')
    project.write("mylib.py", f"import ctypes; COST = ctypes.CDLL('{build[-1]}').cost()")
    triple_cost(project, "cost.c", text="int cost(void) {{ return {}; }}")
    subprocess.run(build, cwd=project.root, check=True)
    outcome = project.check()
    assert (outcome.status, outcome.result.method) == (4, "stored")
    assert "edits cost.c, but both sides use the same libk.so" in outcome.caveats


COUNTS_FILES = """
import pathlib, mylib
mylib.COST *= len(list(pathlib.Path(__file__).parent.glob("data/*")))
"""


def test_a_renamed_data_file_does_not_linger_in_a_check_or_a_search(project):
    project.write("benchmarks/data/old.txt", "")
    triple_cost(project, "mylib.py", COUNTS_FILES + COSTED)
    project.git("mv", "benchmarks/data/old.txt", "benchmarks/data/new.txt")
    project.commit()
    assert project.check().cost_ratio == 3
    found = run_in_process(project, "bisect", "--good=main", "--bad=HEAD", "--format=json")
    assert [row["ratio"] for row in json.loads(found.stdout)["rows"] if row["outcome"]] == [
        pytest.approx(3)
    ]


def test_base_is_built_again_once_setup_installs_a_newer_framework(project, environment):
    log, latest = project.outside / "builds", project.outside / "latest"
    project.write(
        "install.sh",
        f"""
        echo $CI_BENCH_SIDE >> {log}
        cd {environment}
        mkdir -p framework-1.dist-info mylib-1.dist-info
        cp {latest} framework-1.dist-info/METADATA
        echo "Version: $$" > mylib-1.dist-info/METADATA
        """,
    )
    project.write("setup.py", "setup(name='mylib')")
    project.benchmarks(HEALTHY)
    project.branch()
    builds = []
    for version in 1, 1, 2:
        latest.write_text(f"Version: {version}")
        log.write_text("")
        project.check("--setup", "sh -e install.sh", "--budget", "1e-9")
        builds.append(log.read_text().split())
    assert builds == [["base", "head"], ["head"], ["head", "base", "head"]]
