"""What base has and head lacks, and slowdowns that have no ratio."""

import math

import pytest

from ci_bench.judge.acceptance import Slowdowns
from ci_bench.judge.outcome import unjudged_in
from ci_bench.judge.paired import judge_pairs
from ci_bench.judge.rows import with_unrecorded
from ci_bench.judge.rule import Policy
from ci_bench.model.comparison import MetricVerdict
from ci_bench.model.run import Measurement, MetricSpec, ProcessSamples
from tests.report.rendered import Page, comment, terminal
from tests.report.results import FILE, bare, case, comparison, row, run, whole_file

RATE = MetricSpec(name="rate", unit="1/s", higher_is_better=True)


def measured(*specs, of=None, peak=None):
    values = {spec.name: [5.0] for spec in specs}
    processes = [
        ProcessSamples(calls=1, seconds=[1.0], metrics=values, pair=pair, peak_bytes=peak)
        for pair in range(8)
    ]
    own = {"processes": processes, "metrics": list(specs), "memory_source": "RSS"}
    return Measurement(case=of or case("a"), backend="cpu", **own)


def idle(of=None, **fields):
    return Measurement(case=of or case("a"), backend="cpu", **fields)


def lacking(base, head):
    rows, _ = judge_pairs(run(*base), run(*head), Policy())
    return [(one.measure.name, one.verdict) for row in rows for one in unjudged_in(row)]


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"name": "speed"}, "removed"),
        ({"unit": "1/ms"}, "unclear"),
        ({"higher_is_better": False}, "unclear"),
    ],
)
def test_a_metric_that_head_renames_or_redefines_is_not_judged(change, verdict):
    assert lacking([measured(RATE)], [measured(RATE.model_copy(update=change))]) == [
        ("rate", verdict)
    ]


def test_a_measure_counts_only_if_base_has_it():
    assert lacking([measured(RATE, peak=9)], [measured()]) == [
        ("rate", "removed"),
        ("peak memory (RSS)", "removed"),
    ]
    assert lacking([measured()], [measured(RATE, peak=9)]) == []


def test_a_case_counts_only_if_base_runs_it():
    skipped = idle(skipped="no")
    assert lacking([measured()], [skipped]) == [("wall time", "skipped")]
    assert lacking([measured()], [idle(whole_file(FILE), skipped="no")]) == [
        ("wall time", "skipped")
    ]
    assert lacking([idle()], [measured()]) == [("wall time", "unclear")]
    assert lacking([idle()], []) == [("wall time", "removed")]
    for base, head in ([skipped], [skipped]), ([], [skipped]), ([skipped], []):
        assert lacking(base, head) == []
    assert lacking([skipped], [measured()]) == lacking([], [measured()]) == []


@pytest.mark.parametrize(
    ("before", "is_judged"),
    [
        ({"source_hash": "1"}, True),
        ({"source_hash": "2"}, False),
        ({"source_hash": "1", "threshold": 0.001}, False),
    ],
)
def test_a_case_that_moves_unedited_is_judged_in_its_new_file(before, is_judged):
    moved = measured(of=case("a", "new.py", source_hash="1"))
    assert (lacking([idle(case("a", "old.py", **before)), moved], [moved]) == []) == is_judged


def test_a_case_that_the_store_lacks_is_new_only_if_its_file_changed():
    rows = [bare(case("a", "edited.py"), "new"), bare(case("a", "same.py"), "new")]
    assert [len(unjudged_in(one)) for one in with_unrecorded(rows, {"edited.py"})] == [0, 1]


def worse(base, head):
    spec = {"name": "loss", "unit": "", "higher_is_better": False}
    found = MetricVerdict(**spec, verdict="slower", base_value=base, value=head)
    return comparison(row("a", metrics=[found], threshold=0.02))


@pytest.mark.parametrize(
    ("head", "values"),
    [(2, "-3.00 → 2.00"), (None, "-3.00 → not finite"), (math.nan, "-3.00 → not finite")],
)
def test_a_slowdown_without_a_ratio_shows_its_two_values(head, values):
    result = worse(-3, head)
    assert f"worse a\nloss {values} on cuda" in Page(comment(result)).visible
    assert values in terminal(result)


@pytest.mark.parametrize("scale", [1, 1e-9])
@pytest.mark.parametrize(
    ("seen", "later", "is_covered"),
    [
        (2, 2.05, True),
        (2, -1, True),
        (2, 3, False),
        (2, math.nan, False),
        (math.nan, math.inf, True),
        (math.nan, 2, False),
    ],
)
def test_accepting_it_covers_a_later_one_that_is_no_worse(seen, later, is_covered, scale):
    saved = Slowdowns.of([worse(-3 * scale, seen * scale)]).model_dump_json()
    [judged] = Slowdowns.model_validate_json(saved).accept(worse(-3 * scale, later * scale)).rows
    assert judged.regressed != is_covered
