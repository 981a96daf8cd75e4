"""torch on Apple's GPU, with the calls that reach the device replaced."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from ci_bench import Call
from ci_bench.report.exports import json_figures
from ci_bench.report.view import build_report
from ci_bench.worker import protocol
from ci_bench.worker.backends import open_backend
from ci_bench.worker.frameworks.registry import FRAMEWORKS
from ci_bench.worker.own_devices import OwnDevices
from ci_bench.worker.served_call import ServedCall
from tests.backends.simulation import simulate_gpu
from tests.report.results import run
from tests.sweep.runs import cells, sweep, timed

WAIT_SECONDS = 0.0005


def test_a_run_tells_of_fallbacks_and_also_times_calls_one_by_one(project):
    simulate_gpu(project, "mps")
    project.benchmarks(f"""
        import time
        import warnings
        import torch

        warnings.simplefilter("ignore")
        torch.mps.synchronize = lambda: time.sleep({WAIT_SECONDS})

        @benchmark(framework="torch", params={{"op": ["add", "linalg_svd"]}})
        def small(device, op):
            def call():
                # This is how torch warns once it has done so for some other case.
                if op == "linalg_svd" and torch.is_warn_always_enabled():
                    warnings.warn(
                        "The operator 'aten::linalg_svd' is not currently supported on the MPS "
                        "backend and will fall back to run on the CPU."
                    )
                return sum(range(2000))
            return call
    """)
    outcome = project.run("--backend", "mps")
    [caveat] = [line for line in outcome.caveats.splitlines() if "CPU" in line]
    assert caveat == (
        "MPS leaves aten::linalg_svd to the CPU, as part of the time of small[op=linalg_svd]."
    )
    processes = [one for case in outcome.result.measurements for one in case.processes]
    assert min(one.seconds_one_by_one for one in processes) >= WAIT_SECONDS


def on_mps(in_batches, one_by_one):
    measured = timed("add", "mps", in_batches, flops=1)
    process = measured.processes[0].model_copy(update={"seconds_one_by_one": one_by_one})
    return measured.model_copy(update={"processes": [process]})


def test_beside_mlx_the_times_of_mps_wait_in_every_call_too():
    measured = on_mps(20e-6, 220e-6), timed("add", "mlx_gpu", 220e-6, flops=1)
    tables = sweep(*measured)
    for table in (tables.times, tables.metrics[0]):
        assert cells(table)["add"]["mps"] == cells(table)["add"]["mlx_gpu"]
    assert "Here mps waits for the GPU in each call, as mlx_gpu does." in tables.times.notes
    report = build_report([run(*measured)])
    assert [one["speed_up"] for one in json_figures(report)["speed_ups"]] == [1]
    assert sorted(one.row.value for one in report.rows) == [20e-6, 220e-6]


def test_beside_other_backends_mps_keeps_its_time():
    times = sweep(on_mps(20e-6, 220e-6), timed("add", "mlx_cpu", 20e-6)).times
    assert cells(times)["add"]["mps"] == cells(times)["add"]["mlx_cpu"]
    assert not [note for note in times.notes if "GPU" in note]


def test_an_older_run_of_mps_is_said_to_be_favoured():
    notes = sweep(on_mps(20e-6, None), timed("add", "mlx_gpu", 220e-6)).times.notes
    assert notes[-1].endswith("so its short calls seem too fast.")


def test_the_peak_is_counted_from_an_empty_cache(mps_calls, monkeypatch):
    counts = SimpleNamespace(
        memory_stats=lambda: {"allocated_bytes.all.peak": 0},
        memory_allocated=lambda: 10,
        reset_peak_memory_stats=lambda: mps_calls.append("reset"),
        max_memory_allocated=lambda: 17,
    )
    monkeypatch.setattr(torch, "accelerator", counts, raising=False)
    gauge = open_backend("mps", "torch", 0).memory_gauge()
    assert gauge.extra_during(lambda: mps_calls.append("call")) == 7
    assert gauge.source == "MPS allocator"
    assert mps_calls == ["synchronize", "empty_cache", "reset", "call"]


class OnMps(torch.Tensor):
    device = torch.device("mps")


@pytest.mark.parametrize(("kind", "waits"), [(OnMps, True), (torch.Tensor, False)])
def test_a_test_on_the_cpu_waits_for_mps_once_it_is_seen(mps_calls, monkeypatch, kind, waits):
    monkeypatch.setattr(FRAMEWORKS["torch"], "_has_seen_mps", False)
    weights = torch.ones(2).as_subclass(kind)

    def step():
        weights.add_(1)

    served = ServedCall(OwnDevices(open_backend("cpu", "torch", 0)), Call(step), Path.cwd())
    served.carry_out(protocol.FirstCall())
    served.carry_out(protocol.Sample(3))
    assert mps_calls == ["synchronize"] * 2 * waits
