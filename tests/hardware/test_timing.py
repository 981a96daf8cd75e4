"""The times are the device's, and the answers are right."""

import pytest

from tests.hardware.gpus import declare, declare_products, on

pytestmark = pytest.mark.hardware


@pytest.mark.shares_gpu
@on("cuda", "cuda_compile", "mps", "mlx_gpu", "mlx_gpu_compile")
def test_the_work_is_timed_and_not_its_launch(project, backend):
    declare_products(project, backend, 4)
    [row] = project.run("--backend", backend).rows
    operations, faster_than_any_gpu = 4 * 2 * 4096**3, 2e15
    assert row["seconds"] > operations / faster_than_any_gpu


@on("cuda")
def test_times_agree_with_cuda_events(project, backend):
    source = """
        @benchmark(framework=FRAMEWORK)
        def product(device):
            a = square(device, 8192)
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

            def call():
                start.record()
                result = a @ a
                end.record()
                return result

            def between_events(result, seconds):
                return start.elapsed_time(end) / 1000  # Raises if the device has not finished.

            events = Metric("events", between_events, unit="s", higher_is_better=False)
            return Call(call, metrics=[events])
    """
    declare(project, backend, source)
    [row] = project.run("--backend", backend).rows
    assert row["seconds"] == pytest.approx(row["metrics"][0]["value"], rel=0.05)


@on("cuda", "mps", "mlx_gpu")
def test_times_agree_with_waiting_for_the_result(project, backend):
    """MLX has no events, and those of MPS can hang."""
    source = """
        import time

        @benchmark(framework=FRAMEWORK)
        def product(device):
            a = square(device)

            def until_read(result, seconds):
                started = time.perf_counter()
                (a @ a)[0, 0].item()
                return time.perf_counter() - started

            read = Metric("read", until_read, unit="s", higher_is_better=False)
            return Call(lambda a: a @ a, args=(a,), metrics=[read])
    """
    declare(project, backend, source)
    [row] = project.run("--backend", backend).rows
    assert row["seconds"] == pytest.approx(row["metrics"][0]["value"], rel=0.25)


@on("cuda", "mps", "mlx_gpu")
def test_a_paired_check_sees_twice_the_work(project, backend):
    declare_products(project, backend, 2)
    project.settings(threshold="5%")
    project.branch()
    assert project.check("--backend", backend).rows[0]["verdict"] == "same"
    project.write("mylib.py", "FACTOR = 2")
    [row] = project.check("--backend", backend).rows
    assert (row["verdict"], row["ratio"]) == ("slower", pytest.approx(2, rel=0.25))


@on("cuda", "cuda_compile", "mps", "mlx_gpu", "mlx_gpu_compile")
def test_doctor_finds_the_timing_sound(project, backend):
    outcome = project.cli("doctor", "--backend", backend, "--threshold", "2%")
    print(outcome.stdout)
    clocks = f"{backend}, {backend} (device time)" if backend.startswith("cuda") else backend
    assert (outcome.status, outcome.stdout.splitlines()[-1]) == (0, f"Working: {clocks}")
    assert "a slowdown of" in outcome.stdout


@pytest.mark.shares_gpu
@on("cuda", "mps", "mlx_gpu", "mlx_gpu_compile")
def test_every_op_gives_the_answer_of_the_cpu(project, backend):
    rows = project.run("--suite", "ops", "--size", "small", "--backend", backend).rows
    errors = {row["id"]: row["error"] for row in rows if row["error"]}
    if backend == "mps":  # It lacks some ops, and which depends on the version of torch.
        errors = {case: one for case, one in errors.items() if one["kind"] != "unsupported"}
    assert (len(rows), errors) == (91, {})
    assert sum(row["verdict"] == "measured" for row in rows) > 80
