"""What is particular to each tool's results."""

import gzip
import json
import math
from pathlib import Path

import pytest
from pytest import approx

from ci_bench.errors import UsageError
from ci_bench.formats import text
from tests.importers import documents
from tests.importers.documents import COMMIT, entry

SAMPLES = Path(__file__).parents[3] / "shared/samples"


def by_title(run):
    return {one.case.title: one for one in run.measurements}


def metrics(measured):
    return {
        spec.name: (approx(measured.median(spec.measure)), spec.unit, spec.higher_is_better)
        for spec in measured.metrics
    }


def google(*rows):
    return {"context": {}, "benchmarks": [{"time_unit": "s"} | row for row in rows]}


def benches(*rows):
    return [dict(zip(("name", "value", "unit"), row, strict=True)) for row in rows]


@pytest.mark.parametrize("data", [{}, {"data": [9.0, "... and more"]}])
def test_pytest_benchmark_without_whole_samples_has_its_median(convert, data):
    document = documents.pytest_benchmark({"test_a[1-x]": [1]})
    document["commit_info"] = {"id": COMMIT, "dirty": True}
    document["benchmarks"][0] |= {"params": {"n": 1, "shape": [2]}, "stats": {"median": 2} | data}
    run, _ = convert(document)
    [one] = run.measurements
    assert (one.case.id, one.median()) == ("tests/test_a.py::test_a[1-x]", 2)
    assert (one.case.params, run.commit, run.dirty) == ({"n": 1, "shape": "[2]"}, COMMIT, True)
    assert run.fingerprints[one.target] == {"cpu": "Chip", "python": "3.12.1"}


@pytest.mark.parametrize("old", [False, True])
def test_googles_repetitions_and_aggregates_make_one_row(convert, old):
    def row(name, aggregate, time):
        about = {"run_name": name, "aggregate_name": aggregate}
        about["run_type"] = "aggregate" if aggregate else "iteration"
        full_name = f"{name}_{aggregate}" if aggregate else name
        return {"name": full_name, "real_time": time} | ({} if old else about)

    aggregates = {"mean": 5, "median": 4, "stddev": 0.1}
    run, warnings = convert(
        google(
            *(row("a/8", None, time) for time in (1, 2, 9)),
            *(row(name, *one) for name in ("a/8", "b") for one in aggregates.items()),
            row("a", "BigO", None),
            row("a", "RMS", None),
            row("rolling_mean", None, 7),
        )
    )
    found = {name: [p.seconds for p in one.processes] for name, one in by_title(run).items()}
    assert (found, warnings) == ({"a/8": [[1, 2, 9]], "b": [[4]], "rolling_mean": [[7]]}, [])


def test_googles_errors_skips_and_twins(convert):
    run, warnings = convert(
        google(
            {"name": "bad", "real_time": 1},
            {"name": "bad", "real_time": 0, "error_occurred": True, "error_message": "no GPU"},
            {"name": "idle", "real_time": 0, "skipped": True, "skip_message": "needs AVX"},
            *({"name": "twin", "family_index": n, "real_time": n} for n in (1, 2, 3)),
        )
    )
    bad, idle, *twins = run.measurements
    assert (bad.error.message, bad.median(), idle.skipped) == ("no GPU", None, "needs AVX")
    assert [(one.case.title, one.median()) for one in twins][1:] == [("twin #2", 2), ("twin #3", 3)]
    assert "named 'twin'" in warnings[0]


def test_a_date_that_cannot_be_read_costs_only_a_warning(convert):
    document = google({"name": "a", "real_time": 1}) | {"context": {"date": "01/05/18 00:54:29"}}
    run, [warning] = convert(document)
    assert (run.measurements[0].median(), "its date" in warning) == (1, True)


def test_googles_counters_are_kept_where_their_direction_is_known(convert):
    counters = {"bytes_per_second": 8, "TFLOPS": 3.0, "misses": 5.0, "size": 64.0, "label": "x"}
    row = {"name": "a", "real_time": 1, "cpu_time": 2, "threads": 1} | counters
    run, [warning] = convert(google(row), lower_is_better=["misses"])
    assert metrics(run.measurements[0]) == {
        "bytes_per_second": (8, "bytes/s", True),
        "TFLOPS": (3, "", True),
        "misses": (5, "", False),
    }
    assert "counter(s) 'size', which are left out" in warning


@pytest.mark.parametrize("token", ["NaN", "-Infinity", "-nan", "inf", "null", "-1"])
def test_what_is_no_time_leaves_a_row_without_one(convert, token):
    rows = {"name": "a", "real_time": 7}, {"name": "b", "real_time": 8}
    content = json.dumps(google(*rows), indent=2).replace("7", token)
    run, [warning] = convert(content)
    assert run.measurements[0].median() is None
    assert "no measurement" in warning


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("commit,time,a\nabc1234,2025-01-05,NaN\n", "'NaN' for 'a' on line 2"),
        ("Operation,cpu\nSort,inf\n", "for 'Sort'"),
    ],
)
def test_a_table_without_a_finite_value_is_refused(convert, text, place):
    with pytest.raises(UsageError, match=f"holds no measurement; 1 value.*{place}"):
        convert(text)


def test_hyperfines_exit_codes_parameters_and_memory(convert):
    def command(codes, size):
        about = {"exit_codes": codes, "parameters": {"size": size}, "memory_usage_byte": [5, 6]}
        return {"command": "sort", "mean": 9, "median": 2} | about

    codes = [0, 0], [0, 0], [0, 2], [None], [139]
    run, _ = convert({"results": [command(one, str(n)) for n, one in enumerate(codes)]})
    first, second, *failed = run.measurements
    assert (first.case.title, first.case.params) == ("sort [size=0]", {"size": "0"})
    assert (first.median(), metrics(first)) == (2, {"max RSS": (6, "bytes", False)})
    assert second.metrics == []
    assert [one.error.kind for one in failed] == ["exception", "crash", "crash"]
    assert "status 2" in failed[0].error.message


def test_pyperfs_memory_and_first_format_gzipped(convert):
    runs = [{"samples": []}, {"samples": [10, 30]}, {"samples": [40]}]
    benchmark = {"common_metadata": {"name": "m", "unit": "byte"}, "runs": runs}
    run, _ = convert(gzip.compress(json.dumps({"version": 5, "benchmarks": [benchmark]}).encode()))
    [one] = run.measurements
    assert (one.process_medians(one.metrics[0].measure), one.median()) == ([20, 40], None)


@pytest.mark.parametrize("version", [1, 2])
def test_asvs_grid_failures_and_skips(convert, tmp_path, version):
    grid = [["'a'", "<Mesh at 0x7f00>"], ["1", "2"]]
    results = {
        "m.time_grid": {"result": [1, None, math.nan, 4], "params": grid},
        "m.time_broken": {"result": None, "params": [["1", "2"]]},
        "m.Suite.peakmem_load": {"result": [2048]},
        "m.track_rate": {"result": [5]},
    }
    document = documents.asv({})
    if version == 1:
        del document["result_columns"]
        document["results"] = results | {"m.track_rate": 5}
    else:
        document["results"] = {name: list(one.values()) for name, one in results.items()}
    bare, [warning] = convert(document)
    assert "better for 'm.track_rate'" in warning

    described = {"m.time_grid": {"param_names": ["mesh", "n"]}, "m.track_rate": {"unit": "rows/s"}}
    (tmp_path / "results/benchmarks.json").write_text(json.dumps(described | {"version": 2}))
    run, warnings = convert(document)
    assert (list(by_title(run)), warnings) == (list(by_title(bare)), [])
    timed, failed, skipped, last, *broken, memory, rate = run.measurements
    assert (timed.case.params, timed.median()) == ({"mesh": "a", "n": 1}, 1)
    assert (last.case.title, last.case.benchmark) == ("m.time_grid(<Mesh>, 2)", "m.time_grid")
    assert [bool(one.error) for one in (failed, skipped, *broken)] == [True, False, True, True]
    assert skipped.skipped
    assert metrics(memory) == {"size": (2048, "bytes", False)}
    assert metrics(rate) == {"rows/s": (5, "rows/s", True)}


def test_units_are_normalised_and_each_keeps_its_direction(convert):
    rows = ("a", 990, "ns"), ("a", 1.1, "µs"), ("b", 4, "ops/ms"), ("c", 2, "MB/s"), ("c", 1, "KiB")
    run, _ = convert(benches(*rows, ("d", 20, "ms"), ("d", 400, "ops/sec"), ("e", 3, "Mb / min")))
    a, b, c, d, e = run.measurements
    assert [one.seconds for one in a.processes] == [approx([990e-9, 1.1e-6])]
    assert b.median() == approx(0.00025)
    assert metrics(c) == {"bytes/s": (2e6, "bytes/s", True), "size": (1024, "bytes", False)}
    assert (d.median(), metrics(d)) == (approx(0.02), {"ops/s": (400, "ops/s", True)})
    assert metrics(e) == {"Mb/s": (0.05, "Mb/s", True)}


def test_a_direction_is_never_assumed_silently(convert):
    document = benches(("accuracy", 90, "Q"), ("load", 50, "Q"), ("drops", 1, "packets/s"))

    def directions(run):
        return [one.metrics[0].higher_is_better for one in run.measurements]

    run, [warning] = convert(document)
    assert directions(run) == [False, False, True]
    assert "for 'accuracy', 'load', so lower is assumed; --higher-is-better" in warning
    assert warning in run.caveats[0].message
    run, [warning] = convert(document, higher_is_better=["Q"], lower_is_better=["l*", "drops", "x"])
    assert (directions(run), run.caveats) == ([True, False, False], [])
    assert "'x' fits nothing" in warning
    with pytest.raises(UsageError, match="both fit 'accuracy'"):
        convert(document, higher_is_better=["Q"], lower_is_better=["*"])


def test_a_data_js_gives_its_newest_commit_in_every_suite(convert):
    def at(commit, minute, value):
        found = benches(("fib", value, "iter/sec"))
        return entry(found, commit, 1736069400000 + 60_000 * minute, "pytest")

    suites = {"A": [at(COMMIT, 3, 4), at("abc1", 0, 1)], "B": [at(COMMIT, 2, 2)]}
    content = "window.BENCHMARK_DATA = " + json.dumps(
        {"entries": suites | {"C": [at("abc1", 1, 8)]}}
    )
    run, [warning] = convert(content)
    assert {one.case.id: one.median() for one in run.measurements} == {
        "A::fib": 0.25,
        "B::fib": 0.5,
    }
    assert run.commit == COMMIT
    assert "'C' did not measure" in warning
    run, [warning] = convert(content, suite="C")
    assert (run.measurements[0].median(), run.commit) == (0.125, None)
    assert "abc1, is abbreviated" in warning


def test_tables_give_a_run_too(convert):
    run, _ = convert(f"commit,time,add (ms)\n{COMMIT},2025-01-06,2\nabc1,2025-01-05,1\n")
    assert (run.commit, run.measurements[0].median()) == (COMMIT, 0.002)
    run, _ = convert("M4\ncpu;Operation;cuda;speedup\n8,00;Sort;0,50;+1500%\n8;Total;0,5;\n")
    found = {title: one.median() for title, one in by_title(run).items()}
    assert found == {"Sort [cpu]": 0.008, "Sort [cuda]": 0.0005}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"context": {}, "benchmarks": [{"name": "a', "it is truncated"),
        (gzip.compress(b"[]")[:-5], "truncated or damaged gzip"),
        (gzip.compress(b" " * 5000), "unpacked, it is larger than the limit"),
        (" " * 5000, "larger than the limit"),
        ("[" + "1," * 200 + "1]", "over the limit of 100 JSON values"),
        ("[" * 300 + "]" * 300, "nested deeper than the limit of 200"),
        ('{"a": 1,}', "not valid JSON.*line 1"),
        ('Running ./bench\n{\n  "context": {}}', "other text before its JSON.*line 2"),
        ('{"a": {"b": 1}}', "unknown format"),
        ("Benchmark  Time  CPU\n", "format is unknown"),
        ("[]", "holds no measurement"),
        ('{"format": "ci-bench/run"}', "ci-bench's own"),
        ('{"machine": "box", "version": 1}', "asv's machine.json.*give a result file"),
        ('{"m.time_a": {"param_names": []}}', "asv's benchmarks.json.*give a result file"),
        (benches(("a", "fast", "s")), "at '0.value', Input should be a valid number"),
        (documents.asv({}) | {"results": {"a": [[1], [["1", "2"]]]}}, r"1 result\(s\) for 2"),
        (documents.asv({}) | {"results": {"a": [None, [["1", "2"]] * 30]}}, "100,000 cases"),
    ],
    ids=range(17),
)
def test_a_refusal_names_its_cause(convert, monkeypatch, content, cause):
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 4096)
    monkeypatch.setattr(text, "MAX_JSON_VALUES", 100)
    with pytest.raises(UsageError, match=cause):
        convert(content)


def test_too_many_results_are_refused_before_any_is_read(convert):
    with pytest.raises(UsageError, match="limit of 100,000 cases"):
        convert([{"value": "not even a number"}] * 100_001)


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="../shared/samples is absent")
def test_every_public_result_file_imports(convert):
    others = {"change-points", "histories", "samples"}
    paths = [
        path
        for path in SAMPLES.rglob("*.*")
        if path.is_file() and path.parent.name not in others
        if path.name not in ("machine.json", "benchmarks.json")
    ]
    assert paths
    for path in paths:
        run, _ = convert(path.read_bytes())
        if path.suffix != ".csv":
            assert all(one.error or one.median() or one.metrics for one in run.measurements), path
