"""Which of a project's dependencies the fork server imports for all workers."""

import os
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a fork server")

PACKAGES = {
    "slow": "import time; time.sleep(0.15); os.environ.setdefault('SLOW_MODE', '0')",
    "threaded": "import threading, time\n"
    "threading.Thread(target=time.sleep, args=[600], daemon=True).start()",
    "holding": "log = open(__file__)",
    "added": "",
    "configured": "TEXT = os.path.exists('settings.ini') and open('settings.ini').read()",
    "plugin": "import added",
}
SHOWS_WHICH_ARE_SHARED = """
import os, sys
import mylib

@benchmark(framework="python")
def shows(device):
    loaded = [name for name in {names} if name in sys.modules]
    with open({log!r}, "a") as log:
        print(*[name for name in loaded if sys.modules[name].PID != os.getpid()], file=log)
    return lambda: sum(range(2000))
"""


@pytest.fixture
def shared(project):
    """A function that returns what the workers that set the case up had from their server."""
    (folder := project.outside / "site-packages").mkdir()
    for name, source in PACKAGES.items():
        (folder / f"{name}.py").write_text(f"import os; PID = os.getpid()\n{source}")
    paths = [str(folder), project.env.get("PYTHONPATH")]
    project.env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    log = project.outside / "log"
    project.benchmarks(SHOWS_WHICH_ARE_SHARED.format(names=list(PACKAGES), log=str(log)))
    return lambda: set(log.read_text().splitlines())


def test_what_both_sides_import_is_shared_if_it_is_fit_and_still_counts(project, shared):
    library = "import holding, slow, threaded\ndef load(): {}\nload()"
    project.write("mylib.py", library.format("pass"))
    project.branch()
    project.write("mylib.py", library.format("import added"))
    result = project.check().result
    assert shared() == {"slow"}
    for run in (result.base, result.head):
        assert min(one.import_seconds for one in run.measurements[0].processes) >= 0.15


@pytest.mark.parametrize(
    ("inside", "before"), [("os.environ['SLOW_MODE'] = '1'", ""), ("pass", "os.MODE = 5; ")]
)
def test_nothing_is_shared_if_head_may_prepare_for_a_dependency(project, shared, inside, before):
    library = "import os\ndef prepare(): {}\n{}prepare()\nimport slow"
    project.write("mylib.py", library.format("pass", ""))
    project.branch()
    project.write("mylib.py", library.format(inside, before))
    project.check()
    assert shared() == {""}


def test_a_dependency_that_imports_the_project_is_not_shared(project, shared):
    (project.outside / "site-packages/added.py").write_text("import os, core; PID = os.getpid()")
    project.write("core.py", "")
    project.write("mylib.py", "import added, slow")
    assert project.run().status == 0
    assert shared() == {"slow"}


def test_a_dependency_that_reads_a_file_of_either_side_is_not_shared(project, shared):
    project.write("mylib.py", "import configured, slow")
    settings = project.write("settings.ini", "fast")
    project.branch()
    settings.unlink()
    project.check()
    assert shared() == {"slow"}


def test_a_dependency_does_not_bring_in_the_installed_namesake_of_a_vendored_module(
    project, shared
):
    project.write("vendor/added.py", "import os; PID = os.getpid()")
    project.write("mylib.py", "import sys; sys.path.insert(0, 'vendor'); import plugin, slow")
    assert project.run().status == 0
    assert shared() == {"slow"}


@pytest.mark.parametrize("kind", ["pytest", "asv"])
def test_other_runners_suites_share_their_dependencies_too(project, shared, kind):
    (project.root / "benchmarks/bench_main.py").unlink()
    note = f"import os, slow\nwith open({str(project.outside / 'log')!r}, 'a') as log:\n"
    note += "    print('slow' * (slow.PID != os.getpid()), file=log)\n"
    if kind == "pytest":
        project.write("pytest.ini", "[pytest]\nfilterwarnings = error")
        project.write("conftest.py", "import pytest; pytest.register_assert_rewrite('slow')")
        project.write(
            "benchmarks/test_it.py", note + "def test_it(benchmark): benchmark(os.getcwd)"
        )
    else:
        project.write("asv.conf.json", '{"benchmark_dir": "benchmarks"}')
        project.write("benchmarks/__init__.py", "")
        project.write("benchmarks/suite.py", note + "def time_it(): os.getcwd()")
    outcome = project.run()
    assert outcome.status == 0, outcome.stdout
    assert "slow" in shared()
