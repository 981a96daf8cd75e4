"""What imported cases need of the verdicts and the report."""

import pytest

from ci_bench.compare.rule import Policy
from ci_bench.compare.stored import compare_runs
from ci_bench.report.view import build_report
from tests.importers.documents import google_benchmark


@pytest.mark.parametrize(
    ("unit", "value", "verdict", "status"),
    [
        ("bytes", 200, "slower", 1),
        ("bytes", 100, "same", 0),
        ("tokens/s", 200, "faster", 0),
        ("tokens/s", 50, "slower", 1),
    ],
)
def test_a_case_with_no_time_has_its_metrics_verdict(convert, unit, value, verdict, status):
    base, head = (convert([{"name": "a", "unit": unit, "value": one}])[0] for one in (100, value))
    judged = compare_runs(base, head, Policy(assumed_noise=0.005))
    report = build_report([judged.model_copy(update={"command": ["ci-bench", "check"]})])
    assert (judged.rows[0].verdict, report.status, report.commands) == (verdict, status, [])
    [entry] = report.regressions + report.improvements + report.others
    assert entry.head == f"{value:.{value < 100:d}f} {unit}"
    assert "no baseline" not in build_report([compare_runs(base, base, Policy())]).headline


def test_scattered_repetitions_raise_no_alarm(convert):
    base, head = (convert(google_benchmark({"a": runs}))[0] for runs in ([1, 1, 2], [1, 2, 2]))
    [row] = compare_runs(base, head, Policy()).rows
    assert (row.ratio, row.verdict) == (pytest.approx(2), "unclear")
