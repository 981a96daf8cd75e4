"""Reach through real checks. Each makes many edits, one for each case."""

import signal

from tests.measure.test_failures import eventually
from tests.scratch_project import HEALTHY

LIBRARY = """
import threading, traceback
from pathlib import Path

def work(): return sum(range(2000))
def untouched(): return traceback.format_stack()  # COMMENT
def edited(): return work() + VALUE
def on_a_thread(): return VALUE
def load_model(): return VALUE
def by_default(size=VALUE): return size
def wrap(function): return lambda: function() + VALUE
def never_run(): return VALUE
def read(): return (Path(__file__).parent / ("sizes" + ".txt")).read_text()

def in_a_thread():
    thread = threading.Thread(target=on_a_thread)
    thread.start()
    thread.join()

class Base:
    def step(self): return work()
class Child(Base):
    OVERRIDE
"""
BENCHMARKS = """
import ctypes, inspect, mylib
from pathlib import Path

model = shared(mylib.load_model)

def case(name, set_up):
    @benchmark(framework="python", name=name, output="ignore")
    def declared(device):
        set_up()
        return mylib.work

case("untouched", mylib.untouched)
case("edited", mylib.edited)
case("thread", mylib.in_a_thread)
case("data", mylib.read)
case("override", lambda: mylib.Child().step())
case("first_user", model)
case("second_user", model)
case("constant", lambda: __import__("settings"))
case("default", mylib.by_default)
case("decorator", lambda: __import__("wrapped").call())
case("on_import", lambda: __import__("tuning"))
case("generated", lambda: __import__("generated"))
case("native", lambda: ctypes.CDLL(str(Path(mylib.__file__).with_name("libwork.so"))))
case("source", lambda: inspect.getsource(__import__("kernels").after_a_traceback()))
"""


def write_library(project, value, override):
    text = LIBRARY.replace("VALUE", str(value)).replace("COMMENT", str(value))
    project.write("mylib.py", text.replace("OVERRIDE", override))
    project.write("sizes.txt", str(value))
    project.write("settings.py", f"SIZE = {value}")
    quoting = "from traceback import *\ndef after_a_traceback(): return format_stack() and kernel"
    project.write("kernels.py", f"{quoting}\ndef kernel(): return {value}")
    project.write("wrapped.py", "import mylib\n@mylib.wrap\ndef call(): return 1")
    project.write("tuning.py", f"import gc\ngc.set_threshold({value}000)")
    project.write("generated.in", f"SIZE = {value}")
    project.write("work.c", f"int work(void) {{ return {value}; }}")
    project.write("tests/test_plain.py", f"def test_plain(): assert {value}")


def reached(outcome):
    return {row.case.benchmark: row.reached for row in outcome.result.rows}


def test_a_case_is_reached_by_whatever_it_uses(project):
    project.benchmarks(BENCHMARKS)
    project.write(".gitignore", "__pycache__\ngenerated.py\n*.so")
    project.settings('setup = "cp generated.in generated.py && cc -shared work.c -o libwork.so"')
    write_library(project, 1, "pass")
    project.branch()
    write_library(project, 2, "def step(self): return work()")
    outcome = project.check()
    found = reached(outcome)
    assert found == dict.fromkeys(found, True) | {"untouched": False}
    assert [dict(one) for one in outcome.result.not_benchmarked] == [
        {"file": "mylib.py", "function": "never_run"}
    ]


def test_a_child_process_may_run_anything(project):
    project.write("mylib.py", "def unused(): return 1")
    project.benchmarks(
        HEALTHY,
        """
        import subprocess

        @benchmark(framework="python")
        def parent(device):
            subprocess.run("true")
            return lambda: sum(range(2000))
        """,
    )
    project.branch()
    project.write("mylib.py", "def unused(): return 2")
    outcome = project.check()
    assert reached(outcome) == {"healthy": False, "parent": True}
    assert outcome.result.not_benchmarked is None


def test_edited_data_that_base_reads_from_the_working_tree_is_not_judged(project):
    project.env["MYLIB_HOME"] = str(project.root)
    project.benchmarks(
        """
        import os
        from pathlib import Path

        @benchmark(framework="python")
        def reads(device):
            Path(os.environ["MYLIB_HOME"], "shared.txt").read_text()
            (Path(__file__).parent.parent / "own.txt").read_text()
            return lambda: sum(range(2000))
        """
    )
    for text in ("base", "head"):
        project.write("shared.txt", text)
        project.write("own.txt", text)
        if text == "base":
            project.branch()
    outcome = project.check()
    assert "Base read the working tree's shared.txt, so" in outcome.caveats
    assert "No regressions" not in outcome.stdout


def test_a_cancelled_check_saves_what_it_has(project):
    started, output = project.outside / "started", project.outside / "output.json"
    project.benchmarks(
        HEALTHY,
        f"""
        import time

        @benchmark(framework="python")
        def endless(device):
            open({str(started)!r}, "w").close()
            time.sleep(600)
        """,
    )
    project.branch()
    process = project.start("check", "--base", "main", "--output", output)
    eventually(started.exists)
    process.send_signal(signal.SIGTERM)
    process.communicate(timeout=60)
    assert process.returncode == 128 + signal.SIGTERM
    reported = project.cli("report", output)
    assert "interrupted" in reported.stdout and "No regressions" not in reported.stdout
