import math

import pytest

from ci_bench.report.wording import change, change_range, duration, quantity


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (990e-9, "990 ns"),
        (1.1e-6, "1.10 µs"),
        (999.7e-9, "1.00 µs"),
        (9.996e-3, "10.0 ms"),
        (0.9996, "1.00 s"),
        (4321.0, "4,321 s"),
        (2e-10, "0.200 ns"),
        (0.0, "0 s"),
        (math.nan, ""),
        (None, ""),
    ],
)
def test_duration(seconds, text):
    assert duration(seconds) == text


@pytest.mark.parametrize(
    ("ratio", "text"),
    [
        (1.111, "+11%"),
        (1.0234, "+2.3%"),
        (1.09996, "+10%"),
        (0.7, "-30%"),
        (0.99999, "0.0%"),
        (12.34, "12.3x"),
        (math.exp(50), "over 1,000x"),
        (math.nan, ""),
    ],
)
def test_change(ratio, text):
    assert change(ratio) == text


def test_half_an_interval_is_not_shown():
    assert change_range((math.nan, 1.2)) == ""


def test_a_metric_keeps_its_unit_unless_that_is_seconds():
    assert quantity(12345.6, "tokens/s") == "12,346 tokens/s"
    assert quantity(0.0123, "s") == "12.3 ms"
