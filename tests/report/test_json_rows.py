import json
import math

import pytest

from ci_bench.report.exports import render_json
from ci_bench.report.view import build_report
from tests.report.results import case, comparison, failed, measurement, metric, row, run

TOP_LEVEL = ["rows", "not_benchmarked"]


def rows_of(*results):
    document = json.loads(render_json(build_report(results)), parse_constant=pytest.fail)
    assert list(document) in (TOP_LEVEL, [*TOP_LEVEL, "averages", "speed_ups"])
    return document["rows"]


def test_a_row_has_exactly_the_public_fields():
    named = case("a[n=1]", "x.py", params={"n": 1})
    judged = row(named, "slower", 2, spread=0.25, metrics=[metric("slower", 0.5)])
    assert rows_of(comparison(judged)) == [
        {
            "id": "x.py::a[n=1]",
            "file": "x.py",
            "benchmark": "a",
            "params": {"n": 1},
            "backend": "cuda",
            "runner": "gpu-box",
            "verdict": "slower",
            "seconds": 0.002,
            "ratio": 2,
            "interval": [1.5, 2.5],
            "method": "paired",
            "reason": None,
            "reached": None,
            "metrics": [
                {
                    "name": "generation",
                    "unit": "tokens/s",
                    "higher_is_better": True,
                    "value": 206,
                    "ratio": 0.5,
                    "interval": [0.49, 0.51],
                    "verdict": "slower",
                    "reason": None,
                }
            ],
            "error": None,
            "output_change": None,
            "explanation": None,
        }
    ]


def test_errors_are_not_grouped_and_carry_no_traceback():
    rows = rows_of(comparison(failed("a", "no", details="long", known=True), failed("b", "no")))
    assert [one["error"] for one in rows] == [
        {"kind": "exception", "message": "no", "known": known} for known in (True, False)
    ]


def test_a_lone_run_is_measured():
    (one,) = rows_of(run(measurement("a", 0.5)))
    assert (one["verdict"], one["seconds"], one["ratio"]) == ("measured", 0.5, None)


def test_numbers_that_json_lacks_do_not_reach_it():
    named = case("norm", params={"p": [math.inf]})
    (one,) = rows_of(
        comparison(row(named, "unclear", math.nan, metrics=[metric("same", math.inf)]))
    )
    assert (one["seconds"], one["ratio"], one["interval"]) == (None, None, None)
    assert one["metrics"][0]["value"] is None
    assert one["params"] == {"p": ["Infinity"]}
