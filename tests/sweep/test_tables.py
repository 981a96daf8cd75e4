import csv
import math
from pathlib import Path

import pytest

from ci_bench.model.run import Failure, Measurement, NoDeviceTime, ProcessSamples
from ci_bench.report.sweep import sweep_of
from ci_bench.report.view import build_report
from tests.report.results import SCENES, measurement, run, whole_file
from tests.sweep.runs import FLEET, cells, sweep, timed

PUBLISHED = Path(__file__).parents[3] / "shared/samples/mlx-benchmark"


def speed_ups(**backends_by_runner):
    runs = [
        run(*(timed("a", backend, 1.0) for backend in backends.split()), runner=runner)
        for runner, backends in backends_by_runner.items()
    ]
    headings = sweep_of(build_report(runs)).times.headings
    return [heading.text for heading in headings if heading.kind == "speed-up"]


def test_cases_line_up_across_files_and_the_order_of_parameters():
    tables = sweep(
        timed("a", "cpu", 4e-3, {"m": 1, "n": 2}), timed("a", "mlx_cpu", 1e-3, {"n": 2, "m": 1})
    )
    assert cells(tables.times) == {
        "a m=1 n=2": {"cpu": "4.00 ms", "mlx_cpu": "1.00 ms", "mlx_cpu over cpu": "4.00x faster"}
    }
    assert [cell.kind for cell in tables.times.lines[0].cells] == ["plain", "best", "plain"]


def test_values_that_look_alike_are_different_cases():
    values = [1, "1", 1.0, True, "true", "", [1]]
    tables = sweep(*(timed("a", on, 1.0, {"n": n}) for n in values for on in ("cpu", "cuda")))
    assert len(cells(tables.times)) == len(values)


def test_benchmarks_that_only_share_a_name_stay_apart():
    tables = sweep(
        *(timed("a", on, n, {"n": n}, file="x.py") for n in (1, 3) for on in ("cpu", "cuda")),
        timed("a", "cpu", 10, {"n": 1}, file="y.py"),
        timed("a", "cpu", 30, {"n": 5}, file="y.py"),
    )
    assert list(cells(tables.times)) == ["x.py::a n=1", "x.py::a n=3", "y.py::a n=1", "y.py::a n=5"]
    averages = {name: row["cpu"] for name, row in cells(tables.averages).items()}
    assert averages == {"x.py::a": "2.00 s", "y.py::a": "20.0 s"}


def test_cases_that_differ_only_in_id_stay_apart():
    tables = sweep(
        *(measurement(f"a[{n}]", n, backend=on) for n in (1, 2) for on in ("cpu", "mps"))
    )
    assert {name: row["mps"] for name, row in cells(tables.times).items()} == {
        "a[1]": "1.00 s",
        "a[2]": "2.00 s",
    }


def test_shards_come_back_in_order():
    shards = [
        run(*(timed("a", on, 1.0, {"n": n}) for n in sizes for on in ("cpu", "cuda")), shard=shard)
        for shard, sizes in {(1, 2): (16, 4), (2, 2): (128, 8)}.items()
    ]
    assert list(cells(sweep_of(build_report(shards)).times)) == [
        f"a n={n}" for n in (4, 8, 16, 128)
    ]


@pytest.mark.parametrize("gap", ["oom", "wrong-result", "skipped"])
def test_a_missing_case_cannot_flatter_an_average(gap):
    times = {"cpu": (1, 3, 100), "cuda": (2, 6, gap)}
    tables = sweep(*(timed("a", on, times[on][n], {"n": n}) for on in times for n in range(3)))
    assert cells(tables.times)["a n=2"] == {"cpu": "100 s", "cuda": gap, "cuda over cpu": "-"}
    assert cells(tables.averages) == {
        "a": {"cpu": "2.00 s", "cuda": "4.00 s", "cuda over cpu": "2.00x slower", "cases": "2 of 3"}
    }


@pytest.mark.parametrize(
    ("name", "half", "full"),
    [("dtype", "a", "b"), ("precision", "bf16", "fp32"), ("t", "torch.float16", "torch.float32")],
)
def test_each_dtype_has_its_own_average(name, half, full):
    tables = sweep(
        *(
            timed("a", on, n * scale, {"n": n, name: dtype})
            for n in (1, 3)
            for dtype, scale in ((half, 1), (full, 10))
            for on in ("cpu", "cuda")
        )
    )
    averages = {label: row["cpu"] for label, row in cells(tables.averages).items()}
    assert averages == {f"a {name}={half}": "2.00 s", f"a {name}={full}": "20.0 s"}
    assert tables.averages.title == "Average for each operation and dtype"


@pytest.mark.parametrize(
    ("seconds", "text"), [(1 / 0.0354, "28x slower"), (1.001, "1.00x"), (1e-4, "10,000x faster")]
)
def test_a_speed_up_is_never_a_fraction(seconds, text):
    tables = sweep(timed("a", "cpu", 1.0), timed("a", "cuda", seconds))
    assert cells(tables.times)["a"]["cuda over cpu"] == text


def test_a_backend_without_an_operation_leaves_the_others_their_average():
    times = {"cpu": (1, 3), "mps": ("unsupported", "unsupported")}
    tables = sweep(*(timed("a", on, times[on][n], {"n": n}) for on in times for n in range(2)))
    assert cells(tables.averages) == {"a": {"cpu": "2.00 s", "mps": "unsupported", "cases": "2"}}


def test_backends_with_no_case_in_common_get_no_average():
    tables = sweep(
        timed("a", "cpu", 1, {"n": 1}),
        timed("a", "cuda", 2, {"n": 2}),
        *(timed("b", on, 1, {"n": n}) for on in ("cpu", "cuda") for n in (1, 2)),
    )
    assert list(cells(tables.averages)["a"].values()) == ["-", "-", "-", "0 of 2"]


@pytest.mark.parametrize("seconds", [0.0, -1.0, math.nan, math.inf])
def test_a_senseless_time_gives_no_speed_up(seconds):
    tables = sweep(
        *(timed("a", on, 1.0) for on in ("cpu", "cuda")),
        timed("b", "cpu", 1.0, flops=math.nan),
        timed("b", "cuda", seconds, flops=1e9),
    )
    assert cells(tables.times)["b"]["cuda over cpu"] == "-"
    assert tables.tables == [tables.times]


def test_the_speed_ups_of_one_runner():
    assert speed_ups(mac="cpu mps mlx_cpu mlx_gpu mlx_gpu_compile") == [
        "mlx_gpu over mps",
        "mlx_gpu over mlx_cpu",
        "mlx_gpu_compile over mlx_gpu",
        "mps over cpu",
    ]
    assert speed_ups(box="cuda_compile cuda cpu") == ["cuda over cpu", "cuda_compile over cuda"]


def test_a_speed_up_across_runners_names_both():
    assert speed_ups(a="cpu", b="cuda") == ["cuda (b) over cpu (a)"]
    assert speed_ups(a="cpu", b="cpu cuda") == ["cuda over cpu (b)", "cpu (b) over cpu (a)"]


def test_metrics_throughput_and_compile_times_get_tables():
    tables = {table.title: cells(table) for table in sweep_of(build_report(FLEET)).metrics}
    assert tables["generation (higher is better)"]["generate"]["mps (mac)"] == "800 tokens/s"
    largest = tables["Compute throughput"]["MatMul size=4096"]
    assert (largest["cpu (gpu-box)"], largest["mlx_cpu (mac)"]) == ("400 GFLOP/s", "oom")
    assert tables["First call, with compiling"]["generate"] == {"mlx_gpu_compile (mac)": "1.50 s"}


def test_what_every_case_shares_is_said_once():
    tables = sweep(*(timed("a", "cpu", 1, {"n": n, "dtype": "half"}, flops=1) for n in (1, 2)))
    assert list(cells(tables.times)) == ["a n=1", "a n=2"]
    assert tables.times.notes == ["Every case has dtype=half."]


def test_broken_files_and_backends_get_no_cells_and_skipped_cases_keep_their_reason():
    broken = Failure(kind="exception", message="no")
    tables = sweep(
        timed("a", "cpu", 1),
        timed("a", "mps", "skipped"),
        timed("a", "mlx_cpu", 1).model_copy(update={"processes": []}),
        timed("a", "cuda", "unavailable"),
        Measurement(case=whole_file("x.py"), backend="cpu", error=broken),
    )
    assert cells(tables.times) == {"a": {"cpu": "1.00 s", "mps": "skipped", "mlx_cpu": "not run"}}
    assert tables.unmeasured == [
        "a on mlx_cpu: not run, the budget ended before it was measured",
        "a on mps: skipped, needs Triton",
    ]


def test_a_list_stays_where_a_table_adds_nothing():
    assert [sweep_of(build_report(scene)) for scene in SCENES.values()] == [None] * len(SCENES)
    assert sweep(timed("a", "cpu", 1), timed("b", "mlx_cpu", 1)) is None
    assert sweep(timed("a", "cpu", "oom"), timed("a", "cuda", "oom")) is None
    grid = [timed("a", "cpu", 1, {"n": n}) for n in range(13)]
    assert sweep(*grid[:12]) is None
    assert len(sweep(*grid).times.lines) == 13


@pytest.mark.skipif(not PUBLISHED.is_dir(), reason="needs mlx-benchmark's tables in ../shared")
@pytest.mark.parametrize("machine", ["m4-max", "rtx4090"])
def test_averages_agree_with_those_that_mlx_benchmark_publishes(machine):
    def published(kind):
        rows = csv.DictReader((PUBLISHED / f"{machine}-{kind}.csv").read_text().splitlines())
        return [
            (row["Operation"].split(" /")[0], number, backend, float(time))
            for number, row in enumerate(rows)
            for backend, time in list(row.items())[1:]
        ]

    cases = [timed(name, on, time, {"n": n}) for name, n, on, time in published("detailed")]
    table = sweep(*cases).averages
    ours = {
        (line.operation, heading.text): cell.value
        for line in table.lines
        for heading, cell in zip(table.headings, line.cells, strict=True)
        if heading.kind == "place" and cell.value is not None
    }
    theirs = {(name, on): time for name, _, on, time in published("average") if time == time}
    # They round both tables to two decimals.
    assert ours == pytest.approx(theirs, abs=0.0101)


def test_the_share_of_the_peak_goes_by_device_time_and_an_absent_one_is_told():
    def copy(name, backend="cuda", **fields):
        return timed(name, backend, 0.004, bytes_moved=1e9, **fields)

    on_device = ProcessSamples(calls=1, seconds=[0.004], metrics={"device time": [0.001]})
    measurements = (
        copy("traced").model_copy(update={"processes": [on_device]}),
        copy("untraced", no_device_time=NoDeviceTime(reason="it was lost")),
        copy("traced", "cpu"),
    )
    found = sweep_of(build_report([run(*measurements, peak_bandwidths={"cuda/torch": 2e12})]))
    tables = {table.title: cells(table) for table in found.tables}
    assert tables["Device time for one call"] == {"traced": {"cuda": "1.00 ms"}}
    assert tables["Share of peak memory bandwidth"] == {
        "traced": {"cuda": "50.0 %"},
        "untraced": {"cuda": "12.5 %"},
    }
    assert found.unmeasured == ["untraced on cuda: no device time, it was lost"]
