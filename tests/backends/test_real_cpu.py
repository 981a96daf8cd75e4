"""The backends that every machine has, with the real frameworks."""

import dataclasses
import io
import threading

import mlx.core as mx
import mlx.nn as nn
import mlx.optimizers
import pytest

from ci_bench import Call
from ci_bench.worker.backends import open_backend
from ci_bench.worker.timer import Timer
from tests.optional_tools import require_tool
from tests.scratch_project import HEALTHY


def is_evaluated(array):
    graph = io.StringIO()
    mx.export_to_dot(graph, array)
    return "->" not in graph.getvalue()


def timed(call, backend="mlx_cpu"):
    timer = Timer(open_backend(backend, "mlx", 0), call, compiled=backend.endswith("compile"))
    timer.first_call()
    timer.sample(3)


@dataclasses.dataclass
class Output:
    logits: object


@dataclasses.dataclass(slots=True)
class SlottedOutput:
    logits: object


@pytest.mark.parametrize(
    "wrap",
    [
        lambda a: a,
        lambda a: {"x": [(a,)]},
        Output,
        SlottedOutput,
        lambda a: (one for one in [a]),
        lambda a: [Output(one for one in [a])],
    ],
)
def test_every_lazy_result_is_evaluated(wrap):
    made = []

    def call():
        made.append(mx.ones(4) + 1)
        assert not is_evaluated(made[-1])
        return wrap(made[-1])

    timed(Call(call))
    assert len(made) == 4
    assert all(map(is_evaluated, made))


def test_a_generator_that_is_an_input_is_left_to_the_call():
    timed(Call(next, args=((mx.ones(2) for _ in range(4)),)))


@pytest.mark.parametrize("maker", ["new_stream", "new_thread_local_stream", "another thread"])
def test_work_on_any_stream_is_waited_for(maker):
    if maker.startswith("new_") and not hasattr(mx, maker):
        pytest.skip(f"this MLX has no {maker}")
    backend, x, sent = open_backend("mlx_cpu", "mlx", 0), mx.ones((600, 600)), []
    mx.eval(x)

    def send(stream=None):
        sent.append(mx.matmul(x, x, stream=stream))
        mx.async_eval(sent[-1])

    def send_from_a_thread():
        thread = threading.Thread(target=send)
        thread.start()
        thread.join()

    stream = None if maker == "another thread" else getattr(mx, maker)(mx.cpu)
    timer = Timer(backend, Call(send, args=(stream,)) if stream else Call(send_from_a_thread))
    waited = timer.first_call()[0]
    whole = min(Timer(backend, Call(lambda: x @ x)).first_call()[0] for _ in range(3))
    assert waited > whole / 4


def test_inputs_are_evaluated_before_the_first_call():
    seen = []
    timed(Call(lambda x: seen.append(is_evaluated(x)), args=(mx.ones(4) + 1,)))
    assert seen == [True] * 4


@pytest.mark.parametrize("backend", ["mlx_cpu", "mlx_cpu_compile"])
def test_a_training_step_updates_and_evaluates_its_state(backend):
    require_tool("g++")
    model, optimizer = nn.Linear(4, 1), mlx.optimizers.SGD(0.1, momentum=0.9)

    def step(model, x):
        loss, gradients = nn.value_and_grad(model, lambda: model(x).sum())()
        optimizer.update(model, gradients)
        return Output(loss)

    timed(Call(step, args=(model, mx.ones((2, 4))), state=[model, optimizer]), backend)
    assert is_evaluated(model.weight)
    assert optimizer.step.item() == (5 if backend.endswith("compile") else 4)


def test_a_compiled_case_is_traced_once_and_leaves_its_set_up_out():
    require_tool("g++")
    captured, traces = mx.ones(4) * 2, []

    def call(x):
        traces.append(is_evaluated(captured))
        return x * captured + 1

    timed(Call(call, args=(mx.ones(4),)), "mlx_cpu_compile")
    assert traces == [False, True], "one eager call, then one trace of evaluated constants"


def test_compiling_that_silently_does_nothing_is_unavailable(project):
    project.env["MLX_DISABLE_COMPILE"] = "1"
    project.benchmarks(HEALTHY)
    outcome = project.run("--backend", "cpu,mlx_cpu_compile")
    assert outcome.status == 3
    assert "does nothing" in outcome.row("mlx_cpu_compile")["error"]["message"]


@pytest.mark.skipif(mx.is_available(mx.gpu), reason="this machine has a GPU")
def test_mlx_gpu_does_not_pass_as_the_cpu(project):
    project.benchmarks(HEALTHY.replace("python", "mlx"))
    outcome = project.run("--backend", "mlx_gpu")
    assert (outcome.status, outcome.row("healthy")["error"]["kind"]) == (3, "unavailable")


def test_cpu_compile_runs_compiled_code(project):
    require_tool("g++")
    project.benchmarks("""
        import torch

        @benchmark(framework="torch")
        def fused(device):
            def call(x):
                return (x * x + torch.compiler.is_compiling()).sum()
            total = Metric("total", lambda result, _: result.item(), unit="", higher_is_better=True)
            return Call(call, args=(torch.zeros(8),), metrics=[total])
    """)
    # The budget ends after one worker, since each takes seconds to load the compiler.
    [row] = project.run("--backend", "cpu_compile", "--budget", "2").rows
    assert row["metrics"][0]["value"] == 8
