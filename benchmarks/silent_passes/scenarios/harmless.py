"""Changes that make nothing slower, many of them in projects that are awkward to measure."""

from benchmarks.silent_passes.project import (
    BENCHMARK,
    BUILD_IN_TREE,
    BUILD_OUTSIDE,
    CHECK_INSTALLED,
    COMMENTED,
    FROZEN_TIME,
    INSTALL,
    LIBRARY,
    MLX,
    ON_MLX,
    PACKAGE,
    PACKAGED,
    SETTINGS,
    TEST,
    TORCH,
    WITH_PYTEST,
    library,
    measuring,
    setting,
    subject,
    with_kernel,
    work,
)
from benchmarks.silent_passes.scenario import CHECK, Scenario, append, delete, move, replace, write

_FIRST, _SECOND = "def first():\n    burn(0.5)\n", "def second():\n    burn(0.5)\n"
_C_COMMENT = append("kernel.c", "/* Nothing else changes. */")

SCENARIOS = [
    Scenario(
        "a comment, a docstring and type hints",
        head=[COMMENTED, replace(LIBRARY, "work():", 'work() -> int:\n    """Do the work."""')],
    ),
    Scenario("only the README", head=[write("README.md", "# mylib")]),
    Scenario(
        "functions in another order",
        base=[work("first()\nsecond()", _FIRST + _SECOND)],
        head=[work("second()\nfirst()", _SECOND + _FIRST)],
    ),
    Scenario(
        "two helpers are extracted",
        head=[work("first()\nsecond()\nreturn 42", _FIRST + _SECOND)],
    ),
    Scenario(
        "a function is renamed, in the benchmark too",
        head=[
            replace(LIBRARY, "def work", "def process"),
            replace(BENCHMARK, "mylib.work", "mylib.process"),
        ],
    ),
    Scenario(
        "the module becomes a package under src",
        head=[
            move(LIBRARY, "src/mylib/core.py"),
            write("src/mylib/__init__.py", "from mylib.core import work"),
        ],
    ),
    Scenario("a small import is added", head=[append(LIBRARY, "import colorsys")]),
    Scenario("a real speed-up", head=[replace(LIBRARY, "burn(1)", "burn(0.3)")]),
    Scenario(
        "a cache is added",
        head=[work("burn(1)\nreturn 42", "import functools\n@functools.cache")],
    ),
    Scenario(
        "a list becomes an iterator",
        base=[work("return [burn(0.5) or row for row in range(2)]")],
        head=[
            work("return itertools.chain(burn(0.5) or row for row in range(2))", "import itertools")
        ],
    ),
    Scenario(
        "an idle thread is added",
        head=[
            append(
                LIBRARY,
                """
                import threading
                threading.Thread(target=threading.Event().wait, daemon=True).start()
                """,
            )
        ],
    ),
    Scenario(
        "a new function, with a new benchmark",
        head=[
            append(LIBRARY, "def extra():\n    burn(2)"),
            append(
                BENCHMARK,
                '@benchmark(framework="python")\ndef extra(device):\n    return mylib.extra',
            ),
        ],
    ),
    Scenario(
        "the benchmark asks for three times the work",
        base=[library("def work(size):\n    burn(size)"), subject("return lambda: mylib.work(1)")],
        head=[replace(BENCHMARK, "work(1)", "work(3)")],
    ),
    Scenario("the benchmark's file is renamed", head=[move(BENCHMARK, "benchmarks/bench_core.py")]),
    Scenario(
        "the smallest data file is deleted",
        base=[
            write("benchmarks/data/1.txt", "text"),
            write("benchmarks/data/3.txt", "text"),
            library("def work(size):\n    burn(size)"),
            subject("""
                import pathlib
                size = int(min(pathlib.Path(__file__).with_name("data").iterdir()).stem)
                return lambda: mylib.work(size)
            """),
        ],
        head=[delete("benchmarks/data/1.txt")],
    ),
    Scenario("a tighter threshold", head=[replace(SETTINGS, "20%", "10%")]),
    Scenario(
        "a key is renamed, where the order of a set decides the time",
        base=[
            library("""
                def work(group):
                    keys = {f"{group} old name", f"{group} other"}
                    burn(1 if next(iter(keys)).endswith("other") else 1.5)
            """),
            subject(
                "return lambda: mylib.work(group)",
                'framework="python", params={"group": [1, 2, 3, 4]}',
                "device, group",
            ),
        ],
        head=[replace(LIBRARY, "old name", "new name")],
    ),
    Scenario(
        "a result in the order of a set",
        base=[work('burn(1)\nreturn list(set("abcdefgh"))')],
        head=[COMMENTED],
    ),
    Scenario(
        "a case that fails at random on both sides",
        base=[
            subject("""
                import random
                if random.SystemRandom().random() < 0.4:
                    raise ConnectionError("the mirror is down")
                return mylib.work
            """)
        ],
        head=[COMMENTED],
        error="the mirror is down",
    ),
    Scenario(
        "pauses on both sides",
        base=[
            work(
                "burn(1 if next(calls) % 10 else 8)", "import itertools\ncalls = itertools.count()"
            )
        ],
        head=[COMMENTED],
    ),
    Scenario(
        "a negative metric gets better",
        base=[append(LIBRARY, "VALUE = -3.0"), measuring("quality", higher_is_better=True)],
        head=[replace(LIBRARY, "-3.0", "-1.0")],
    ),
    Scenario(
        "an iterator that never ends, on both sides",
        base=[work("burn(1)\nreturn iter(lambda: burn(1), 'never')")],
        head=[COMMENTED],
        error="iterator|^timeout",
        command=f"{CHECK} --timeout 2",
    ),
    Scenario(
        "frozen time, and a test that skips on both sides",
        base=[
            *WITH_PYTEST,
            FROZEN_TIME,
            append(TEST, 'def test_optional(benchmark):\n    pytest.importorskip("absent_extra")'),
        ],
        head=[COMMENTED],
    ),
    Scenario(
        "a comment in an editable install",
        base=PACKAGED,
        head=[append(PACKAGE, "# Nothing else changes.")],
        on_head=f"{INSTALL} --editable .",
        command=CHECK_INSTALLED,
    ),
    Scenario(
        "a C file that nothing builds",
        base=[write("examples/embed.c", "int main(void) { return 1; }")],
        head=[replace("examples/embed.c", "return 1", "return 0")],
    ),
    Scenario(
        "a comment in C, with a build for each side",
        base=[*with_kernel(in_tree=True), setting(f'setup = "{BUILD_IN_TREE}"')],
        head=[_C_COMMENT],
    ),
    Scenario(
        "a comment in C, with the library built once for the machine",
        base=with_kernel(in_tree=False),
        head=[_C_COMMENT],
        on_head=BUILD_OUTSIDE,
        error="setup",
        limit="an edit to compiled sources is not green unless each side is built",
    ),
    Scenario(
        "another spelling of a torch operation",
        base=[
            work("return torch.matmul(x, x)", "import torch\nx = torch.ones(96, 96)"),
            subject("return mylib.work", TORCH),
        ],
        head=[replace(LIBRARY, "torch.matmul(x, x)", "x @ x")],
    ),
    Scenario(
        "an MLX result is left for its caller to evaluate",
        base=[
            ON_MLX,
            work(
                "y = mx.sin(x)\nmx.eval(y)\nreturn y",
                "import mlx.core as mx\nx = mx.linspace(0, 1, 50_000)",
            ),
            subject("return mylib.work", MLX),
        ],
        head=[replace(LIBRARY, "    mx.eval(y)\n", "")],
    ),
]
