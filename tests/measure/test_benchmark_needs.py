"""What a benchmark can ask for, from the decorator to the report."""

import os
import pty
import re
import shlex
import subprocess
import sys

from ci_bench.report.comment import render_markdown
from ci_bench.report.view import build_report
from tests.scratch_project import HEALTHY


def test_reset_comes_before_each_call_and_teardown_after_the_last(project):
    log = project.outside / "log"
    project.benchmarks(f"""
        @benchmark(framework="python")
        def grows(device):
            cache = ["stale"]
            def call(item, *, times):
                assert device is None and not cache
                cache.extend([item] * times)
            def teardown():
                print(len(cache), file=open({str(log)!r}, "a"))
            keywords = {{"times": 500}}
            return Call(call, args=(1,), kwargs=keywords, reset=cache.clear, teardown=teardown)
    """)
    assert project.run().row("grows")["verdict"] == "measured"
    assert log.read_text().split() == ["500"] * 5


def test_a_shared_set_up_runs_once_in_each_worker(project):
    log = project.outside / "log"
    project.benchmarks(f"""
        import os

        @shared
        def model(device):
            print(os.getpid(), file=open({str(log)!r}, "a"))
            return list(range(1000))

        @benchmark(framework="python", params={{"n": [1, 2, 3]}})
        def uses(device, n):
            weights = model(device)
            return lambda: sum(weights)
    """)
    assert len(project.run().rows) == 3
    pids = log.read_text().split()
    assert len(pids) == len(set(pids)) == 5


def test_skips_and_limits_give_their_reason(project):
    project.benchmarks("skip('needs triton')", name="kernels")
    project.benchmarks(
        HEALTHY,
        """
        @benchmark(framework="python")
        def later(device):
            skip("no data set")

        @benchmark(framework="torch", backends=["cuda"])
        def fused(device):
            raise AssertionError
        """,
    )
    outcome = project.run("--backend", "cpu")
    assert outcome.status == 0
    assert {row["benchmark"]: row["reason"] for row in outcome.rows} == {
        "bench_kernels": "needs triton",
        "later": "no data set",
        "fused": "runs only on cuda",
        "healthy": None,
    }


def test_a_missing_framework_is_a_skip_unless_its_backend_is_named(project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.outside / "bare"])
    python = project.outside / "bare/bin/python"
    project.benchmarks("import mlx.core as mx", name="apple")
    project.benchmarks(
        "import importlib.util; assert not importlib.util.find_spec('pydantic')", HEALTHY
    )
    outcome = project.run("--python", python, "--backend", "cpu")
    assert (outcome.status, outcome.row("bench_apple")["reason"]) == (0, "mlx is not installed")
    outcome = project.run("--python", python, "--backend", "cpu,mlx_cpu")
    assert outcome.status == 3
    assert outcome.row("bench_apple", "mlx_cpu")["error"]["kind"] == "unavailable"
    assert outcome.row("healthy")["verdict"] == "measured"


def test_a_name_lines_frameworks_up_and_tags_choose_a_tier(project):
    project.benchmarks("""
        import mlx.core as mx
        import torch

        @benchmark(framework="torch", name="matmul", tags=["quick"])
        def with_torch(device):
            a = torch.ones(64, 64, device=device)
            return lambda: a @ a

        @benchmark(framework="mlx", name="matmul", tags=["quick"])
        def with_mlx(device):
            a = mx.ones((64, 64))
            return lambda: a @ a

        @benchmark(framework="torch", tags=["nightly"])
        def huge(device):
            raise AssertionError
    """)
    rows = project.run("--tag", "quick").rows
    assert {row["id"] for row in rows} == {"benchmarks/bench_main.py::matmul"}
    assert {"cpu", "mlx_cpu"} <= {row["backend"] for row in rows if row["seconds"]}


def test_generators_are_seeded_in_every_worker(project):
    project.benchmarks("""
        import random
        import mlx.core as mx
        import torch

        def drawn(value):
            return Call(lambda: sum(range(999)), metrics=[
                Metric("drawn", lambda *_: value, unit="", higher_is_better=True)])

        @benchmark(framework="torch")
        def with_torch(device):
            return drawn(torch.rand(1).item() + random.random())

        @benchmark(framework="mlx")
        def with_mlx(device):
            return drawn(mx.random.uniform().item())
    """)
    measurements = project.run("--backend", "cpu,mlx_cpu").result.measurements
    assert [len(set(one.process_medians(one.metrics[0].measure))) for one in measurements] == [1, 1]


def test_what_one_file_or_case_sets_does_not_reach_another(project):
    trains = """
        import torch
        @benchmark(framework="torch")
        def trains(device):
            w = torch.ones(9, requires_grad=True)
            return lambda: w.sum().backward()

        @benchmark(framework="torch")
        def infers(device):
            torch.set_grad_enabled(False)
            return lambda: torch.ones(9)
    """
    project.benchmarks(trains)
    project.benchmarks(
        "import torch; torch.set_grad_enabled(False)", HEALTHY.replace("python", "torch"), name="a"
    )
    outcome = project.run("--backend", "cpu")
    assert (outcome.status, outcome.caveats) == (0, "")


def test_variables_set_before_importing_torch_take_effect(project):
    project.env["OMP_NUM_THREADS"] = project.env["MKL_NUM_THREADS"] = "2"
    project.benchmarks("""
        import os
        os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
        import torch

        @benchmark(framework="torch")
        def threads(device):
            assert torch.get_num_threads() == 1
            return lambda: torch.ones(9)
    """)
    # The budget ends after one worker, since each must import torch.
    assert (
        project.run("--backend", "cpu", "--budget", "0.1").row("threads")["verdict"] == "measured"
    )


def test_a_call_that_does_nothing_is_pointed_out(project):
    project.benchmarks(
        HEALTHY,
        """
        import mlx.core as mx

        @benchmark(framework="mlx")
        def evaluated_once(device):
            product = mx.ones((64, 64)) @ mx.ones((64, 64))
            return lambda: product
        """,
    )
    # Which of the two is said depends on how long the one real evaluation happens to take.
    either = r"(doing no work|later calls skip.*): evaluated_once\."
    assert re.search(either, project.run("--backend", "cpu,mlx_cpu").caveats)


def test_files_that_share_a_name_are_separate_series(project):
    project.benchmarks(HEALTHY)
    project.write("benchmarks/more/bench_main.py", "from ci_bench import benchmark\n" + HEALTHY)
    assert sorted(row["id"] for row in project.run().rows) == [
        "benchmarks/bench_main.py::healthy",
        "benchmarks/more/bench_main.py::healthy",
    ]


def test_odd_parameters_survive_to_the_reproduce_command(project):
    odd = "a\nb/c|d'e\"f `g` 速度"
    project.write("mylib.py", "BROKEN = None")
    project.benchmarks(f"""
        import mylib

        @benchmark(framework="python", params={{"text": [{odd!r}, "plain"]}})
        def odd(device, text):
            assert text != mylib.BROKEN
            return lambda: sum(range(2000))
    """)
    project.branch()
    project.write("mylib.py", f"BROKEN = {odd!r}")
    comment = render_markdown(build_report([project.check().result]))
    [command] = [line for line in comment.splitlines() if line.startswith("ci-bench check")]
    [row] = project.cli(*shlex.split(command)[1:]).rows
    assert (row["params"], row["verdict"]) == ({"text": odd}, "error")


def test_a_parameter_that_differs_between_processes_is_refused(project):
    project.benchmarks("""
        import os

        @benchmark(framework="python", params={"pid": [os.getpid()]})
        def varies(device, pid):
            return lambda: None
    """)
    assert "another id in each process" in project.run().row("varies")["error"]["message"]


def test_shards_cover_each_case_once(project):
    project.benchmarks(HEALTHY.replace('n")', 'n", params={"n": range(5)})').replace("e)", "e, n)"))
    shards = [[row["params"]["n"] for row in project.run("--shard", f"{i}/2").rows] for i in (1, 2)]
    assert shards == [[0, 2, 4], [1, 3]]


def test_workers_see_no_token(project):
    project.env |= {"GITHUB_TOKEN": "s3cret", "ALIAS": "s3cret", "ACTIONS_RUNTIME_TOKEN": "s3cret2"}
    project.benchmarks("import os; assert 's3cret' not in str(os.environ)", HEALTHY)
    assert project.run("--setup", "! env | grep s3cret").status == 0


def test_progress_is_lines_in_a_log_and_one_line_on_a_terminal(project):
    project.benchmarks(HEALTHY)
    outcome = project.run()
    assert "0 of 1 cases settled\n" in outcome.stderr
    duration = outcome.result.duration
    assert sum(duration.phases[name] for name in ("finding cases", "measuring")) <= duration.seconds
    assert re.search(r"Took .* s: .*measuring ", outcome.stdout)
    screen, terminal = pty.openpty()
    process = project.start("run", stderr=terminal)
    process.communicate()
    drawn = os.read(screen, 1 << 16).decode()
    os.close(screen), os.close(terminal)
    assert "healthy on cpu" in drawn
    assert "\n" not in drawn


def test_a_case_that_changes_torch_for_good_gets_its_own_workers(project):
    project.benchmarks("""
        import torch

        @benchmark(framework="torch", params={"n": [1, 2]})
        def strict(device, n):
            assert not torch.are_deterministic_algorithms_enabled()
            torch._C._set_deterministic_algorithms(True)
            return lambda: torch.ones(9)
    """)
    outcome = project.run("--backend", "cpu")
    assert (outcome.status, outcome.caveats) == (0, "")


def test_a_file_with_no_benchmark_is_named_and_empty_variables_are_kept(project):
    project.env |= {"GITHUB_TOKEN": "", "CUDA_VISIBLE_DEVICES": ""}
    project.benchmarks("import os; os.environ['CUDA_VISIBLE_DEVICES']", name="empty")
    project.benchmarks(HEALTHY)
    assert project.run().caveats == "No benchmark is declared in benchmarks/bench_empty.py."
