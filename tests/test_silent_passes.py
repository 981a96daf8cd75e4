"""The scoring of `make silent-passes`, on made-up comments, and the form of its scenarios."""

import re
from dataclasses import replace

import pytest

from benchmarks.silent_passes.project import sides
from benchmarks.silent_passes.scenario import Scenario, Topic
from benchmarks.silent_passes.scenarios import TOPICS
from benchmarks.silent_passes.scoring import Observation, score
from benchmarks.silent_passes.table import render

SCENARIO = Scenario("a change", head=[], warning="skips test_a", error="give a `setup`|^timeout")
TICK = "✅ **No regressions: 2 same** · 9f2c41e against 3b7d0a5\n\nRan on box (cpu).\n"
CROSS = "❌ **1 regression** · 9f2c41e against 3b7d0a5\n"
WARNING = "\n#### Caveats\n\n- This change skips test&#95;a.\n"
FOLDED = f"<details><summary>All</summary><details>Inner</details>{WARNING}</details>"


@pytest.mark.parametrize(
    ("seen", "if_slower", "if_harmless"),
    [
        (Observation(0, TICK), "SILENT", "green"),
        (Observation(0, TICK + WARNING), "warned", "warned"),
        (Observation(0, TICK + FOLDED), "SILENT", "green"),
        (Observation(0, TICK + "- This change edits setup.py."), "SILENT", "warned"),
        (
            Observation(0, TICK + "- It is busy.", about_the_machine=["It is busy."]),
            "SILENT",
            "green",
        ),
        (Observation(0, "⚠️ **1 not judged**\n\n| cpu | ✅ 1 same |"), "not green", "warned"),
        (Observation(1, CROSS), "caught", "FAILED"),
        (Observation(1, CROSS, errors=["timeout: after 1 s"]), "caught", "FAILED"),
        (Observation(4, "⚠️ **Inconclusive**"), "not green", "FAILED"),
        (Observation(2, last_words="ci-bench: give a `setup` command"), "not green", "FAILED"),
        (Observation(2, last_words="ci-bench: no such option"), "BROKEN", "BROKEN"),
        (Observation(3, CROSS, "ci-bench: this is a bug in ci-bench"), "BROKEN", "BROKEN"),
        (Observation(1, CROSS, errors=["exception: NameError"]), "BROKEN", "BROKEN"),
        (Observation(1, last_words="No module named ci_bench"), "BROKEN", "BROKEN"),
        (Observation(139, CROSS), "BROKEN", "BROKEN"),
    ],
)
def test_results(seen, if_slower, if_harmless):
    results = [score(SCENARIO, seen, harmless=one).result.value for one in (False, True)]
    assert results == [if_slower, if_harmless]


def test_a_scenario_that_names_no_words_accepts_none():
    bare = Scenario("a change", head=[])
    assert score(bare, Observation(0, TICK + WARNING), harmless=False).result.value == "SILENT"
    assert score(bare, Observation(2, last_words="no"), harmless=False).result.value == "BROKEN"


def test_a_limit_excuses_a_silent_pass_but_not_a_broken_scenario():
    limited = replace(SCENARIO, limit="it is too rare")
    trials = [(SCENARIO, 0, TICK), (limited, 0, TICK), (limited, 139, ""), (limited, 1, CROSS)]
    scores = [score(one, Observation(*seen), harmless=False) for one, *seen in trials]
    assert [one.is_fault for one in scores] == [True, False, True, False]
    table = render([(Topic("stalls", []), one) for one in scores])
    assert "| SILENT (a documented limit: it is too rare) | ✅ No regressions: 2 same |" in table
    assert table.endswith("(4): 1 caught, 1 SILENT, 1 SILENT within documented limits, 1 BROKEN.")


def test_every_scenario_is_a_change_that_compiles():
    scenarios = [one for topic in TOPICS for one in topic.scenarios]
    assert len({one.name for one in scenarios}) == len(scenarios)
    for scenario in scenarios:
        base, head = sides(scenario)
        assert base != head, scenario.name
        for pattern in (scenario.warning, scenario.error):
            re.compile(pattern)
        for path, text in {*base.items(), *head.items()}:
            if path.endswith(".py"):
                compile(text, f"{scenario.name}: {path}", "exec")
