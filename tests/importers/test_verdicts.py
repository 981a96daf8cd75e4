"""What imported cases need of the verdicts and the report."""

import pytest

from ci_bench.judge.rule import Policy
from ci_bench.judge.stored import compare_runs
from ci_bench.report.view import build_report
from tests.importers.documents import entry, google_benchmark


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


@pytest.mark.parametrize(
    "unit", ["GFLOPs", "gflops", "errors/s", "cache misses/s", "USD/hour", "%", "Score", "points"]
)
@pytest.mark.parametrize("value", [25, 400])
def test_a_unit_that_may_point_either_way_is_judged_only_with_a_flag(convert, unit, value):
    def verdict(**flags):
        runs = (convert([{"name": "a", "unit": unit, "value": v}], **flags) for v in (100, value))
        (base, _), (head, _) = runs
        assert any("left out" in one.message for one in head.caveats) == (not flags)
        return compare_runs(base, head, Policy()).rows[0].verdict

    assert verdict() == "skipped"
    assert verdict(lower_is_better=[unit]) == ("slower" if value > 100 else "faster")
    assert verdict(higher_is_better=["a"]) == ("faster" if value > 100 else "slower")


def test_no_format_guesses_which_way_flops_point(convert):
    benches = [{"name": "a", "unit": unit, "value": 4} for unit in ("GFLOPs", "GFLOPs/s")]
    counters = google_benchmark({"a": [1]})
    counters["benchmarks"][0] |= {"GFLOPs": 4, "GFLOPs/s": 4}
    table = "commit,time,a (GFLOPs),b (GFLOPs/s)\nabcd,2025-01-05T09:30:00Z,4,4\n"
    for document in benches, {"entries": {"A": [entry(benches, tool="go")]}}, counters, table:
        run, warnings = convert(document)
        [measured] = run.measurements
        assert [one.name for one in measured.metrics] == ["GFLOPs/s"]
        assert any("left out" in one for one in warnings)


def test_pyperf_skips_a_benchmark_in_such_a_unit(convert):
    benchmark = {"metadata": {"name": "a", "unit": "GFLOPs"}, "runs": [{"values": [4]}]}
    run, _ = convert({"benchmarks": [benchmark]})
    assert "which way is better" in run.measurements[0].skipped


@pytest.mark.parametrize(
    ("ratio", "verdict"),
    [
        (0.3, "faster"),
        *((one, "unclear") for one in (0.45, 0.55, 0.75, 1, 1.5, 1.9)),
        (2, "slower"),
    ],
)
def test_one_run_claims_only_what_a_busy_machine_cannot_do(convert, ratio, verdict):
    base, head = (convert(google_benchmark({"a": [one] * 20}))[0] for one in (1, ratio))
    [row] = compare_runs(base, head, Policy()).rows
    assert row.verdict == verdict
    assert (row.interval[0] < 1 < row.interval[1]) == (verdict == "unclear")
    assert ("5 stored runs" in (row.reason or "")) == (verdict == "unclear")


@pytest.mark.parametrize(
    ("unit", "value", "verdict"),
    [("tokens/s", 180, "unclear"), ("tokens/s", 49, "slower"), ("bytes", 150, "slower")],
)
def test_the_machines_speed_moves_rates_but_not_sizes(convert, unit, value, verdict):
    base, head = (convert([{"name": "a", "unit": unit, "value": one}])[0] for one in (100, value))
    assert compare_runs(base, head, Policy()).rows[0].verdict == verdict
