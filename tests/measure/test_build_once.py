"""When one build serves both sides or a later commit, and when each must have its own."""

import os
import shutil
import subprocess
import sys
from unittest import mock

import pytest

from ci_bench.config.project import Project
from ci_bench.measure import build
from ci_bench.measure.selection import Selection
from ci_bench.measure.session import Session
from tests.optional_tools import require_tool
from tests.scratch_project import COSTED

COMPILE = "cc -g -shared -fPIC -DFACTOR=$(cat factor.txt) cost.c -o mylib/cost.so"
LIBRARY = """
import ctypes, pathlib
from mylib.tuning import EXTRA
COST = ctypes.CDLL(pathlib.Path(__file__).with_name("cost.so")).cost() + EXTRA
"""


class Compiled:
    """A library with a real build, which notes the folder in which it runs."""

    def __init__(self, project):
        self.project, self.root, self._log = project, project.root, project.outside / "log"
        project.write(".gitignore", "*.so\n/out\n")
        project.write("cost.c", "int cost(void) { return 10 * FACTOR; }")
        project.write("factor.txt", "1")
        project.write("mylib/__init__.py", LIBRARY)
        project.write("mylib/tuning.py", "EXTRA = 0")
        project.benchmarks(COSTED)

    def set_up_with(self, command=COMPILE, settings=""):
        self.project.settings(f"setup = '''pwd >> {self._log} && {command}'''\n{settings}")
        self.project.branch()

    def builds(self):
        """Name the sides that have run the command since the last call."""
        folders = self._log.read_text().splitlines() if self._log.exists() else []
        self._log.write_text("")
        return ["head" if folder == str(self.root) else "base" for folder in folders]

    def prepare(self):
        """Get both sides ready, as a check does before it starts any worker."""
        project = Project.find(self.root)
        with Session(project, Selection(["benchmarks"])) as session:
            commit = self.project.git("rev-parse", "main")
            assert session.build_base(commit, project.settings) is None
            session._set_up_head()
            self.base = session.base.root
        return self.builds()

    def merge(self):
        self.project.git("branch", "--force", "main", self.project.commit())


@pytest.fixture
def compiled(project, monkeypatch):
    require_tool("cc")
    # Asking every compiler for its version would take most of these tests' time.
    monkeypatch.setattr(build, "toolchain_digest", lambda *_: os.environ.get("CFLAGS", ""))
    with mock.patch.dict(os.environ, project.env, clear=True):
        yield Compiled(project)


def test_one_build_serves_both_sides_and_each_runs_its_own_python(compiled, project):
    compiled.set_up_with()
    project.write("mylib/tuning.py", "EXTRA = 20")
    outcome = project.check()
    assert (outcome.status, outcome.cost_ratio, compiled.builds()) == (1, 3, ["base"])
    project.write("factor.txt", "2")
    assert (project.check().cost_ratio, compiled.builds()) == (4, ["head"])


def test_a_kept_build_replaces_the_one_that_head_has_from_other_sources(compiled, project):
    compiled.set_up_with()
    project.write("factor.txt", "2")
    assert compiled.prepare() == ["base", "head"]
    project.write("factor.txt", "1")
    assert compiled.prepare() == []
    on_head, on_base = (one / "mylib/cost.so" for one in (project.root, compiled.base))
    assert on_head.read_bytes() == on_base.read_bytes()


def test_which_changes_need_a_build(compiled, project):
    project.write("tools/generate.py", "")
    project.write("tools/flags.py", "# None.")
    project.write("unread.h", "")
    compiled.set_up_with(f"git describe --always --dirty && cat tools/*.py && {COMPILE}")
    compiled.prepare()
    harmless = "mylib/tuning.py mylib/new.py mylib/new/deep.py tests/data.json .github/a.yml"
    inputs = "cost.c factor.txt tools/flags.py tools/new.py unread.h new.cu FAST pyproject.toml"
    for path in f"{harmless} {inputs}".split():
        project.write(path, {"factor.txt": "2", "cost.c": "int other;"}.get(path, "\n"))
        assert compiled.prepare() == ([] if path in harmless.split() else ["head"]), path
        project.git("stash", "--include-untracked")
    project.git("update-index", "--assume-unchanged", "factor.txt")
    project.write("factor.txt", "3")
    assert compiled.prepare() == ["head"]


@pytest.mark.parametrize(
    "command",
    [
        "true",
        f"{COMPILE} -DSIDE=$CI_BENCH_SIDE",
        f"{COMPILE} && sh script.sh",
        f"{COMPILE} && mkdir -p out && cp mylib/*.py out",
        f"{COMPILE} && mkdir -p out && ln -f mylib/tuning.py out",
        f"{COMPILE} && echo >> cost.c",
        f"{COMPILE} && mkdir -p out/site-packages && touch out/site-packages/a.pth",
        f"{COMPILE} -Wl,-rpath,$PWD/mylib",
        f'{COMPILE} -DFOLDER=\\"$PWD\\" folder.c',
    ],
)
def test_builds_that_head_cannot_share(compiled, project, command):
    project.write("script.sh", "echo $CI_BENCH_SIDE")
    project.write("folder.c", "const char *kernels = FOLDER;")
    compiled.set_up_with(command)
    project.write("mylib/tuning.py", "EXTRA = 1")
    assert compiled.prepare() == ["base", "head"]


def test_head_is_built_last_into_an_environment_that_both_share(compiled, project):
    env = project.outside / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", env], check=True)
    link = next(env.glob("lib/*/site-packages")) / "mylib.pth"
    compiled.set_up_with(f"{COMPILE} && pwd > {link}", f"python = '{env}/bin/python'")
    assert compiled.prepare() == ["base", "head"]
    assert link.read_text() == f"{project.root}\n"


def test_a_file_system_without_access_times_shares_nothing(compiled, project):
    # To the watch, a read that is wiped out looks like one that was never recorded.
    compiled.set_up_with(f"{COMPILE} && touch -a -d 1970-01-01T00:00:00Z cost.c factor.txt")
    project.write("mylib/tuning.py", "EXTRA = 1")
    assert compiled.prepare() == ["base", "head"]


def test_head_gets_its_own_paths_and_keeps_its_own_files(compiled, project):
    write = "mkdir -p out && ln -sf $PWD/mylib out/link && (test -f out/home || pwd > out/home)"
    compiled.set_up_with(f"{COMPILE} && {write}")
    assert compiled.prepare() == ["base"]
    assert (project.root / "out/home").read_text() == f"{project.root}\n"
    assert (project.root / "out/link").readlink() == project.root / "mylib"
    project.write("out/home", "mine")
    assert compiled.prepare() == ["head"]
    assert (project.root / "out/home").read_text() == "mine"


def test_a_damaged_build_is_not_lent(compiled, project):
    compiled.set_up_with()
    compiled.prepare()
    (compiled.base / "mylib/cost.so").write_text("")
    assert "head" in compiled.prepare()


def test_a_build_follows_base_until_an_input_or_the_toolchain_changes(compiled, project):
    project.write("mylib/old.py", "")
    compiled.set_up_with()
    assert compiled.prepare() == ["base"]
    project.write("mylib/tuning.py", "EXTRA = 5")
    (project.root / "mylib/old.py").rename(project.root / "mylib/new.py")
    compiled.merge()
    assert compiled.prepare() == []
    assert (compiled.base / "mylib/tuning.py").read_text() == "EXTRA = 5"
    assert sorted(one.stem for one in compiled.base.glob("mylib/???.py")) == ["new"]
    project.write("factor.txt", "2")
    compiled.merge()
    assert compiled.prepare() == ["base"]
    os.environ["CFLAGS"] = "-O1"
    assert "base" in compiled.prepare()


def test_a_restored_cache_serves_a_shallow_clone_of_a_later_commit(compiled, project):
    compiled.set_up_with()
    compiled.prepare()
    project.write("mylib/tuning.py", "EXTRA = 5")
    compiled.merge()
    cache, old = project.outside / "cache", project.outside / "old"
    shutil.copytree(cache.rename(project.outside / "saved"), cache)
    project.root.rename(old)
    project.git("clone", "-q", "--depth=1", "-b", "main", old.as_uri(), project.root, cwd=old)
    assert compiled.prepare() == []
    assert (compiled.base / "mylib/tuning.py").read_text() == "EXTRA = 5"
    assert (project.root / "mylib/cost.so").exists()


def test_two_commits_of_one_build_are_checked_out_side_by_side(compiled, project):
    compiled.set_up_with()
    project.write("mylib/tuning.py", "EXTRA = 5")
    later, found = project.commit(), Project.find(project.root)
    with Session(found, Selection(["benchmarks"])) as session:

        def check_out(ref):
            return session.pool.check_out(project.git("rev-parse", ref), found.settings, None)

        with check_out(f"{later}~"):
            pass
        trees = [session.enter_context(check_out(ref)).root for ref in (later, f"{later}~")]
        texts = [(tree / "mylib/tuning.py").read_text() for tree in trees]
    assert (texts, compiled.builds()) == (["EXTRA = 5", "EXTRA = 0"], ["base", "base"])
