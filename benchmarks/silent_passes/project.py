"""The project that every scenario starts from, and the edits that several of them share.

Both sides return the same values unless a scenario is about that: a changed output would take
the tick away by itself, and so prove nothing about timing.
"""

from textwrap import dedent, indent

from benchmarks.silent_passes.scenario import (
    CHECK,
    Edit,
    Files,
    Scenario,
    append,
    delete,
    edited,
    move,
    replace,
    write,
)

LIBRARY, SETTINGS = "mylib.py", "ci-bench.toml"
BENCHMARK, TEST = "benchmarks/bench_subject.py", "benchmarks/test_subject.py"
_STEADY = "benchmarks/bench_steady.py"
_API = "from ci_bench import Call, Metric, benchmark, skip"


def library(text: str) -> Edit:
    return write(LIBRARY, "from effort import burn", text)


def work(body: str, top: str = "") -> Edit:
    """Write a library that has `top`, and then the function `work` with this body."""
    return library(f"{dedent(top)}\ndef work():\n{_block(body)}")


def subject(body: str, declared: str = 'framework="python"', arguments: str = "device") -> Edit:
    """Write the benchmark that a scenario is about."""
    opening = f"@benchmark({declared})\ndef subject({arguments}):\n"
    return write(BENCHMARK, _API, "import mylib", opening + _block(body))


def measuring(name: str, *, higher_is_better: bool) -> Edit:
    """Write a benchmark with one metric, which is the library's `VALUE`."""
    return subject(f"""
        read = lambda result, seconds: mylib.VALUE
        metric = Metric("{name}", read, unit="points", higher_is_better={higher_is_better})
        return Call(mylib.work, metrics=[metric])
    """)


def setting(line: str) -> Edit:
    return append(SETTINGS, line)


def _block(body: str) -> str:
    return indent(dedent(body).strip("\n"), "    ")


_START = [
    write(".gitignore", "__pycache__\n.ci-bench\n*.egg-info\n*.so\nbuild\ngenerated.py"),
    write(SETTINGS, 'threshold = "20%"\nbudget = 30\nbackend = "cpu"'),
    write(
        "effort.py",
        '''
        def burn(units):
            """Keep a core busy, for very roughly that many milliseconds."""
            for _ in range(int(40_000 * units)):
                pass
        ''',
    ),
    work("burn(1)\nreturn 42"),
    subject("return lambda: mylib.work()"),
    # Without a case that stays the same, a check that lost the subject would be inconclusive for
    # having judged nothing. A real suite has many such cases.
    write(
        _STEADY,
        _API,
        """
        @benchmark(framework="python")
        def steady(device):
            return lambda: sum(range(20_000))
        """,
    ),
]


def sides(scenario: Scenario) -> tuple[Files, Files]:
    """Return the files of base and of head."""
    base = edited({}, [*_START, *scenario.base])
    return base, edited(base, scenario.head)


SLOWER = replace(LIBRARY, "burn(1)", "burn(3)")
COMMENTED = append(LIBRARY, "# Nothing else changes.")

WITH_PYTEST = [
    delete(BENCHMARK),
    delete(_STEADY),
    write("pytest.ini", "[pytest]\nmarkers = slow"),
    write(
        "benchmarks/test_steady.py",
        "def test_steady(benchmark):\n    benchmark(lambda: sum(range(20_000)))",
    ),
    write(
        TEST,
        """
        import pytest
        import mylib
        def test_subject(benchmark):
            assert benchmark(mylib.work) == 42
        """,
    ),
]

# As freezegun does, this also replaces the clocks that modules have imported by name.
FROZEN_TIME = append(
    TEST,
    """
    import itertools, sys, time
    @pytest.fixture(autouse=True)
    def frozen_time(monkeypatch):
        ticks = itertools.count()
        clocks = [time.time, time.monotonic, time.perf_counter]
        for module in list(sys.modules.values()):
            for name, value in list(getattr(module, "__dict__", {}).items()):
                if any(value is clock for clock in clocks):
                    monkeypatch.setattr(module, name, lambda: next(ticks) / 1000)
    """,
)

TORCH, MLX = 'framework="torch"', 'framework="mlx"'
ON_MLX = replace(SETTINGS, '"cpu"', '["cpu", "mlx_cpu"]')

# A package that only an install makes importable, and an environment beside the repository.
PACKAGE = "python/mylib/__init__.py"
PACKAGED = [
    move(LIBRARY, PACKAGE),
    move("effort.py", "python/effort.py"),
    write(
        "setup.py",
        """
        from setuptools import setup
        setup(name="mylib", package_dir={"": "python"}, packages=["mylib"], py_modules=["effort"])
        """,
    ),
]
INSTALL = (
    "python -m venv --without-pip ../env && python -m pip install --quiet --prefix ../env "
    "--ignore-installed --no-index --no-deps --no-build-isolation --disable-pip-version-check"
)
CHECK_INSTALLED = f"{CHECK} --python ../env/bin/python"

KERNEL = """
    #include "kernel.h"
    int work(void) {
        for (volatile long step = 0; step < 1 * STEPS; step++) {}
        return 42;
    }
"""
SLOWER_KERNEL = replace("kernel.c", "1 * STEPS", "3 * STEPS")
BUILD_IN_TREE = "cc -shared -fPIC -o libkernel.so kernel.c"
BUILD_OUTSIDE = 'cc -shared -fPIC -o "$MACHINE/libkernel.so" kernel.c'


def with_kernel(*, in_tree: bool) -> list[Edit]:
    """Make the library call C, from a binary in its checkout or from one on the machine."""
    folder = "os.path.dirname(__file__)" if in_tree else 'os.environ["MACHINE"]'
    loading = f'import ctypes, os\nkernel = ctypes.CDLL({folder} + "/libkernel.so")'
    return [
        write("kernel.h", "#define STEPS 500000"),
        write("kernel.c", KERNEL),
        work("return kernel.work()", loading),
    ]
