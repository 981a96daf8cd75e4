"""Every Python process that base starts imports base's code, however head was installed."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import ci_bench
from ci_bench.worker import libraries
from ci_bench.worker.imports import source_within
from ci_bench.worker.redirection import FOLDER_VARIABLE, IN_A_CHILD, ISOLATED, PROGRAM

WORKER = """
import json, multiprocessing, os, pathlib, subprocess, sys
from ci_bench.worker.imports import enter_checkout, other_used_files

def side():
    import mylib.inner
    return mylib.inner.SIDE

def ask(*command, **options):
    return subprocess.check_output(command, text=True, **options).strip()

SHOW, python = "import mylib.inner; print(mylib.inner.SIDE)", sys.executable
if __name__ == "__main__":
    root, head = map(pathlib.Path, sys.argv[1:3])
    os.chdir(root)
    enter_checkout(root, ["."], head)
    print(json.dumps([eval(sys.argv[3]), other_used_files()]))
"""
# Like those of meson-python and scikit-build-core: first in line, with a table of head's files.
HOOK = """
import importlib.machinery, importlib.util, sys
class Loader(importlib.machinery.SourceFileLoader): pass
FOLDER = "{head}/python/mylib"
FILES = {{"mylib": FOLDER + "/__init__.py", "mylib.inner": FOLDER + "/inner.py"}}
class Finder:
    def find_spec(name, path, target=None):
        if name in FILES:
            return importlib.util.spec_from_file_location(
                name, FILES[name], loader=Loader(name, FILES[name]),
                submodule_search_locations=["{site}/built"] if name == "mylib" else None,
            )
sys.meta_path.insert(0, Finder)
"""


class Sides:
    def __init__(self, folder):
        self.folder, self.head, self.base = folder, folder / "head", folder / "base"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
        self.python, self.site = folder / "env/bin/python", next(folder.glob("env/lib/*/site-*"))
        for side in "head", "base":
            self.write(f"{side}/python/mylib/__init__.py", "")
            self.write(f"{side}/python/mylib/inner.py", f"SIDE = {side!r}")
        self.write("worker/main.py", WORKER)
        (folder / "worker/ci_bench").symlink_to(Path(ci_bench.__file__).parent)
        self.variables = {"PATH": os.defpath, FOLDER_VARIABLE: str(folder / "bytecode")}

    def write(self, path, text):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text))
        file.chmod(0o755)

    def install_hook(self):
        self.write(self.site / "hook.py", HOOK.format(head=self.head, site=self.site))
        self.write(self.site / "hook.pth", "import hook")

    def evaluate(self, expression, root=None):
        command = [self.python, self.folder / "worker/main.py", root or self.base, self.head]
        printed = subprocess.check_output([*command, expression], env=self.variables)
        value, self.used = json.loads(printed)
        return value


@pytest.fixture
def sides(tmp_path):
    return Sides(tmp_path.resolve())


def test_every_way_to_start_python(sides):
    sides.install_hook()
    show = "import mylib.inner; print(mylib.inner.SIDE)"
    sides.write("base/script.py", show)
    sides.write("env/bin/tool", f"#!{sides.python}\n{show}")
    ways = [
        "ask(python, 'script.py')",
        "ask(python, '-m', 'script')",
        "ask(python, '-c', SHOW, cwd='/')",
        "ask(sys.prefix + '/bin/tool')",
        "ask(python + ' script.py', shell=True)",
        "ask(python, '-c', SHOW, env={})",
        "ask(python, '-c', SHOW, env={**os.environ, 'PYTHONPATH': str(head / 'python')})",
        "ask(python, '-c', f'import os; os.system(\"{python} script.py\")')",
        "multiprocessing.get_context('spawn').Pool(1).apply(side)",
        "multiprocessing.get_context('forkserver').Pool(1).apply(side)",
    ]
    assert sides.evaluate(f"[{', '.join(ways)}]") == ["base"] * len(ways)
    assert sides.used["mylib.inner" + IN_A_CHILD] == f"{sides.base}/python/mylib/inner.py"


@pytest.mark.parametrize("links", [False, True])
def test_a_path_file_even_to_a_tree_of_links(sides, links):
    folder = sides.head / ("build/editable" if links else "python")
    if links:
        (folder / "mylib").mkdir(parents=True)
        for name in "__init__.py", "inner.py":
            (folder / "mylib" / name).symlink_to(sides.head / "python/mylib" / name)
    sides.write(sides.site / "mylib.pth", str(folder))
    assert sides.evaluate("[side(), ask(python, '-c', SHOW)]") == ["base", "base"]


def test_a_hook_keeps_its_built_files_and_base_its_own_layout(sides):
    sides.install_hook()
    sides.write(sides.site / "built/generated.py", "N = 7")
    (sides.base / "python/mylib/inner.py").unlink()
    sides.write("base/python/mylib/inner/__init__.py", "SIDE = 'a package'")
    found = sides.evaluate("[side(), __import__('mylib.generated').generated.N]")
    assert found == ["a package", 7]


def test_both_sides_cache_bytecode_alike_whatever_the_hook_does(sides):
    sides.install_hook()
    loader = "ask(python, '-c', 'import mylib; print(type(mylib.__loader__).__name__)')"
    assert {sides.evaluate(loader, root) for root in (sides.head, sides.base)} == {
        "ScratchCachedLoader"
    }


def test_an_existing_sitecustomize_still_runs_and_cannot_lead_to_head(sides):
    adds_head = f"import sys; sys.path.insert(0, '{sides.head}/python'); MARK = 'ran'"
    sides.write("custom/sitecustomize.py", adds_head)
    sides.variables["PYTHONPATH"] = str(sides.folder / "custom")
    asks = "ask(python, '-c', SHOW + '; import sitecustomize; print(sitecustomize.MARK)')"
    assert sides.evaluate(asks).split() == ["base", "ran"]


def test_programs_come_from_the_checkout_and_are_reported(sides):
    for side in "head", "base":
        sides.write(f"{side}/tools/which", f"#!/bin/sh\necho {side}")
    sides.variables["PATH"] = f"{sides.head}/tools:{os.defpath}"
    assert sides.evaluate("[ask('which'), ask(python, '-c', 'print(1)', '-I')]") == ["base", "1"]
    assert sides.used["which" + PROGRAM] == f"{sides.base}/tools/which"
    assert "python" + ISOLATED not in sides.used
    sides.evaluate("ask(python, '-u', '-I', '-c', '')")
    assert "python" + ISOLATED in sides.used


def test_an_environment_in_the_checkout_is_no_source(tmp_path):
    (tmp_path / "env/bin").mkdir(parents=True)
    (tmp_path / "env/bin/python3").touch()
    paths = ["env/bin/tool", "env/lib/libz.so", "lib/libz.so", "bin/tool"]
    assert [path for path in paths if source_within(f"{tmp_path}/{path}", tmp_path)] == paths[2:]


def test_on_macos_dyld_is_asked_for_the_libraries(tmp_path, monkeypatch):
    files = [tmp_path / "python", tmp_path / "libcost.dylib", tmp_path / "site-packages/a/_C.so"]
    files[2].parent.mkdir(parents=True)
    for file in files:
        file.touch()
    images = [*map(os.fsencode, files), None, b"/usr/lib/libSystem.B.dylib"]

    def dyld(name):
        """Stand in for the process's own symbols."""

    dyld._dyld_image_count = lambda: len(images)
    dyld._dyld_get_image_name = lambda index: images[index]
    monkeypatch.setattr("ctypes.CDLL", lambda name: dyld)
    monkeypatch.setattr(sys, "platform", "darwin")
    assert libraries.native_libraries() == {
        "libcost.dylib": str(files[1].resolve()),
        "a/_C.so": str(files[2].resolve()),
    }
