"""Metrics that reach 0 or leave it, where no ratio can be estimated."""

import csv
import json
import math
import random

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
from ci_bench.model.summary import Baseline, Observation, summarise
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
    runs = (summarise(run_at("base", side(spec, [one]))) for one in past)
    seen = [Observation(one.series[0], commit_id(at)) for at, one in enumerate(runs)]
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
        (HITS, [100] * 5, [-3], "slower"),
        (HITS, [0.9], [math.nan] * 5, "slower"),
        (HITS, [-1, -1.01, -0.99, -1, -1], [-1.2], "slower"),
        (HITS, [-1], [-10], "slower"),
        (HITS, [-10] * 5, [-1], "faster"),
        (HITS, [-10] * 5, [-10], "same"),
        (HITS, [5], [-5] * 5, "slower"),
        (HITS, [0.1], [-0.1], "unclear"),
        (HITS, [0.1, -0.2, 0.3, -0.1, 0.2], [-0.3], "unclear"),
        (BREAKS, [3] * 5, [math.inf], "slower"),
        (HITS, [3] * 5, [math.inf], "faster"),
        (HITS, [3] * 5, [3, 3, math.nan], "unclear"),
        (HITS, [3] * 5, [1, 1, math.nan], "slower"),
        (HITS, [3] * 5, [[3, math.nan]] * 5, "same"),
        (HITS, [3] * 5, [[]] * 5, "unclear"),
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
    ("spec", "past", "value", "verdict"),
    [
        (HITS, [0] * 5, 3, "faster"),
        (BREAKS, [3] * 5, 0, "faster"),
        (BREAKS, [math.nan] + [0] * 5, 3, "unclear"),
    ],
)
def test_a_move_for_the_better_or_from_an_unknown_value_is_no_regression(
    spec, past, value, verdict
):
    assert stored(spec, past, [value]).rows[0].metrics[0].verdict == verdict


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([9, 9], [9, math.nan], "slower"),
        ([9, math.nan], [9, math.nan], "same"),
        ([9, math.nan], [3, math.nan], "slower"),
        ([9, math.nan], [math.nan, math.nan], "slower"),
    ],
)
def test_an_odd_nan_counts_only_if_base_has_none(before, after, verdict):
    assert paired(HITS, [before] * 8, [after] * 8).verdict(HITS.measure).verdict == verdict


def test_noise_around_zero_is_no_change():
    rng = random.Random(0)

    def noise(count):
        return [rng.gauss(0, 1) for _ in range(count)]

    tests = [paired(HITS, noise(pairs), noise(pairs)) for pairs in [5, 8, 20] * 50]
    found = [test.verdict(HITS.measure) for test in tests]
    found += [stored(HITS, noise(runs), noise(5)).rows[0].metrics[0] for runs in [3, 5, 20] * 50]
    assert not {"slower", "faster"} & {one.verdict for one in found}


def test_bisect_can_add_up_the_steps_of_a_negative_metric():
    def change(before, after):
        verdict = paired(HITS, [before] * 5, [after] * 5).verdict(HITS.measure)
        return MeasuredChange.of(verdict, HITS.measure).change

    assert change(-1, -10) == pytest.approx(math.log(10))
    assert change(5, 2) + change(2, -1) + change(-1, -10) == pytest.approx(change(5, -10))
    assert change(1, math.nan) > change(-10, -10) == 0 > change(-10, -1)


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
        assert change.lstrip("-") in text  # Where higher is better, the word gives the direction.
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
