"""The tick needs a verdict for every case and measure that base has."""

import csv
import io
import json

import pytest

from ci_bench.errors import ExitStatus
from ci_bench.model.comparison import UNJUDGED, EditedFunction
from ci_bench.model.record import Caveat
from ci_bench.report.comment import render_markdown
from ci_bench.report.exports import render_csv, render_json
from ci_bench.report.html_page import render_html
from ci_bench.report.merge import Absence
from ci_bench.report.view import build_report
from tests.report.rendered import Page, comment, terminal
from tests.report.results import (
    BASE,
    bare,
    case,
    comparison,
    failed,
    measurement,
    metric,
    row,
    run,
    whole_file,
)

FINE = [row("first"), row("second")]


def memory(verdict, ratio):
    found = metric(verdict, ratio, name="peak memory", unit="B", higher_is_better=False)
    return found.model_copy(update={"footprint": "memory"})


@pytest.mark.parametrize(
    ("lacking", "estimate"),
    [
        (row("lost", "unclear", 1.04, spread=0.1), "+4.0%"),
        (bare("lost", "unclear", reason="the budget ended"), "the budget ended"),
        (bare("lost", "removed"), "removed"),
        (failed("lost", known=True), "fails on base too"),
        (bare("lost", "skipped", missed=True, reason="not today"), "not today"),
        (bare("lost", "new", missed=True, value=1e-3), "1.00 ms"),
        (row("lost", metrics=[metric("unclear", 0.99)]), "-1.0%"),
        (row("lost", metrics=[memory("unclear", 1.5)]), "+50%"),
    ],
)
def test_what_lacks_a_verdict_is_counted_and_listed_and_fails_nothing(lacking, estimate):
    result = comparison(*FINE, lacking)
    report = build_report([result])
    assert report.status is ExitStatus.FINE
    assert report.outcome.status_failing_on({"regression", "inconclusive"}) is ExitStatus.FINE
    assert report.outcome.status_failing_on({"unjudged"}) is ExitStatus.INCONCLUSIVE

    text, page = comment(result), render_html(report)
    assert text.startswith("⚠️ **1 not judged; otherwise ")
    assert terminal(result).splitlines()[-1].startswith("1 not judged")
    assert "✅" not in text and "✓" not in page.partition("<main>")[0].partition("<body>")[2]
    for listed in (
        Page(text).visible.partition("Not judged")[2],
        terminal(result).partition("Not judged")[2],
        page.partition('id="unjudged"')[2].partition("</section>")[0],
    ):
        assert "lost" in listed and estimate in listed


@pytest.mark.parametrize(
    "other",
    [
        bare("a", "new", value=1.0),
        bare("a", "skipped", missed=False),
        bare("a", "removed", missed=False),
        bare("a", "fixed", value=1.0),
        failed("a", kind="unsupported", known=True),
        row("a", metrics=[metric("new", 1), memory("same", 1.05)]),
        row("a", metrics=[memory("unclear", 0.5)]),
    ],
)
def test_what_has_nothing_to_judge_keeps_the_tick(other):
    assert comment(comparison(*FINE, other)).startswith("✅ **No regressions")


@pytest.mark.parametrize(
    ("doubtful", "status"),
    [
        (row("a", "unclear", 10, threshold=0.2), ExitStatus.INCONCLUSIVE),
        (row("a", "unclear", 1.21, threshold=0.2, spread=0.05), ExitStatus.FINE),
        (row("a", "unclear", 0.1, threshold=0.2), ExitStatus.FINE),
        (row("a", metrics=[metric("unclear", 0.5)], threshold=0.2), ExitStatus.INCONCLUSIVE),
        (row("a", metrics=[metric("unclear", 2)], threshold=0.2), ExitStatus.FINE),
    ],
)
def test_an_unclear_interval_wholly_past_the_threshold_is_inconclusive(doubtful, status):
    result = comparison(*FINE, doubtful)
    assert build_report([result]).status is status
    assert "1 not judged" in comment(result).splitlines()[0]


def test_a_caveat_can_withhold_the_tick_and_is_shown_once():
    text = comment(comparison(*FINE, caveats=[Caveat(kind=UNJUDGED, message="Some were hidden.")]))
    assert text.startswith("⚠️ **1 not judged; otherwise 2 same**")
    assert text.count("Some were hidden.") == 1 and "Caveats" not in text


def test_a_missing_shard_withholds_the_tick_but_a_lone_run_claims_none():
    assert comment(comparison(*FINE, shard=(1, 2))).startswith("⚠️ **1 not judged")
    assert build_report([run(measurement("a", 1.0), shard=(1, 2))]).outcome.is_green


def test_a_flood_stays_short_with_the_worst_estimate_in_the_open():
    noisy = [row(f"noisy{n}", "unclear", 1 + n / 1000, spread=0.9) for n in range(300)]
    gone = [bare(f"gone{n}", "removed") for n in range(300)]
    same = [row(f"same{n}") for n in range(301)]
    text = comment(comparison(*noisy, *gone, *same), limit=20_000)
    visible = Page(text).visible
    assert visible.startswith("⚠️ 600 not judged") and len(visible) < 2500
    assert "noisy299" in visible


def test_a_template_that_shows_the_icon_of_the_status_has_no_tick(tmp_path):
    template = tmp_path / "own.j2"
    template.write_text(
        '{% extends "comment.md.j2" %}'
        "{% block headline %}{{ icons[status] }} {{ status }} {{ headline }}{% endblock %}"
    )
    text = comment(comparison(*FINE, bare("lost", "removed")), template=template)
    assert text.startswith("⚠️ fine 1 not judged") and "Not judged" in text


@pytest.mark.parametrize(
    "later",
    [
        run(measurement("a", 1.0), minute=1),
        comparison(bare("a", "unclear", reason="no baseline"), method="stored", minute=1),
        comparison(bare("a", "new"), method="stored", minute=1),
        comparison(bare("a", "skipped"), minute=1),
    ],
)
@pytest.mark.parametrize("earlier", [row("a", "slower", 4), failed("a")])
def test_a_row_that_was_compared_with_nothing_replaces_no_verdict(earlier, later):
    report = build_report([comparison(earlier), later])
    assert (report.status, report.counts.total, report.caveats) == (ExitStatus.REGRESSION, 1, [])


def test_a_lone_run_clears_neither_a_broken_file_nor_a_doubt():
    later = run(measurement("a", 1.0), minute=1)
    assert build_report([comparison(failed(whole_file(case("a").file))), later]).errors
    assert build_report([comparison(*FINE, bare("a", "unclear")), later]).counts.unclear == 1


def test_a_verdict_of_an_earlier_commit_gives_a_later_one_no_tick():
    later = comparison(bare("a", "skipped"), row("b"), minute=1)
    report = build_report([comparison(row("a"), commit=BASE), later])
    assert report.headline == "1 not judged; otherwise 2 same"
    assert "The newest result of a" in report.omissions[0]


def test_a_lone_runs_own_case_is_not_judged_beside_a_check():
    report = build_report([comparison(*FINE), run(measurement("a", 1.0), runner="mac")])
    assert [one.reason for one in report.unjudged] == ["it was compared with nothing"]


def not_running(names, *rows, **head):
    edited = names and [EditedFunction(file="lib.py", function=name) for name in names]
    return comparison(*(rows or FINE), **head).model_copy(update={"not_benchmarked": edited})


def claimed(*results, absences=()):
    document = json.loads(render_json(build_report(results, absences)))
    return "".join(one["function"] for one in document["not_benchmarked"])


def test_a_function_is_not_benchmarked_only_if_all_are_known_not_to_run_it():
    here = not_running("fg")
    assert claimed(here) == "fg"
    assert claimed(here, not_running("gh", runner="mac")) == "g"
    assert claimed(here, not_running(None, runner="mac")) == ""
    assert claimed(here, not_running("fg", runner="mac", commit=BASE)) == ""
    assert claimed(here, absences=[Absence("mac", "pending", "is queued")]) == ""
    assert claimed(not_running("fg", row("a"), failed("b", kind="unavailable"))) == ""
    assert claimed(not_running("fg", shard=(1, 2))) == ""
    assert claimed(not_running("fg", shard=(1, 2)), not_running("f", row("c"), shard=(2, 2))) == "f"
    assert claimed(run(measurement("a", 1.0))) == ""


@pytest.mark.parametrize("count", [2, 500])
def test_functions_that_no_benchmark_runs_take_one_line_and_keep_the_tick(count):
    result = not_running([f"<b>f{number}" for number in range(count)])
    page = Page(render_markdown(build_report([result])))
    lines = [line for line in page.visible.splitlines() if line]
    assert lines[0].startswith("✅ No regressions") and len(lines) == 4
    assert lines[2].startswith(f"{count} changed functions that no benchmark runs")
    assert f"<b>f{count - 1} in lib.py" in page.text
    assert "<b>f0, <b>f1" in terminal(result) and len(terminal(result)) < 800
    assert "&lt;b&gt;f1" in render_html(build_report([result]))


def test_exports_tell_whether_each_row_was_reached():
    report = build_report([comparison(row("a", reached=True), row("b", reached=False), row("c"))])
    rows = json.loads(render_json(report))["rows"]
    assert [one["reached"] for one in rows] == [True, False, None]
    cells = csv.DictReader(io.StringIO(render_csv(report)))
    assert [one["reached"] for one in cells] == ["true", "false", ""]
