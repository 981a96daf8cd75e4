"""nvbench, Triton, vllm bench, Google Benchmark's table, and JSON of names and numbers."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from ci_bench.errors import UsageError
from ci_bench.formats.files import ForeignFile
from ci_bench.formats.units import Directions
from tests.damage import damaged, seeded
from tests.importers.test_formats import by_title, metrics

COLD, BATCH = "nv/cold/time/gpu/mean", "nv/batch/time/gpu/mean"


def state(size, times, device=0, **more):
    summaries = [
        {"tag": tag, "data": [{"name": "value", "type": "float64", "value": str(seconds)}]}
        for tag, seconds in times.items()
    ]
    axes = [
        {"name": "Size", "type": "int64", "value": str(size)},
        {"name": "T", "type": "string", "value": "F32"},
    ]
    return {"device": device, "axis_values": axes, "summaries": summaries or None, **more}


def nvbench(*states):
    devices = [{"id": 0, "name": "First GPU"}, {"id": 1, "name": "Second GPU"}]
    return {"meta": {}, "devices": devices, "benchmarks": [{"name": "copy", "states": states}]}


SERVE = {
    "date": "20250105-093000",
    "model_id": "tiny",
    "label": None,
    "num_prompts": 10,
    "request_rate": "inf",
    "duration": 2.0,
    "completed": 10,
    "total_input_tokens": 99,
    "request_throughput": 5.0,
    "request_goodput": None,
    "output_throughput": 640.0,
    "median_ttft_ms": 30.0,
    "std_ttft_ms": 4.0,
    "p99_itl_ms": 8.0,
}


def test_nvbench_gives_times_skips_and_errors(convert):
    run, warnings = convert(
        nvbench(
            state(1, {"nv/cold/time/cpu/mean": 9, COLD: 2e-3, BATCH: 1e-3}, device=1),
            state(2, {"nv/cpu_only/time/cpu/mean": 3}, device=1),
            state(3, {}, device=1, is_skipped=True, skip_reason="Too small."),
            state(4, {}, device=1, is_skipped=True, skip_reason="Unexpected error: bad launch"),
        )
    )
    timed, on_host, skipped, failed = run.measurements
    assert (timed.case.title, timed.median(), warnings) == ("copy[Size=1,T=F32]", 2e-3, [])
    assert timed.case.params == {"Size": 1, "T": "F32"}
    assert metrics(timed) == {"batch time": (1e-3, "s", False)}
    assert (on_host.median(), skipped.skipped) == (3, "Too small.")
    assert (failed.error.message, failed.skipped) == ("bad launch", None)
    assert run.fingerprints[timed.target] == {"device": "Second GPU"}


def test_nvbench_names_the_device_only_among_several(convert):
    run, _ = convert(nvbench(*(state(1, {COLD: 1}, device) for device in (0, 1))))
    assert list(by_title(run)) == [f"copy[Device={n},Size=1,T=F32]" for n in (0, 1)]


def test_vllm_serve_gives_its_rates_and_latencies(convert):
    run, _ = convert(SERVE)
    [one] = run.measurements
    assert one.case.title == "serve[model_id=tiny,num_prompts=10,request_rate=inf]"
    assert (one.median(), run.time.isoformat()) == (2, "2025-01-05T09:30:00+00:00")
    assert metrics(one) == {
        "request_throughput": (5, "requests/s", True),
        "output_throughput": (640, "tokens/s", True),
        "median_ttft": (0.03, "s", False),
        "p99_itl": (0.008, "s", False),
    }


@pytest.mark.parametrize("counts", [{"completed": 7}, {"completed": 7, "failed": 3}])
def test_failed_requests_are_an_error(convert, counts):
    assert convert(SERVE | counts)[0].measurements[0].error.message == "3 of 10 requests failed"


def test_appended_results_are_cases(convert):
    run, _ = convert("\n".join(json.dumps(SERVE | {"request_rate": rate}) for rate in (1.0, 4.0)))
    assert [one.case.params["request_rate"] for one in run.measurements] == [1, 4]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"avg_latency": 4, "latencies": [1, 2, 9], "percentiles": {"50": 2}}, {"latency": 2}),
        ({"elapsed_time": 3, "num_requests": 6, "tokens_per_second": 8}, {"throughput": 3}),
        (
            {"avg_cold_startup_time": 9, "cold_startup_times": [9], "warm_startup_times": [4]},
            {"cold_startup": 9, "warm_startup": 4},
        ),
    ],
)
def test_vllms_other_subcommands(convert, document, expected):
    run, _ = convert(document)
    assert {title: one.median() for title, one in by_title(run).items()} == expected
    assert {one.backend for one in run.measurements} == {"vllm-bench"}


def table(tmp_path, text, unit=None):
    path = tmp_path / "gemm.csv"
    path.write_text(text, newline="")
    return {
        one.title: one.skipped or (unit.measure.unit, unit.convert(values[0][0]))
        for one in ForeignFile(path, unit).run(Directions()).benchmarks
        for unit, values in one.measures or [(None, None)]
    }


@pytest.mark.parametrize(
    "text",
    [
        "M,p,Ours (FP8) (GB/s),Theirs (GB/s)\n256.000000,0.500000,1.500000,\n",
        "\ufeffgemm:\r\n\r\nM;p;Ours (FP8) (GB/s);Theirs (GB/s)\r\n256;0,5;1,5;NaN\r\n;;;\r\n",
        ",M,p,Ours (FP8) (GB/s),Theirs (GB/s)\n0,256.0,0.5,1.5,\n",
    ],
)
def test_tritons_labels_tell_the_lines_and_their_unit(tmp_path, text):
    assert table(tmp_path, text) == {
        "gemm[M=256,line=Ours (FP8),p=0.5]": ("bytes/s", 1.5e9),
        "gemm[M=256,line=Theirs,p=0.5]": "the table has no number for it",
    }


def test_a_table_of_tritons_in_capitals(tmp_path):
    path = tmp_path / "GEMM.CSV"
    path.write_text("M,OURS (GB/S)\n256,1.5\n")
    [one] = ForeignFile(path).run(Directions()).benchmarks
    assert (one.title, one.measures[0].unit.convert(1.5)) == ("GEMM[M=256,line=OURS]", 1.5e9)


def test_an_older_table_of_tritons_needs_its_unit(tmp_path):
    text = "M,N,Ours (FP8),Theirs\n2.000000,4.000000,1.500000,3.000000\n"
    assert table(tmp_path, text, "ms") == {
        "gemm[M=2,N=4,line=Ours (FP8)]": ("s", 0.0015),
        "gemm[M=2,N=4,line=Theirs]": ("s", 0.003),
    }
    with pytest.raises(UsageError, match=r"Triton \(GB/s\).*give --unit"):
        table(tmp_path, text)


@pytest.mark.parametrize(
    ("row", "cause"), [("2,1,5,3", "line 3 has 4 cells"), ("2,fast,3", "line 3: 'fast' is not")]
)
def test_a_damaged_table_of_tritons_is_refused(tmp_path, row, cause):
    with pytest.raises(UsageError, match=cause):
        table(tmp_path, f"N,A (Time (ms)),B (Time (ms))\n1,1.5,2.5\n{row}\n")


def test_google_benchmarks_table(convert):
    run, _ = convert(
        "Running ./bench\n"
        "Benchmark              Time             CPU   Iterations UserCounters...\n"
        "BM_a<int, 2>/8      1.50 us         1.40 us          100 items_per_second=2M/s\n"
        "BM_a<int, 2>/8      2.50 us         1.40 us          100\n"
        "BM_a<int, 2>/8_mean 2.00 us         1.40 us            2\n"
        "BM_a<int, 2>/8_stddev 0.7 us        0.00 us            2\n"
        "BM_a<int, 2>/8_cv  35.00 %          0.00 %             2\n"
        "BM_b            ERROR OCCURRED: 'no data'\n"
    )
    timed, failed = run.measurements
    assert (timed.case.title, timed.median()) == ("BM_a<int, 2>/8", approx(2e-6))
    assert failed.error.message == "no data"


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("gemm", 2, (2, "s", False)),
        ("vit_s_16", 2, (2, "s", False)),
        ("latency_min", 2, (2, "s", False)),
        ("gemm_ms", [1, 2, 9], (2e-3, "s", False)),
        ("ttft_ms_p50", 2, (2e-3, "s", False)),
        ("gemm (us)", "2", (2e-6, "s", False)),
        ("gemm", "2 ns", (2e-9, "s", False)),
        ("ms_per_token", 2, (2e-3, "s", False)),
        ("tokens_per_second", 2, (2, "tokens/s", True)),
        ("decode_tok_s", 2, (2, "tok/s", True)),
        ("peak_MiB", 2, (2**21, "bytes", False)),
        ("throughput", 2, (2, "", True)),
    ],
)
def test_a_name_may_tell_its_unit(convert, name, value, expected):
    [one] = convert({name: value})[0].measurements
    measure = one.measures[-1]
    assert (approx(one.median(measure)), measure.unit, measure.higher_is_better) == expected


def test_what_has_no_unit_is_told(convert, tmp_path):
    document = {"gpu": "A100", "gemm": 2, "accuracy": 0.9, "compiled": True}
    run, warnings = convert(document)
    assert {one.case.title: bool(one.skipped) for one in run.measurements} == {
        "gemm": False,
        "accuracy": True,
    }
    assert "left out: 'gpu', 'compiled'" in warnings[0]
    assert "as seconds: 'gemm'; --unit" in warnings[1]
    flagged = by_title(convert(document, higher_is_better=["acc*"])[0])["accuracy"]
    assert metrics(flagged) == {"value": (0.9, "", True)}
    assert table(tmp_path, '{"gemm": 2}', "ms") == {"": ("s", 0.002)}


@pytest.mark.parametrize("content", ['{"a": {"b": 1}}', "took a while\n", "[]", '[{"value": 1}]'])
def test_the_shapes_that_a_refusal_shows_are_accepted(convert, content):
    with pytest.raises(UsageError) as refusal:
        convert(content)
    for shape in re.search(r"can write (.*), or (.*)", str(refusal.value)).groups():
        run, warnings = convert(shape)
        assert run.measurements and not warnings


@pytest.mark.parametrize(
    "document", [nvbench(state(1, {COLD: 1, BATCH: 2})), SERVE, {"a_ms": [1, 2], "b": "3 us"}]
)
@seeded(60)
@given(data=st.data())
def test_damage_gives_a_message_or_a_run(convert, document, data):
    try:
        run, _ = convert(data.draw(damaged(json.loads(json.dumps(document)))))
    except UsageError as error:
        assert str(error).startswith("cannot import")
    else:
        assert run.measurements
