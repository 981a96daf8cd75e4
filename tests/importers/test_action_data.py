import json
from datetime import datetime, timezone

import pytest

from ci_bench.errors import UsageError
from ci_bench.formats import action_data

PREFIX = "window.BENCHMARK_DATA = "


def data(*benches, tool="cargo", commit="abc1234"):
    entry = {
        "commit": {"id": commit, "timestamp": "2020-01-01T00:00:00Z"},
        "date": 1704447000000,
        "tool": tool,
        "benches": [dict(zip(("name", "value", "unit"), one, strict=False)) for one in benches],
    }
    return json.dumps({"entries": {"Suite": [entry]}}, indent=2)


def series_of(history):
    [row] = history.suites["Suite"]
    assert row.time == datetime(2024, 1, 5, 9, 30, tzinfo=timezone.utc)
    return row.summary("box", "0" * 8).series


@pytest.mark.parametrize(
    ("tool", "unit", "value", "metric"),
    [
        ("cargo", "ns/iter", 4e-9, None),
        ("pytest", "iter/sec", 0.25, None),
        ("jmh", "ops/s", 0.25, None),
        ("jmh", "ms/op", 4e-3, None),
        ("go", "ns/op\t   16 B/op", 4e-9, None),
        ("go", "MB/s", 4, ("MB/s", True)),
        ("go", "allocs/op", 4, ("allocs/op", False)),
        ("customSmallerIsBetter", "kB", 4000, ("bytes", False)),
        ("customBiggerIsBetter", "ops/sec", 0.25, None),
        ("customBiggerIsBetter", "%", 4, ("%", True)),
        ("customBiggerIsBetter", "hours", 4, ("hours", True)),
        ("customSmallerIsBetter", "errors/s", 4, ("errors/s", False)),
    ],
)
def test_each_unit_has_its_direction(read, tool, unit, value, metric):
    [series] = series_of(read(PREFIX + data(("x", 4, unit), tool=tool)))
    assert [(one.unit, one.higher_is_better) for one in series.metrics] == [metric] * bool(metric)
    assert series.median(series.measures[1 if metric else 0]) == pytest.approx(value)


@pytest.mark.parametrize("form", ["{}", PREFIX + "{}", "\ufeff\r\nwindow.BENCHMARK_DATA={};\r\n"])
def test_repeats_join_and_a_missing_value_is_named(read, form):
    benches = ("x", 1, "s"), ("x", "3000", "ms"), ("x", 0, "B"), ("y", None, "s")
    history = read(form.format(data(*benches)))
    [series] = series_of(history)
    assert (series.seconds, series.values) == ([1, 3], {"size": [0]})
    assert "for 'y' at abc1234" in history.warnings[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (data(("x", 1, "s"))[:-9], "truncated.*EOF.*line"),
        ('{"a":' * 10_000, "limit of 200 levels"),
        ('{"benchmarks": []}', "unknown format"),
        (data(), "holds no measurement"),
        (data(("x", 1)), "entries.Suite.0.benches.0.unit"),
        (data(("x", "fast", "s")), "benches.0.value"),
        (data(("x", 1, "s"), commit="../x"), "commit.id"),
        (data(*[("x", 1, "s")] * 3), "the limit of"),
    ],
    ids=range(8),
)
def test_refusals(read, monkeypatch, content, cause):
    monkeypatch.setattr(action_data, "MAX_VALUES", 2)
    with pytest.raises(UsageError, match=cause):
        read(PREFIX + content)


def test_a_unit_flag_is_not_ignored(read):
    with pytest.raises(UsageError, match="leave --unit out"):
        read(data(("x", 1, "s")), "ms")
