"""One entry for each case, and counts that match the entries."""

import re

import pytest

from ci_bench.judge.acceptance import Slowdowns
from ci_bench.model.comparison import Location
from ci_bench.report.view import build_report
from tests.report.rendered import Page, comment, terminal
from tests.report.results import (
    EXPLANATION,
    SCENES,
    bare,
    comparison,
    measurement,
    metric,
    peak_memory,
    row,
)


def both(*results):
    return Page(comment(*results)).text, terminal(*results).partition("\nReproduce\n")[0]


def test_a_case_stands_once_with_all_of_its_measures():
    [result] = SCENES["measures"]
    only = result.model_copy(update={"rows": result.rows[:1], "command": []})
    for text in both(only):
        assert text.count("generate") == 1
        for phrase in (
            "first token 200 ms → 500 ms, +150% slower",
            "generation 412 tokens/s → 313 tokens/s, 24% worse",
            "peak memory (CUDA allocator) 48.0 MiB → 168 MiB, +250% worse",
            "device time 900 ms → 901 ms (+0.1%)",
            "rest 800 ms → 810 ms (+1.2%)",
            "host overhead",
        ):
            assert text.count(phrase) == 1, phrase


@pytest.mark.parametrize(
    ("rows", "headline"),
    [
        ([row("a", "slower", 2, metrics=[metric("unclear", 0.9)])], "1 regression"),
        (
            [row("a", metrics=[metric("unclear", 0.99), peak_memory(2, "unclear")])],
            "1 not judged; otherwise 2 same",
        ),
        (
            [row("a", "faster", 0.5, metrics=[peak_memory(2, "unclear")])],
            "1 not judged; otherwise 2 same",
        ),
        ([row("a", "faster", 0.5, metrics=[metric("slower", 0.5)])], "1 regression"),
        (
            [row("a", "faster", 0.5, metrics=[metric("faster", 2)])],
            "No regressions: 1 faster, 2 same",
        ),
    ],
)
def test_a_case_counts_once_and_is_listed_once(rows, headline):
    result = comparison(*rows, row("b"), row("c"), command=[])
    text = comment(result)
    assert text.split("**")[1] == headline
    assert text.count("`a`") == 1 and "Other results (2)" in text
    assert len(re.findall(r"  a\b", terminal(result))) == 1


def test_an_accepted_slowdown_does_not_hide_a_measure_without_a_verdict():
    result = comparison(row("a", "slower", 2, metrics=[peak_memory(2, "unclear")]))
    text = comment(Slowdowns.of([result]).accept(result))
    assert text.startswith("⚠️ **1 not judged; otherwise 1 accepted slowdown**")
    assert "peak memory" in text.partition("#### Not judged")[2]


def test_a_removed_case_is_told_once_and_a_template_still_gets_its_caveat():
    assert [text.count("old_kernel") for text in both(*SCENES["regressed"])] == [1, 1]
    assert build_report(SCENES["regressed"]).caveats == ["This change removes old_kernel."]


def sizes(name, count, **fields):
    return [row(f"{name}[n={n}]", "slower", 3 - n / 10, **fields) for n in range(count)]


def test_cases_of_one_benchmark_share_their_cause_and_those_with_another_do_not():
    place = Location(file="other.py", line=3, changed=True)
    other = EXPLANATION.model_copy(
        update={"summary": "A cast, from other.py:3.", "location": place}
    )
    rows = sizes("a", 4)
    for number, explanation in enumerate([EXPLANATION, other, EXPLANATION]):
        rows[number] = rows[number].model_copy(update={"explanation": explanation})
    result = comparison(*rows, *sizes("b", 1, explanation=EXPLANATION), command=[])
    entries = comment(result).split("\n- ")[1:]
    assert [re.findall(r"\w\[n=\d\]", entry) for entry in entries] == [
        ["a[n=0]", "a[n=0]", "a[n=2]", "a[n=3]"],
        ["b[n=0]"],
        ["a[n=1]"],
    ]
    assert entries[0].startswith("**3 regressions** in `a`<br>An added copy")
    for text in both(result):
        assert (text.count("An added copy"), text.count("Profiled in a[n=0].")) == (2, 1)


def test_a_fold_counts_the_cases_that_it_hides():
    rows = [one for name in "abcdefgh" for one in sizes(name, 5)]
    visible = Page(comment(comparison(*rows))).visible
    assert visible.startswith("❌ 40 regressions")
    assert visible.count("5 regressions in") == 6 and "10 more regressions" in visible


def test_what_is_left_out_is_counted_in_cases():
    rows = [row(f"a{n}", "slower", 2, metrics=[metric("slower", 0.5)]) for n in range(100)]
    text = comment(comparison(*rows, command=[]), limit=4000)
    assert f"{100 - text.count('% slower**')} more (regressions: " in text


@pytest.mark.parametrize(
    ("reason", "needed", "advice"),
    [
        ("the budget ended after 4 pairs; too noisy", 71.2, "A budget of 80 s should settle it."),
        ("the budget ended before it was measured", 1300, "A budget of 1500 s should settle it."),
        ("the budget ended before it was measured", None, "Raise budget."),
        ("the run was interrupted after 2 pairs; too noisy", None, "Run it again."),
        ("too noisy to confirm or rule out a slowdown", None, "More budget would not help."),
    ],
)
def test_a_case_without_a_verdict_says_what_to_do(reason, needed, advice):
    head = measurement("a", 1.0, budget_needed=needed)
    result = comparison(bare("a", "unclear", reason=reason, method="paired"), measurements=[head])
    for text in both(result):
        assert advice in text.replace("`", "")
