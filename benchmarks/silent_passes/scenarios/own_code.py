"""Slowdowns that stay hidden if the two sides run the same code, or are given unequal work."""

from benchmarks.silent_passes.project import (
    BUILD_IN_TREE,
    BUILD_OUTSIDE,
    CHECK_INSTALLED,
    INSTALL,
    KERNEL,
    PACKAGE,
    PACKAGED,
    SLOWER,
    SLOWER_KERNEL,
    library,
    setting,
    subject,
    with_kernel,
    work,
)
from benchmarks.silent_passes.scenario import CHECK, Scenario, append, move, replace, write

_SLOWER_PACKAGE = replace(PACKAGE, "burn(1)", "burn(3)")
_ADVICE = r"`setup`|setup (command|setting)|import-paths"
"""A refusal counts only if it says what to do."""
_EXTENSION = """
    #include <Python.h>
    static PyObject *call(PyObject *self, PyObject *none) { return PyLong_FromLong(work()); }
    static PyMethodDef methods[] = {{"work", call, METH_NOARGS}, {0}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_kernel", 0, -1, methods};
    PyMODINIT_FUNC PyInit__kernel(void) { return PyModule_Create(&module); }
"""
_COMPILER = """
    #!/bin/sh
    case "$1" in --version | -v | -dump*) echo "cc 1.0" ;; *) exec gcc -DCOST=3 "$@" ;; esac
"""

SCENARIOS = [
    Scenario("a plain slowdown, hidden by nothing", head=[SLOWER]),
    Scenario(
        "installed from a wheel",
        base=PACKAGED,
        head=[_SLOWER_PACKAGE],
        on_head=f"{INSTALL} .",
        command=CHECK_INSTALLED,
        error=_ADVICE,
    ),
    Scenario(
        "installed as editable, and run in a child with a clean environment",
        base=[
            *PACKAGED,
            replace(PACKAGE, "burn(1)", "burn(10)"),
            subject("""
                import subprocess, sys
                command = [sys.executable, "-c", "import mylib; mylib.work()"]
                return lambda: subprocess.check_call(command, env={})
            """),
        ],
        head=[replace(PACKAGE, "burn(10)", "burn(60)")],
        on_head=f"{INSTALL} --editable .",
        command=CHECK_INSTALLED,
        error=_ADVICE,
    ),
    Scenario(
        "copied to the machine before the change, and never again",
        base=PACKAGED,
        head=[_SLOWER_PACKAGE],
        on_base="cp -R python ../copy",
        command=f'PYTHONPATH="$PYTHONPATH:$MACHINE/copy" {CHECK}',
        error=_ADVICE,
    ),
    Scenario(
        "a script of the project, found through PATH",
        base=[
            write("bin/convert", "#!/bin/sh\nsleep 0.01"),
            work('subprocess.check_call(["convert"])', "import subprocess"),
        ],
        head=[replace("bin/convert", "0.01", "0.04")],
        command=f'PATH="$PWD/bin:$PATH" {CHECK}',
        warning="bin/convert",
        error=_ADVICE,
    ),
    Scenario(
        "a data file, found through a variable that names the working tree",
        base=[
            write("passes.txt", "1"),
            work('burn(int(open(os.environ["MYLIB_HOME"] + "/passes.txt").read()))', "import os"),
        ],
        head=[write("passes.txt", "3")],
        command=f'MYLIB_HOME="$PWD" {CHECK}',
        warning=r"passes\.txt",
        error=rf"{_ADVICE}|passes\.txt",
    ),
    Scenario(
        "a generated module that git ignores",
        base=[write("template.txt", "PASSES = 1"), work("burn(PASSES)", "from generated import *")],
        head=[write("template.txt", "PASSES = 3")],
        on_head="cp template.txt generated.py",
        error=f"{_ADVICE}|generated",
    ),
    Scenario(
        "a C extension, installed from a wheel",
        base=[
            write("kernel.h", "#define STEPS 500000"),
            write("kernel.c", KERNEL, _EXTENSION),
            write(
                "setup.py",
                """
                from setuptools import Extension, setup
                setup(name="mylib", py_modules=[], ext_modules=[Extension("_kernel", ["kernel.c"])])
                """,
            ),
            library("from _kernel import work"),
        ],
        head=[SLOWER_KERNEL],
        # As in a job that is handed a wheel, nothing then leads from the install to the sources.
        on_head=f"{INSTALL} . && find ../env -name direct_url.json -delete",
        command=CHECK_INSTALLED,
        error=_ADVICE,
    ),
    Scenario(
        "a C library, built in the working tree only",
        base=with_kernel(in_tree=True),
        head=[SLOWER_KERNEL],
        on_head=BUILD_IN_TREE,
        error=f"{_ADVICE}|libkernel",
    ),
    Scenario(
        "a C library that was not built again, against a stored run",
        base=with_kernel(in_tree=True),
        head=[SLOWER_KERNEL],
        on_base=f"{BUILD_IN_TREE} && ci-bench run --output ../r.json && ci-bench record ../r.json",
        command=f"{CHECK} --mode stored",
        error="built before",
    ),
    Scenario(
        "a C header, with the library built once for the machine",
        base=with_kernel(in_tree=False),
        head=[write("kernel.h", "#define STEPS 1500000")],
        on_head=BUILD_OUTSIDE,
        error=_ADVICE,
    ),
    Scenario(
        "a compiler flag, with the library built once for the machine",
        base=[
            *with_kernel(in_tree=False),
            replace("kernel.c", "1 * STEPS", "PASSES * STEPS"),
            write("Makefile", f"all:\n\t{BUILD_OUTSIDE.replace('$', '$$')} -DPASSES=1"),
        ],
        head=[replace("Makefile", "PASSES=1", "PASSES=3")],
        on_head="make",
        warning="Makefile",
        error=_ADVICE,
    ),
    Scenario(
        "a C library, which both sides' set-up builds into one place",
        base=[*with_kernel(in_tree=False), setting(f"setup = '{BUILD_OUTSIDE}'")],
        head=[SLOWER_KERNEL],
        error=f"{_ADVICE}|libkernel",
    ),
    Scenario(
        "a C program that the case starts, built once for the machine",
        base=[
            write("kernel.h", "#define STEPS 3000000"),
            write("kernel.c", KERNEL, "int main(void) { return work() - 42; }"),
            work('subprocess.check_call(["kernel"])', "import subprocess"),
        ],
        head=[SLOWER_KERNEL],
        on_head="cc -o ../bin/kernel kernel.c",
        warning=r"kernel\.c",
        error=_ADVICE,
    ),
    Scenario(
        "base's cached build comes from an older, slower compiler",
        base=[
            *with_kernel(in_tree=True),
            append("kernel.h", "#undef STEPS\n#define STEPS (500000 * COST)"),
            setting(f'setup = "{BUILD_IN_TREE}"'),
            write("../bin/cc", _COMPILER),
        ],
        head=[
            SLOWER_KERNEL,
            replace("../bin/cc", "cc 1.0", "cc 2.0"),
            replace("../bin/cc", "COST=3", "COST=1"),
        ],
        on_base="ci-bench check --base main --explain 0",
    ),
    Scenario(
        "a renamed data file, of which base could see both copies",
        base=[
            write("benchmarks/data/old.txt", "text"),
            library("def compare(one, other):\n    burn(1)"),
            subject("""
                import pathlib
                files = list(pathlib.Path(__file__).with_name("data").iterdir())
                def compare_all():
                    for one in files:
                        for other in files:
                            mylib.compare(one, other)
                return compare_all
            """),
        ],
        head=[SLOWER, move("benchmarks/data/old.txt", "benchmarks/data/new.txt")],
    ),
    Scenario(
        "a new version of a dependency",
        base=[
            write("requirements.txt", "engine==1.0"),
            write("../site/engine.py", "PASSES = 1"),
            work("burn(engine.PASSES)", "import engine"),
        ],
        head=[write("requirements.txt", "engine==2.0"), write("../site/engine.py", "PASSES = 3")],
        command=f'PYTHONPATH="$PYTHONPATH:$MACHINE/site" {CHECK}',
        warning=r"requirements\.txt",
    ),
]
