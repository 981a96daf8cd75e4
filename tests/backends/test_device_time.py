"""A worker's device time and lead-in: the real code and torch's profiler, on a simulated GPU."""

import asyncio
import itertools
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ci_bench import Call
from ci_bench.worker import protocol
from ci_bench.worker.backends import open_backend
from ci_bench.worker.devices.tracer import Trace, Work
from ci_bench.worker.frameworks import torch_tracer
from ci_bench.worker.measures.device_time import busy_seconds, read_trace
from ci_bench.worker.served_call import ServedCall
from tests.backends.simulated_gpu import simulated_device as model
from tests.backends.simulated_gpu.simulated_cuda import Record, SimulatedCuda
from tests.backends.simulated_gpu.simulated_device import Kernel

US = 1e-6


@pytest.fixture
def cuda(monkeypatch):
    cuda = SimulatedCuda(model.VirtualClock())
    for replacement in cuda.replacements():
        monkeypatch.setattr(*replacement)
    for module in ("timer", "served_call", "devices.lead_in"):
        monkeypatch.setattr(f"ci_bench.worker.{module}.perf_counter", cuda.clock.now)
    monkeypatch.setattr(torch_tracer, "sleep", cuda.clock.spend)
    monkeypatch.setattr(torch_tracer, "_earlier_traces", itertools.count())
    monkeypatch.setenv("TEARDOWN_CUPTI", "1")
    return cuda


def served(function, **options):
    case = ServedCall(open_backend("cuda", "torch", 0), Call(function, **options), Path())
    case.carry_out(protocol.FirstCall())
    return case


def traced(case, *, cold=True, samples=3, calls=2):
    case.carry_out(protocol.StartTrace(cold))
    for _ in range(samples):
        case.carry_out(protocol.TraceSample(calls, warm_up_calls=1))
    return case.carry_out(protocol.FinishTrace())


def each(microseconds, samples=3):
    return {"seconds": [pytest.approx(microseconds * US, rel=1e-3)] * samples}


def slow_launches(cuda):
    for _ in range(3):
        cuda.clock.spend(500 * US)
        cuda.launch(Kernel(20 * US))


def synchronising(cuda):
    cuda.launch(Kernel(400 * US))
    cuda.item()
    cuda.clock.spend(900 * US)
    cuda.launch(Kernel(300 * US))
    torch.cuda.synchronize()


def on_a_side_stream(cuda):
    cuda.launch(Kernel(50 * US, stream=1))


def on_overlapping_streams(cuda):
    cuda.launch(Kernel(900 * US))
    cuda.launch(Kernel(300 * US, stream=1))


def filling_the_queue(cuda):
    for _ in range(2000):
        cuda.launch(Kernel(20 * US))


def replaying_a_graph(cuda):
    cuda.replay(*[Kernel(2 * US)] * 200)


def inverting_another_dtype(cuda):
    torch.zeros(1, dtype=torch.bool, device=torch.device("cuda", 0)).bitwise_not_()


@pytest.mark.parametrize(
    ("call", "microseconds"),
    [
        (slow_launches, 60),
        (synchronising, 701),
        (on_a_side_stream, 50),
        (on_overlapping_streams, 900),
        (filling_the_queue, 40_000),
        (replaying_a_graph, 400),
        (inverting_another_dtype, 1),
    ],
)
def test_it_is_the_time_in_which_the_gpu_works(cuda, call, microseconds):
    assert traced(served(call, args=(cuda,)), samples=2, calls=1) == each(microseconds, 2)


def test_a_reset_is_left_out_and_a_coroutine_is_not(cuda):
    async def call():
        await asyncio.sleep(0)
        cuda.launch(Kernel(30 * US))

    case = served(call, reset=lambda: cuda.launch(Kernel(900 * US, stream=1)))
    assert traced(case) == each(30)


def test_the_cache_is_cold_unless_asked_and_the_flush_is_in_no_time_or_peak(cuda):
    size = model.L2_BYTES // 2
    case = served(lambda: cuda.launch(Kernel(10 * US, touches=(("weights", size),))))
    peak = case.carry_out(protocol.ReadPeakMemory())
    assert traced(case) == each(10 + size / model.BYTES_A_SECOND / US)
    assert cuda.peak >= model.L2_BYTES > cuda.allocated
    assert traced(case, cold=False) == each(10)
    assert peak["extra"] == case.carry_out(protocol.ReadPeakMemory())["extra"] == 0


def test_kernels_that_cupti_loses_at_the_start_are_never_the_calls(cuda):
    case = served(lambda: cuda.launch(Kernel(30 * US)))
    for _ in range(40):
        assert traced(case, samples=1, calls=1) == each(30, 1)


def test_no_work_is_never_a_time(cuda):
    assert traced(served(lambda: cuda.clock.spend(50 * US))) == {"seconds": []}


def test_work_in_only_some_calls_is_spread_over_all(cuda):
    calls = itertools.count()
    case = served(lambda: next(calls) == 2 and cuda.launch(Kernel(60 * US)))
    assert traced(case) == each(10, 1)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda cuda: cuda.launch(Kernel(US, is_recorded=False)), "lost records"),
        (lambda cuda: cuda.replay(Kernel(US, is_recorded=False)), "lost records"),
        (lambda cuda: cuda.launch(Kernel(0)), "lost records"),
        (lambda cuda: cuda.launch(Kernel(US), index=1), "another GPU"),
        (
            lambda cuda: cuda.replay(Kernel(US), Kernel(900 * US, is_recorded=False), Kernel(US)),
            "longer than the profiler recorded",
        ),
        (
            lambda cuda: torch.zeros(
                1, dtype=torch.int16, device=torch.device("cuda", 0)
            ).bitwise_not_(),
            "marks its calls",
        ),
    ],
)
def test_what_cannot_be_right_is_a_fault(cuda, call, words):
    assert words in traced(served(call, args=(cuda,)))["fault"]


@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_trace_that_is_empty_or_cut_short_is_a_fault(cuda, kept):
    case = served(lambda: cuda.launch(Kernel(30 * US)))
    case.carry_out(protocol.StartTrace(cold=True))
    case.carry_out(protocol.TraceSample(20, 0))
    del cuda.records[int(kept * len(cuda.records)) :]
    assert "lost records" in case.carry_out(protocol.FinishTrace())["fault"]


def test_a_torch_without_cupti_says_so(cuda):
    cuda.has_cupti = False
    with pytest.raises(RuntimeError, match="without CUPTI"):
        traced(served(list))


def test_times_that_do_not_fit_into_the_call_are_a_fault():
    marks = [Work(1, 0, 1, 0), Work(3, 9000, 9001, 0)]
    trace = Trace(marks, [Work(2, 10, 8010, 0)], launches=[1, 2, 3], waits=[])
    assert read_trace(trace, [[9 * US]]) == {"seconds": [8 * US]}
    assert "more work than fits" in read_trace(trace, [[4 * US]])["fault"]


def test_waits_and_annotations_on_the_gpus_timeline_are_no_work():
    on_gpu = torch.autograd.DeviceType.CUDA
    events = [Record(name, on_gpu, 0, 1, 0, 1) for name in ("Stream Sync", "step", "gemm")]
    events[1].is_user_annotation = lambda: True
    assert len(torch_tracer.trace_of(events).work) == 1


def test_the_simulated_records_have_only_what_real_ones_have():
    simulated = vars(Record("", None, 0, 0, 0, 0))
    assert set(simulated) <= set(dir(torch._C._autograd._KinetoEvent))


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 20))))
def test_overlapping_work_counts_once(spans):
    work = [Work(0, start, start + length, 0) for start, length in spans]
    covered = {moment for one in work for moment in range(one.start, one.end)}
    assert busy_seconds(work) == len(covered) / 1e9


def sample_after_the_other_sides_turn(cuda, case, calls=10):
    cuda.launch(Kernel(touches=(("the other side's", model.L2_BYTES),)))
    cuda.clock.spend(1)
    started = cuda.clock.now()
    sampled = case.carry_out(protocol.Sample(calls))
    return SimpleNamespace(**sampled, took=cuda.clock.now() - started)


def test_a_sample_meets_a_fast_clock_and_warm_caches_and_does_not_count_the_lead_in(cuda):
    case = served(lambda: cuda.launch(Kernel(100 * US, touches=(("weights", 30 << 20),))))
    for _ in range(3):
        sample = sample_after_the_other_sides_turn(cuda, case)
        assert sample.clock_mhz == pytest.approx(model.FULL_MHZ, rel=0.02)
        assert sample.seconds == pytest.approx(100 * US + model.LAUNCH_SECONDS / 10, rel=0.005)
        assert sample.wall_seconds == pytest.approx(10 * sample.seconds, rel=0.001)


def test_a_throttled_gpu_is_waited_for_once_and_its_clock_is_told(cuda):
    case = served(lambda: cuda.launch(Kernel(100 * US)))
    sample_after_the_other_sides_turn(cuda, case)
    cuda.gpus[0].top_mhz = 1000
    first, second = (sample_after_the_other_sides_turn(cuda, case) for _ in range(2))
    assert (first.clock_mhz, second.clock_mhz) == pytest.approx((1000, 1000), rel=0.02)
    assert second.took < 0.02 < first.took < 0.06


@pytest.mark.parametrize("calls", [1, 8, 9])
def test_the_lead_in_does_not_hide_a_stall_on_every_tenth_call(cuda, calls):
    numbers = itertools.count()
    case = served(lambda: cuda.launch(Kernel(1000 * US if next(numbers) % 10 == 1 else 10 * US)))
    samples = [case.carry_out(protocol.Sample(calls))["seconds"] for _ in range(100)]
    assert sum(samples) / 100 == pytest.approx(109 * US, rel=0.15)


def test_the_driver_tells_the_peak_bandwidth_and_an_ordinary_mode(cuda):
    backend = open_backend("cuda", "torch", 1)
    assert (backend.peak_bandwidth(), backend.is_exclusive()) == (model.BYTES_A_SECOND, False)
