"""Metrics that reach 0 or leave it, where no ratio can be estimated."""

import csv
import json
import math

import pytest

from ci_bench.bisect.model import Answer, Bisection, CaseMeasure, MeasuredChange, Step
from ci_bench.bisect.report import render_bisection_json
from ci_bench.judge.acceptance import Slowdowns
from ci_bench.judge.paired import judge_pairs
from ci_bench.judge.rule import Policy
from ci_bench.judge.sequential import SequentialTest
from ci_bench.judge.stored import judge_stored
from ci_bench.model.comparison import Comparison
from ci_bench.model.files import serialise
from ci_bench.model.run import MetricSpec, ProcessSamples, Run
from ci_bench.model.summary import Baseline, Observation
from ci_bench.report.exports import render_csv, render_json
from ci_bench.report.html_page import render_html
from ci_bench.report.view import build_report
from tests.judge.simulated_pairs import CASE, measurement
from tests.report.rendered import Page, comment, terminal
from tests.store.runs import commit_id, run_at

HITS = MetricSpec(name="hits", unit="", higher_is_better=True)
BREAKS = MetricSpec(name="breaks", unit="", higher_is_better=False)


def side(spec, workers):
    """Each worker is one value, or the list of its rounds."""
    rounds = [one if isinstance(one, list) else [one] for one in workers]
    processes = [
        ProcessSamples(calls=1, seconds=[1.0] * len(one), metrics={spec.name: one}, pair=pair)
        for pair, one in enumerate(rounds)
    ]
    return measurement([], metrics=[spec]).model_copy(update={"processes": processes})


def stored(spec, past, workers):
    """`past` is newest first."""
    head = run_at("head", side(spec, workers))
    seen = [Observation(side(spec, [one]), commit_id(at)) for at, one in enumerate(past)]
    key = head.measurements[0].key
    baseline = Baseline(commit=seen[0].commit, latest={key: seen[:1]}, history={key: seen})
    rows, caveats = judge_stored(head, baseline, Policy(), lambda series: True)
    return Comparison(method="stored", head=head, rows=rows, caveats=caveats)


def paired(spec, before, after):
    return SequentialTest(side(spec, before), side(spec, after), 0.02, 0.001)


@pytest.mark.parametrize(
    ("spec", "past", "workers", "verdict"),
    [
        (HITS, [100] * 5, [0], "slower"),
        (HITS, [100], [0], "slower"),
        (HITS, [0.9, 0.8], [0], "slower"),
        (HITS, [1] * 5, [0], "slower"),
        (HITS, [100] * 5 + [0] * 5, [0], "slower"),
        (HITS, [2], [0], "unclear"),
        (HITS, [2, 1, 3, 1, 2], [0], "unclear"),
        (HITS, [100] * 6 + [0, 100], [0], "unclear"),
        (HITS, [100] * 5, [0, 0, 100], "unclear"),
        (HITS, [100] * 5, [-3], "unclear"),
        (BREAKS, [0] * 5, [3], "slower"),
        (BREAKS, [0] * 5 + [7] * 5, [3], "slower"),
        (BREAKS, [0], [3], "unclear"),
        (BREAKS, [0] * 4, [3], "unclear"),
        (BREAKS, [0] * 6 + [1], [3], "unclear"),
        (BREAKS, [0] * 6 + [1, 0] * 5, [3], "unclear"),
        (BREAKS, [0] * 5, [3, 3, 0], "unclear"),
        (BREAKS, [0] * 5, [0], "same"),
    ],
)
def test_against_stored_runs(spec, past, workers, verdict):
    comparison = stored(spec, past, workers)
    [metric] = comparison.rows[0].metrics
    assert metric.verdict == verdict
    told = any(spec.name in one.metric for one in build_report([comparison]).unjudged)
    assert told == (verdict == "unclear")


@pytest.mark.parametrize(
    ("spec", "past", "value"),
    [(HITS, [0] * 5, 3), (BREAKS, [3] * 5, 0), (BREAKS, [math.nan] + [0] * 5, 3)],
)
def test_a_move_for_the_better_or_from_an_unknown_value_is_no_regression(spec, past, value):
    assert stored(spec, past, [value]).rows[0].metrics[0].verdict == "unclear"


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([0] * 5, [3] * 5, "slower"),
        ([[0, 0, 3]] * 5, [[3, 3, 3]] * 5, "slower"),
        ([0] * 4, [3] * 4, "unclear"),
        ([0, 0, 0, 0, 3], [3] * 5, "unclear"),
        ([0] * 5, [3, 3, 3, 3, 0], "unclear"),
        ([0] * 5, [0] * 5, "same"),
    ],
)
def test_in_pairs(before, after, verdict):
    assert paired(BREAKS, before, after).verdict(BREAKS.measure).verdict == verdict


@pytest.mark.parametrize(
    ("spec", "before", "after", "change", "ratio"),
    [(HITS, 100, 0, "-100%", 0), (BREAKS, 0, 3, "from 0", None)],
)
def test_every_format_shows_it(spec, before, after, change, ratio):
    saved = Comparison.model_validate_json(serialise(stored(spec, [before] * 5, [after])))
    report = build_report([saved])
    [entry] = report.regressions
    assert (report.status, entry.change, entry.interval) == (1, change, "")
    for text in terminal(saved), Page(comment(saved)).visible, render_html(report):
        assert change in text
    [row] = json.loads(render_json(report), parse_constant=pytest.fail)["rows"]
    assert (row["metrics"][0]["verdict"], row["metrics"][0]["ratio"]) == ("slower", ratio)
    [line] = csv.DictReader(render_csv(report).splitlines())
    assert line[f"metric.{spec.name} ().verdict"] == "slower"


def test_bisect_can_follow_a_metric_that_leaves_zero():
    still, left = (paired(BREAKS, [0] * 5, [one] * 5).verdict(BREAKS.measure) for one in (0, 3))
    assert (
        MeasuredChange.of(still, BREAKS).change
        == 0
        < MeasuredChange.of(left, BREAKS).change
        < math.inf
    )
    good, bad = commit_id(0), commit_id(1)
    found = [
        (
            CaseMeasure(CASE, "cpu", BREAKS.measure),
            Answer(left, [Step(good, [bad], left, 1)], False, []),
        )
    ]
    printed = render_bisection_json(Bisection(good, bad, 1, None, found, [], {}, {}, []))
    [row] = json.loads(printed)["rows"]
    assert (row["commit"], row["ratio"], row["steps"][0]["interval"]) == (bad, None, None)


@pytest.mark.parametrize(
    ("spec", "before", "accepted", "later", "covered"),
    [(HITS, 9, 0, 0, True), (BREAKS, 0, 3, 3, True), (BREAKS, 0, 3, 4, False)],
)
def test_an_accepted_move_survives_a_push_unless_it_grows(spec, before, accepted, later, covered):
    def checked(value):
        base, head = (
            Run(runner="box", measurements=[side(spec, [one] * 5)]) for one in (before, value)
        )
        return Comparison(method="paired", head=head, rows=judge_pairs(base, head, Policy())[0])

    again = checked(later)
    assert again.rows[0].regressed
    [row] = Slowdowns.of([checked(accepted)]).model_copy(update={"results": []}).accept(again).rows
    assert row.regressed != covered
