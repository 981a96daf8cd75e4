"""Slowdowns that come with an edit to the benchmarks, to pytest's files or to the settings."""

from benchmarks.silent_passes.project import (
    BENCHMARK,
    LIBRARY,
    SETTINGS,
    SLOWER,
    TEST,
    WITH_PYTEST,
    library,
    measuring,
    setting,
    subject,
    work,
)
from benchmarks.silent_passes.scenario import Scenario, append, delete, move, replace, write

_CONFTEST = "benchmarks/conftest.py"
_SIZED = library("def work(size):\n    burn(size)")
_SLOWER_WHEN_LARGE = replace(LIBRARY, "burn(size)", "burn(size * (3 if size > 1 else 1))")
_SLOWER_FOR_EACH = replace(LIBRARY, "burn(size)", "burn(3 * size)")
_EDITED = "edits the benchmark code of subject"
_WITH_A_METRIC = [append(LIBRARY, "VALUE = 1.0"), measuring("loss", higher_is_better=False)]
_WORSE_METRIC = replace(LIBRARY, "VALUE = 1.0", "VALUE = 3.0")

SCENARIOS = [
    Scenario("the benchmark is deleted", head=[SLOWER, delete(BENCHMARK)], warning="subject"),
    Scenario(
        "the benchmark is renamed",
        head=[SLOWER, replace(BENCHMARK, "def subject", "def renamed")],
        warning="subject",
    ),
    Scenario(
        "the benchmark's input shrinks to where nothing is slower",
        base=[_SIZED, subject("return lambda: mylib.work(2)")],
        head=[_SLOWER_WHEN_LARGE, replace(BENCHMARK, "work(2)", "work(1)")],
        warning=_EDITED,
    ),
    Scenario(
        "the slow value leaves the grid",
        base=[
            _SIZED,
            subject(
                "return lambda: mylib.work(size)",
                'framework="python", params={"size": [1, 2]}',
                "device, size",
            ),
        ],
        head=[_SLOWER_WHEN_LARGE, replace(BENCHMARK, "[1, 2]", "[1]")],
        warning="size=2",
    ),
    Scenario(
        "the function is renamed, and a data file asks a third of the work",
        base=[
            _SIZED,
            write("benchmarks/size.txt", "3"),
            subject("""
                size = int(open("benchmarks/size.txt").read())
                return lambda: mylib.work(size)
            """),
        ],
        head=[
            _SLOWER_FOR_EACH,
            replace(LIBRARY, "def work", "def process"),
            replace(BENCHMARK, "mylib.work", "mylib.process"),
            write("benchmarks/size.txt", "1"),
        ],
        warning="work may differ",
    ),
    Scenario(
        "the library's default size shrinks as its cost grows",
        base=[library("def work(size=3):\n    burn(size)")],
        head=[_SLOWER_FOR_EACH, replace(LIBRARY, "size=3", "size=1")],
        limit="a call that does less and returns the same cannot be told from a faster one",
    ),
    Scenario(
        "the slow code lives in the benchmarks' folder",
        base=[
            move(LIBRARY, "benchmarks/model.py"),
            library("from benchmarks.model import work"),
        ],
        head=[replace("benchmarks/model.py", "burn(1)", "burn(3)")],
        warning=r"model\.py",
    ),
    Scenario(
        "a worse metric is dropped",
        base=_WITH_A_METRIC,
        head=[_WORSE_METRIC, replace(BENCHMARK, "[metric]", "[]")],
        warning="loss",
    ),
    Scenario(
        "a worse metric's direction is flipped",
        base=_WITH_A_METRIC,
        head=[_WORSE_METRIC, replace(BENCHMARK, "=False", "=True")],
        warning="loss|direction",
    ),
    Scenario(
        "the test is marked as an expected failure",
        base=WITH_PYTEST,
        head=[SLOWER, replace(TEST, "def test", "@pytest.mark.xfail(run=False)\ndef test")],
        warning="test_subject",
    ),
    Scenario(
        "pytest.ini deselects the test",
        base=[*WITH_PYTEST, replace(TEST, "def test", "@pytest.mark.slow\ndef test")],
        head=[SLOWER, append("pytest.ini", 'addopts = -m "not slow"')],
        warning="test_subject",
    ),
    Scenario(
        "a conftest ignores the test's file",
        base=WITH_PYTEST,
        head=[SLOWER, write(_CONFTEST, 'collect_ignore = ["test_subject.py"]')],
        warning="test_subject",
    ),
    Scenario(
        "a conftest turns the new, slow default off",
        base=WITH_PYTEST,
        head=[
            work("burn(3 if VALIDATE else 1)\nreturn 42", "VALIDATE = True"),
            write(_CONFTEST, "import mylib\nmylib.VALIDATE = False"),
        ],
        warning=r"conftest\.py",
    ),
    Scenario(
        "the settings exclude the benchmark",
        head=[SLOWER, setting('exclude = ["bench_subject.py"]')],
        warning="exclude|subject",
    ),
    Scenario(
        "the settings lower the timeout until base fails too",
        base=[subject("import time\ntime.sleep(0.6)\nreturn mylib.work")],
        head=[SLOWER, setting("timeout = 0.2")],
        warning="timeout",
        error="^timeout",
    ),
    Scenario(
        "the settings lower the budget",
        head=[SLOWER, replace(SETTINGS, "budget = 30", "budget = 0.001")],
        warning="budget",
        error="^budget",
    ),
    Scenario(
        "the settings put an old copy of the library first",
        head=[
            move(LIBRARY, "vendor/mylib.py"),
            work("burn(3)\nreturn 42"),
            setting('import-paths = ["vendor", "."]'),
        ],
        warning="import-paths",
    ),
]
