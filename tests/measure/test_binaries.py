"""Which binaries are the project's, and when a change to their sources has not been measured."""

import json
import os
from types import SimpleNamespace

import pytest

from ci_bench.config.project import Project
from ci_bench.config.settings import Settings
from ci_bench.errors import UsageError
from ci_bench.git.export import export
from ci_bench.git.repository import Repository
from ci_bench.measure.build import BaseUnusable
from ci_bench.measure.checkout import Checkout
from ci_bench.measure.provenance import Provenance
from ci_bench.worker.redirection import IN_A_CHILD, PROGRAM
from tests.submodule import add_submodule

ELF = "\x7fELF\0"
NAMED = '[project]\nname = "My-Lib"'


class Change:
    """A pull request whose workers are made up, as are its binaries."""

    def __init__(self, project, files, edits):
        self.project, self.site = project, project.outside / "env/lib/python3/site-packages"
        for path, text in (dict.fromkeys(edits, "# 1") | files).items():
            project.write(path, text)
        self.commit, self.base = project.branch(), project.outside / "base"
        export(project.root, self.commit, self.base)
        for path in edits:
            project.write(path, (project.root / path).read_text() + "\n# 2")

    def install(self, name, files, origin=None):
        info = self.site / f"{name}-1.0.dist-info"
        self.project.write(info / "RECORD", "".join(f"{path},,\n" for path in files))
        self.project.write(info / "direct_url.json", json.dumps(origin or {}))
        return [self.project.write(self.site / path, text) for path, text in files.items()][-1]

    def audit(self, on_head, on_base=None, setup=None):
        root, settings = self.project.root, Settings(setup=setup)
        head, base = Checkout(root, root / "unused"), Checkout(self.base, root / "unused")
        project = Project(root, root, settings)
        pool = SimpleNamespace(project=project, settings=settings, working_tree=head)
        provenance = Provenance(pool, head, base, Repository(root).changed_since(self.commit))
        for side, modules in (head, on_head), (base, on_base or on_head):
            provenance.audit(side, {name: str(file) for name, file in modules.items()})
        return " ".join(caveat.message for caveat in provenance.caveats())


@pytest.mark.parametrize(
    "edit",
    ["a.c", "csrc/a.cuh", "a.cu", "src/lib.rs", "a.pyx", "a.metal", "CMakeLists.txt", "Cargo.lock"],
)
def test_a_wheel_of_the_project_is_no_build_for_base(project, edit):
    change = Change(project, {"pyproject.toml": NAMED}, [edit])
    binary = change.install("my_lib", {"mylib/_C.so": ELF})
    with pytest.raises(BaseUnusable, match=rf"edits {edit}, .* same _C.so .*setup = "):
        change.audit({"mylib._C": binary})


@pytest.mark.parametrize(
    "files",
    [
        {"python/setup.py": "NAME = 'my.lib'\nsetuptools.setup(name=NAME)"},
        {"setup.cfg": "[metadata]\nname = my-lib"},
        {"setup.py": "setup(name=computed())", "python/mylib/api.py": "import ctypes"},
    ],
)
def test_a_library_that_a_child_loads_from_a_wheel_even_after_a_setup(project, files):
    change = Change(project, files, ["a.cpp"])
    binary = change.install("my_lib", {"mylib/api.py": "import ctypes", "mylib/libk.dylib": ELF})
    with pytest.raises(BaseUnusable, match="after the `setup` command"):
        change.audit({"mylib/libk.dylib" + IN_A_CHILD: binary}, setup="make")


@pytest.mark.parametrize("evidence", ["module", "copy", "symbols", "program"])
def test_a_binary_that_no_installer_has_recorded(project, evidence):
    source = "PYBIND11_MODULE(fast, m)" if evidence == "module" else ""
    change = Change(project, {"cost.cpp": source, ".gitignore": "build"}, ["cost.cpp"])
    name, file, text = {
        "module": ("fast", "fast.abi3.so", ELF),
        "copy": ("libk.so", "libk.so", ELF),
        "symbols": ("libcost.so", "libcost.so", f"{ELF}cost.cpp\0"),
        "program": ("cost" + PROGRAM, "cost", f"{ELF}cost.cpp\0"),
    }[evidence]
    project.write("build/libk.so", ELF)
    with pytest.raises(BaseUnusable, match=f"same {file}"):
        change.audit({name: project.write(project.outside / "local" / file, text)})


def test_head_alone_needs_a_binary_that_is_newer_than_the_edit(project):
    change = Change(project, {"pyproject.toml": NAMED}, ["a.c"])
    binary = change.install("my_lib", {"mylib/_C.so": ELF})
    head, settings = Checkout(project.root, project.root / "unused"), Settings()
    home = Project(project.root, project.root, settings)
    pool = SimpleNamespace(project=home, settings=settings, working_tree=head)

    def audit():
        Provenance(pool, head, head, ["a.c"]).binaries.audit_alone(head, {"mylib._C": str(binary)})

    audit()
    os.utime(binary, (0, 0))
    with pytest.raises(UsageError, match=r"_C\.so was built before"):
        audit()


def test_third_parties_binaries_are_shared(project):
    files = {"pyproject.toml": NAMED, "cuda.cpp": "PYBIND11_MODULE(_C, m)", "vendor/libz.so": ELF}
    change = Change(project, files | {"backends/torch/__init__.py": "ours"}, ["cuda.cpp"])
    torch = {"torch/__init__.py": "theirs", "torch/_C.so": f"{ELF}cuda.cpp\0"}
    shared = {
        "torch._C": change.install("torch", torch),
        "libcuda.so": project.write(project.outside / "driver/libcuda.so", ELF),
    }
    sides = (shared | {"libz.so": root / "vendor/libz.so"} for root in (project.root, change.base))
    assert change.audit(*sides) == ""


@pytest.mark.parametrize(
    "edit", ["mylib/api.py", "tests/test_a.cpp", "docs/Makefile", "pyproject.toml", "README.md"]
)
def test_an_editable_installs_binary_is_shared_if_its_sources_stand(project, edit):
    change = Change(project, {"pyproject.toml": NAMED, "a.c": ""}, [edit])
    origin = {"url": project.root.as_uri(), "dir_info": {"editable": True}}
    assert change.audit({"mylib._C": change.install("my_lib", {"mylib/_C.so": ELF}, origin)}) == ""


def test_another_package_of_the_repository_is_not_affected(project):
    files = {"one/pyproject.toml": NAMED, "two/setup.py": "setup(name='two')"}
    change = Change(project, files, ["two/a.c"])
    assert change.audit({"mylib._C": change.install("my_lib", {"mylib/_C.so": ELF})}) == ""


def test_python_that_was_compiled_is_a_source(project):
    change = Change(project, {"pyproject.toml": NAMED}, ["python/mylib/hot.py"])
    with pytest.raises(BaseUnusable, match=r"edits python/mylib/hot\.py"):
        change.audit({"mylib.hot": change.install("my_lib", {"mylib/hot.abi3.so": ELF})})


def test_a_wheel_with_an_edited_data_file_is_heads_code(project):
    change = Change(project, {"pyproject.toml": NAMED}, ["python/mylib/sizes.json"])
    module = change.install("my_lib", {"mylib/sizes.json": "", "mylib/__init__.py": ""})
    with pytest.raises(UsageError, match="would both import mylib"):
        change.audit({"mylib": module})


def test_a_binary_older_than_the_edit_leaves_nothing_to_judge(project):
    change = Change(project, {"pyproject.toml": NAMED}, ["a.c"])
    os.utime(binary := change.install("my_lib", {"mylib/_C.so": ELF}), (1, 1))
    with pytest.raises(UsageError, match="was built before"):
        change.audit({"mylib._C": binary})


def test_a_committed_binary_needs_a_build_which_may_change_nothing(project):
    change = Change(project, {"libcost.so": ELF}, ["cost.c"])
    (project.root / "libcost.so").touch()
    sides = [{"libcost.so": root / "libcost.so"} for root in (project.root, change.base)]
    with pytest.raises(BaseUnusable, match="no build between"):
        change.audit(*sides)
    assert "binaries that the sides use are identical" in change.audit(*sides, setup="make")


def test_what_each_side_compiles_as_it_runs_is_its_own(project):
    files = {"pyproject.toml": NAMED, "jit.py": "load('ops/kernel.cu')", ".gitignore": "*.so"}
    change = Change(project, files, ["ops/kernel.cu"])
    sides = [
        {"jit": root / "jit.py", "kernel": project.write(root / "kernel.so", f"{ELF}{root}")}
        for root in (project.root, change.base)
    ]
    assert change.audit(*sides) == ""
    wheel = {"mylib._C": change.install("my_lib", {"mylib/_C.so": ELF})}
    assert "seems to compile as it runs" in change.audit(*(side | wheel for side in sides))


def test_the_files_of_a_submodule_are_part_of_the_change(project):
    submodule = add_submodule(project)
    change = Change(project, {"pyproject.toml": NAMED}, [])
    (submodule / "a.cu").touch()
    project.git("add", "a.cu", cwd=submodule)
    with pytest.raises(BaseUnusable, match=r"edits mylib/a\.cu"):
        change.audit({"mylib._C": change.install("my_lib", {"mylib/_C.so": ELF})})


def test_a_header_affects_a_library_that_names_any_source(project):
    change = Change(project, {"cost.c": ""}, ["steps.h"])
    library = project.write(project.outside / "local/libcost.so", f"{ELF}cost.c\0")
    with pytest.raises(BaseUnusable, match=r"edits steps\.h"):
        change.audit({"libcost.so": library})
