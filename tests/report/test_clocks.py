"""Wall time beside device time: which can fail a check, and what the report says has grown."""

import io

import pytest

from ci_bench.judge.acceptance import Slowdowns
from ci_bench.judge.clocks import with_clock
from ci_bench.model.comparison import Comparison, MetricVerdict
from ci_bench.model.measures import DEVICE_TIME, peak_memory
from ci_bench.model.run import MetricSpec
from ci_bench.report.sections import print_terminal
from ci_bench.report.view import build_report
from tests.report.results import row, run

SAME, SLOWER, FASTER, UNCLEAR = ("same", 1.001), ("slower", 1.4), ("faster", 0.8), ("unclear", 1.2)


def metric(verdict, ratio, base=2e-4, measure=DEVICE_TIME):
    values = ratio and {"value": base * ratio, "base_value": base, "interval": (ratio, ratio)}
    spec = dict(MetricSpec.of(measure))
    return MetricVerdict(**spec, verdict=verdict, ratio=ratio, **values or {"reason": "why not"})


def compared(wall, *metrics, clock="both"):
    judged = with_clock(row("decode", *wall, metrics=list(metrics), threshold=0.02), clock)
    return Comparison(method="paired", head=run(), rows=[judged])


def printed(comparison):
    print_terminal(build_report([comparison]), text := io.StringIO())
    return " ".join(text.getvalue().split())


@pytest.mark.parametrize(
    ("wall", "on_device", "sentence"),
    [
        (SAME, SLOWER, "kernels +40%, wall time unchanged: launch-bound"),
        (SAME, (*SLOWER, 2e-3), "kernels +40%, wall time unchanged"),
        (FASTER, SLOWER, "kernels +40%, wall time -20%"),
        (UNCLEAR, SLOWER, "kernels +40%, wall time unclear"),
        (SLOWER, SAME, "kernels unchanged, wall time +40%: host overhead"),
        (SLOWER, FASTER, "kernels -20%, wall time +40%: host overhead"),
        (SLOWER, UNCLEAR, "kernels unclear, wall time +40%"),
        (SLOWER, SLOWER, "kernels +40%, wall time +40%: mostly host overhead"),
        (SLOWER, (*SLOWER, 9e-4), "kernels +40%, wall time +40%: more work on the GPU"),
        (SLOWER, ("skipped", None), ""),
    ],
)
def test_one_regression_says_which_side_grew(wall, on_device, sentence):
    comparison = compared(wall, metric(*on_device))
    [regression] = build_report([comparison]).regressions
    assert (regression.verdict, regression.reason) == ("slower", sentence)
    assert sentence in printed(comparison)


@pytest.mark.parametrize(
    ("clock", "wall", "on_device", "status", "headline"),
    [
        ("both", SAME, SLOWER, 1, "1 regression"),
        ("wall", SAME, SLOWER, 0, "No regressions: 1 same"),
        ("wall", SLOWER, SLOWER, 1, "1 regression"),
        ("wall", SAME, UNCLEAR, 0, "No regressions: 1 same"),
        ("device", SLOWER, SAME, 0, "No regressions: 1 same"),
        ("device", UNCLEAR, SAME, 0, "No regressions: 1 same"),
        ("device", SAME, SLOWER, 1, "1 regression"),
        ("device", SAME, UNCLEAR, 4, "Inconclusive"),
        ("both", SAME, ("unclear", None), 0, "1 not judged"),
        ("both", SAME, ("skipped", None), 0, "No regressions: 1 same"),
        # With no device time to compare, wall time must not be excused.
        ("device", SLOWER, ("unclear", None), 1, "1 regression"),
        ("device", SLOWER, ("skipped", None), 1, "1 regression"),
        ("device", SLOWER, None, 1, "1 regression"),
    ],
)
def test_the_clock_setting_chooses_what_fails(clock, wall, on_device, status, headline):
    report = build_report([compared(wall, *[metric(*on_device)] if on_device else [], clock=clock)])
    assert (report.status, report.headline[: len(headline)]) == (status, headline)


def test_a_time_that_fails_nothing_is_shown_and_is_no_slowdown_to_accept():
    comparison = compared(SLOWER, metric(*SAME), clock="device")
    text = printed(comparison)
    assert "slower +40% decode" in text
    assert "device time 200 µs → 200 µs" in text
    assert "host overhead; it fails nothing, since the clock setting is device" in text
    assert Slowdowns.of([comparison]).limits == {}


def test_grown_memory_fails_beside_a_wall_time_that_cannot():
    memory = metric(*SLOWER, 2**30, peak_memory("CUDA allocator"))
    report = build_report([compared(SLOWER, memory, metric(*SAME), clock="device")])
    assert [one.metric for one in report.regressions] == [memory.name]


def test_an_absent_device_time_shows_its_reason():
    for verdict in ("skipped", "unclear"):
        assert "why not" in printed(compared(SAME, metric(verdict, None)))
