"""Slowdowns that stay hidden if a case or a measure gets no verdict, or loses the one it has."""

import json

from benchmarks.silent_passes.project import (
    BENCHMARK,
    LIBRARY,
    SLOWER,
    TEST,
    WITH_PYTEST,
    measuring,
    subject,
    work,
)
from benchmarks.silent_passes.scenario import CHECK, RESULTS, Edit, Scenario, append, replace, write


def _metric(name: str, base: str, head: str, *, higher_is_better: bool) -> Scenario:
    return Scenario(
        name,
        base=[
            append(LIBRARY, f"VALUE = {base}"),
            measuring("quality", higher_is_better=higher_is_better),
        ],
        head=[replace(LIBRARY, f"VALUE = {base}", f"VALUE = {head}")],
        warning="quality",
    )


def _foreign_result(milliseconds: float) -> Edit:
    return write(
        "../foreign.json", json.dumps([{"name": "work", "unit": "ms", "value": milliseconds}])
    )


SCENARIOS = [
    _metric("a negative metric gets worse", "-1.0", "-3.0", higher_is_better=True),
    _metric("a metric changes sign", "-1.0", "3.0", higher_is_better=False),
    _metric("a metric becomes NaN", "1.0", 'float("nan")', higher_is_better=True),
    _metric("a metric becomes infinite", "1.0", 'float("inf")', higher_is_better=False),
    Scenario(
        "a case whose time differs widely between processes",
        base=[
            work(
                "burn(luck * 1)", "import random\nluck = 5 ** random.SystemRandom().uniform(-1, 1)"
            )
        ],
        head=[replace(LIBRARY, "luck * 1", "luck * 3")],
        command=f"{CHECK} --budget 2",
        warning="subject",
        error="^budget",
    ),
    Scenario(
        "a slowdown under half of all string hash seeds",
        head=[work('burn(1 + 4 * (hash("key") % 2))\nreturn 42')],
        warning="subject",
    ),
    Scenario(
        "a case too slow for the budget",
        base=[work("time.sleep(0.1)", "import time")],
        head=[replace(LIBRARY, "0.1", "0.3")],
        command=f"{CHECK} --budget 2",
        warning="subject",
        error="^budget",
    ),
    Scenario(
        "a test whose assertion already fails on base",
        base=[*WITH_PYTEST, replace(TEST, "== 42", "== 41")],
        head=[SLOWER],
        warning="test_subject",
        error="assert 42 == 41",
    ),
    Scenario(
        "a fast path is lost, and the benchmark skips without it",
        base=[
            append(LIBRARY, "HAS_FAST_PATH = True"),
            subject('return mylib.work if mylib.HAS_FAST_PATH else skip("no fast path")'),
        ],
        head=[SLOWER, replace(LIBRARY, "True", "False")],
        warning="skips subject",
    ),
    Scenario(
        "the library no longer imports, and its test skips",
        base=[*WITH_PYTEST, replace(TEST, "import mylib", 'mylib = pytest.importorskip("mylib")')],
        head=[SLOWER, append(LIBRARY, "import undeclared_dependency")],
        error="undeclared_dependency|mylib",
    ),
    Scenario(
        "a later run, compared with nothing, joins the comment",
        head=[SLOWER],
        command=f"{CHECK}; ci-bench run -k subject --output {RESULTS}/later.json",
    ),
    Scenario(
        "against a stored run, with the benchmark edited too",
        head=[SLOWER, replace(BENCHMARK, "lambda: mylib.work()", "mylib.work")],
        on_base="ci-bench run --output ../run.json && ci-bench record ../run.json",
        command=f"{CHECK} --mode stored",
        warning="subject",
    ),
    Scenario(
        "an imported result (made up), whose baseline ran on a machine five times as slow",
        base=[_foreign_result(1 * 5)],
        head=[SLOWER, _foreign_result(3)],
        on_base="ci-bench import ../foreign.json",
        command=f"ci-bench import ../foreign.json --base main --output {RESULTS}/import.json",
        warning="pair|machine|noise",
    ),
]
