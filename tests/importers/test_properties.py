"""What holds for every format."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ci_bench.errors import UsageError
from ci_bench.judge.rule import Policy
from ci_bench.judge.stored import compare_runs
from ci_bench.model.files import parse, serialise
from ci_bench.model.run import Run
from ci_bench.report.exports import render_json
from ci_bench.report.view import build_report
from tests.damage import damaged, seeded
from tests.importers.documents import FORMATS, asv

pytestmark = pytest.mark.parametrize("written", FORMATS)

NAMES = st.text('ab/|"\\<@=é速\n ', max_size=6).map(lambda text: f"time_{text}x")
SECONDS = st.lists(st.floats(1e-9, 1e4), min_size=1, max_size=5)
TIMES = st.dictionaries(NAMES, SECONDS, min_size=1, max_size=3)
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])


@seeded(15)
@given(times=TIMES, encoding=ENCODINGS, line_end=st.sampled_from(["\n", "\r\n"]))
def test_names_and_samples_survive_however_saved(convert, written, times, encoding, line_end):
    text = json.dumps(written(times), indent=1, ensure_ascii=False).replace("\n", line_end)
    run, _ = convert(("\ufeff" * (encoding == "utf-16-be") + text).encode(encoding))
    assert {
        one.case.benchmark: [time for process in one.processes for time in process.seconds]
        for one in parse(serialise(run), "run", Run).measurements
    } == {name: pytest.approx(seconds, rel=1e-9, abs=0) for name, seconds in times.items()}
    assert run.id == convert(written(times))[0].id


@seeded(15)
@given(share=st.floats(0.05, 0.999), encoding=st.sampled_from(["utf-8", "utf-16"]))
def test_a_part_of_a_file_is_called_truncated(convert, written, share, encoding):
    content = json.dumps(written({"time_速": [1.5, 2]}), ensure_ascii=False).encode(encoding)
    with pytest.raises(UsageError, match="it is truncated"):
        convert(content[: int(len(content) * share)])


@seeded(80)
@given(data=st.data())
def test_damage_gives_a_message_or_a_run_that_works(convert, written, data):
    try:
        run, _ = convert(data.draw(damaged(written({"time_a": [1.5, 2]}))))
    except UsageError as error:
        assert str(error).startswith("cannot import")
        return
    saved = parse(serialise(run), "run", Run)
    rows = json.loads(render_json(build_report([compare_runs(saved, saved, Policy())])))["rows"]
    assert len(rows) == len(run.measurements)
    assert not any(row["verdict"] in ("slower", "faster") for row in rows)


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_a_file_needs_one_finite_value(convert, written, value):
    run, _ = convert(written({"time_a": [value], "time_b": [2]}))
    assert [one.median() for one in run.measurements] == [None, pytest.approx(2)]
    if written is asv and math.isnan(value):  # That is how asv writes a skip.
        assert convert(written({"time_a": [value]}))[0].measurements[0].skipped
        return
    with pytest.raises(UsageError, match=f"holds no measurement; .* {value} for 'time_a'"):
        convert(written({"time_a": [value]}))


@pytest.mark.parametrize(("factor", "slower"), [(1.15, False), (2, True)])
def test_steady_repetitions_do_not_make_one_run_sure(convert, written, factor, slower):
    base, head = (
        convert(written({"time_a": [scale * (1 + n / 1e6) for n in range(100)]}))[0]
        for scale in (1, factor)
    )
    [row] = compare_runs(base, head, Policy()).rows
    assert (row.ratio, row.regressed) == (pytest.approx(factor), slower)
