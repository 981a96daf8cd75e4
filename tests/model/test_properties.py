"""Any run reads back as it was written, and any damage to one gets a message."""

import json
import math
from datetime import timezone
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ci_bench.errors import UsageError
from ci_bench.model.comparison import Comparison
from ci_bench.model.files import parse, serialise
from ci_bench.model.run import Case, Failure, Measurement, MetricSpec, ProcessSamples, Run
from ci_bench.report.comment import render_markdown
from ci_bench.report.exports import render_json
from ci_bench.report.view import build_report
from tests.damage import damaged, seeded

TEXT = st.text(max_size=6)
NUMBERS = st.lists(st.floats(), max_size=4)
PARAMETER = st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | TEXT
MEASUREMENTS = st.builds(
    Measurement,
    case=st.builds(
        Case,
        id=TEXT,
        file=TEXT,
        benchmark=TEXT,
        params=st.dictionaries(TEXT, PARAMETER | st.lists(PARAMETER, max_size=2), max_size=2),
    ),
    backend=TEXT,
    metrics=st.lists(st.builds(MetricSpec), max_size=2),
    error=st.none() | st.builds(Failure, details=TEXT),
    skipped=st.none() | TEXT,
    processes=st.lists(
        st.builds(
            ProcessSamples, seconds=NUMBERS, metrics=st.dictionaries(TEXT, NUMBERS, max_size=2)
        ),
        max_size=2,
    ),
)
RUNS = st.builds(
    Run,
    id=st.just("0" * 32),
    time=st.datetimes(timezones=st.just(timezone.utc)),
    runner=TEXT,
    measurements=st.lists(MEASUREMENTS, max_size=3),
)


def comparable(value):
    """NaN differs from itself."""
    if isinstance(value, dict):
        return {key: comparable(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(comparable, value))
    return ("NaN",) if isinstance(value, float) and math.isnan(value) else value


@seeded(50)
@given(run=RUNS, encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_a_run_reads_back_as_it_was(run, encoding):
    content = serialise(run).decode().replace("\n", "\r\n").encode(encoding)
    assert comparable(parse(content, "run", Run).model_dump()) == comparable(run.model_dump())


@pytest.mark.parametrize("name", ["run-1", "comparison-1"])
@seeded(150)
@given(data=st.data())
def test_damage_gives_a_message_or_a_report(name, data):
    document = json.loads((Path(__file__).with_name("samples") / f"{name}.json").read_text())
    try:
        result = parse(data.draw(damaged(document)), "the file", Run, Comparison)
    except UsageError as error:
        assert str(error).startswith("the file ")
        return
    report = build_report([result])
    assert len(json.loads(render_json(report))["rows"]) == len(report.rows)
    assert render_markdown(report)
