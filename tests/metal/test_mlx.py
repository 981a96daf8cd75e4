"""MLX's settings, precision, memory and profiles: for real on the CPU, and as if on Metal."""

import contextlib
import itertools
from pathlib import Path

import mlx.core as mx
import pytest

from ci_bench import Call
from ci_bench.explain.explanation import explain
from ci_bench.measure.outputs import Output
from ci_bench.suites import mlx_arrays
from ci_bench.worker import outputs, process_state, protocol
from ci_bench.worker.backends import open_backend
from ci_bench.worker.frameworks import mlx_devices, mlx_recorder
from ci_bench.worker.served_call import ServedCall
from tests.explain.profiles import entry, profile
from tests.explain.test_profiler import named, profiled
from tests.optional_tools import require_tool


def is_compiling():
    traces = []
    compiled = mx.compile(lambda x: traces.append(1) or x + 1)
    compiled(compiled(mx.ones(1)))
    return len(traces) == 1


def limits():
    """Setting a limit is the only way to read it."""
    setters = mx.set_cache_limit, mx.set_memory_limit, mx.set_wired_limit
    found = [setter(0) for setter in setters]
    for setter, limit in zip(setters, found, strict=True):
        setter(limit)
    return found


def test_what_a_case_sets_is_undone():
    require_tool("g++")
    backend = open_backend("mlx_cpu", "mlx", 0)
    before = limits()
    with pytest.raises(ZeroDivisionError), backend.case_scope():
        mx.disable_compile()
        mx.set_cache_limit(limit=123)
        mx.metal.set_memory_limit(2**33 + 1)
        mx.set_wired_limit(2**20)
        assert not is_compiling() and limits() != before
        raise ZeroDivisionError
    assert is_compiling() and limits() == before


def test_what_a_file_sets_holds_for_its_cases_and_for_no_other_file():
    backend = open_backend("mlx_cpu", "mlx", 0)
    before_the_file = process_state.Snapshot()
    limits()
    assert not before_the_file.changes()["sets_settings"]
    with backend.case_scope():  # This stands for the life of the file's workers.
        mx.disable_compile()
        assert before_the_file.changes()["sets_settings"]
        assert process_state.settings_differ({}), "even if the file was the first to import MLX"
        with backend.case_scope():
            mx.enable_compile()
        assert not is_compiling()


@pytest.fixture
def metal(monkeypatch):
    """The CPU, passed off as Apple's GPU."""
    described = {"device_name": "Apple M5", "max_recommended_working_set_size": 2**34}
    monkeypatch.setattr(mx, "gpu", mx.cpu)
    monkeypatch.setattr(mx, "device_info", lambda device: described, raising=False)
    monkeypatch.setattr(mx.metal, "is_available", lambda: True)
    monkeypatch.delenv("MLX_ENABLE_TF32", raising=False)
    mlx_devices._rounds_products.cache_clear()
    yield open_backend("mlx_gpu", "mlx", 0)
    mlx_devices._rounds_products.cache_clear()


@pytest.mark.parametrize("rounds", [False, True])
def test_tolerances_allow_for_tf32_only_where_products_round(metal, monkeypatch, tmp_path, rounds):
    if rounds:  # float16 has the same ten bits.
        monkeypatch.setattr(mx, "matmul", lambda a, b, stream: a.astype(mx.float16) * 1.0)
    served = ServedCall(metal, Call(lambda: mx.ones(2)), tmp_path)
    served.carry_out(protocol.FirstCall(keep_result=True))
    description = served.carry_out(protocol.WriteOutput(str(tmp_path / "output")))
    assert Output(tmp_path, description).tf32 == rounds
    assert mlx_arrays.uses_tf32(metal.device, "matmul") == rounds
    assert metal.fingerprint()["tf32"] == "on", "as the release wrote it on every Mac"
    monkeypatch.setenv("MLX_ENABLE_TF32", "0")
    assert not metal.uses_tf32()


def test_the_memory_of_a_worker_includes_its_cache(metal, monkeypatch):
    for name, size in {"peak": 30, "active": 10, "cache": 50}.items():
        monkeypatch.setattr(mx, f"get_{name}_memory", lambda size=size: size)
    assert (metal.memory().peak, metal.memory().limit) == (60, 2**34)


def test_float64_is_read_on_the_cpu(monkeypatch, tmp_path):
    devices = ["gpu"]

    @contextlib.contextmanager
    def stream(device):
        devices.append("cpu" if device == mx.cpu else "gpu")
        yield
        devices.pop()

    def refusing(operation):
        def on_the_default_device(array, *args):
            if devices[-1] == "gpu":
                raise ValueError("float64 is not supported on the GPU")
            return operation(array, *args)

        return on_the_default_device

    result = mx.full((2, 2**20), float("inf"), mx.float64, stream=mx.cpu)
    monkeypatch.setattr(mx, "stream", stream)
    for name in ("__getitem__", "__ne__", "__abs__"):
        monkeypatch.setattr(mx.array, name, refusing(getattr(mx.array, name)))
    monkeypatch.setattr(outputs, "MOST_BYTES", 1)  # The second row is then only counted.
    [part] = outputs.describe_output(result, tmp_path / "output", Path.cwd())["parts"]
    assert (part["count"], part["unwritten_non_finite"]) == (2**20, 2**20)


def test_waiting_for_another_stream_is_not_blamed_on_python():
    x, stream = mx.ones((200, 200)), mx.new_stream(mx.cpu)
    square = mx.compile(lambda x: mx.matmul(x, x, stream=stream))

    def sends():
        mx.async_eval(square(x))
        mx.synchronize(stream)

    found = profiled(Call(sends), "mlx_cpu", "mlx")
    assert (found.entries[0].name, found.primitives) == ("evaluating the graph", {"Matmul": 1})
    assert named(found)["waiting for a result"].calls == 2, "the other is for the call's own result"


def test_on_a_gpu_the_usual_round_trip_is_taken_from_each_operation(monkeypatch):
    real_eval, now, work = mx.eval, [0.0], iter([0] * 20 + [30, 5_000])
    round_trips = itertools.cycle([100, 200, 300, 400, 300, 300, 200, 400, 300, 300][::-1])

    def on_metal(*arrays):
        real_eval(*arrays)
        now[0] += (next(round_trips) + next(work)) * 1e-6

    real_eval(x := mx.ones((2, 2)))
    monkeypatch.setattr(mx, "eval", on_metal)
    monkeypatch.setattr(mlx_recorder, "perf_counter", lambda: now[0])
    recorder = mlx_recorder.MlxRecorder(on_gpu=True)
    operations = recorder.itemise(lambda: mx.exp(x) @ x).operations
    assert [one.seconds for one in operations] == pytest.approx([30e-6, 5e-3])
    assert recorder.facts(list)["too_short"] == ["Exp"]


def test_an_explanation_says_what_it_cannot_time():
    def summary(milliseconds, calls):
        base = profile(entry("Exp", 2, kind="primitive"), too_short=["Exp"])
        grown = entry("Exp", milliseconds, calls, kind="primitive")
        head = profile(grown, milliseconds=13, too_short=["Exp"])
        return explain(base, head, 1.3, on_gpu=True).summary

    untimed = "It cannot tell the time of `Exp`: the wait for the GPU varies by more."
    assert summary(5, 1) == f"The profile does not account for the slowdown. {untimed}"
    assert summary(5, 3).startswith("`Exp`") and summary(5, 3).endswith(untimed)
