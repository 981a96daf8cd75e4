"""`init` in projects that have asv suites, Triton files, scripts or programs."""

import pytest

from tests.init.newcomer import PYTEST_BENCHMARK, next_steps
from tests.init.test_findings import selected

ASV = "def time_total():\n    sum(range(2000))\n"
TRITON = "import torch, triton\n@triton.testing.perf_report([])\ndef report(): ...\n"
SCRIPT = "import time\ntime.perf_counter()\nprint('add: 1 ms')\n"
ONLY_SETTINGS = ["?? .github/", "?? ci-bench.toml"]


def written(newcomer):
    return newcomer.git("status", "--porcelain").splitlines()


def uncommented(newcomer):
    file = newcomer.root / "ci-bench.toml"
    starts = ("# [[", "# name", "# run", "# backend")
    lines = file.read_text().splitlines()
    file.write_text("\n".join(line[2:] if line.startswith(starts) else line for line in lines))
    return newcomer.read_settings().command


@pytest.mark.parametrize(
    ("files", "paths", "chosen"),
    [
        (
            {"asv.conf.json": "{}", "benchmarks/bench_a.py": ASV},
            ["benchmarks"],
            ["benchmarks/bench_a.py"],
        ),
        (
            {
                "asv_bench/asv.conf.json": '{"benchmark_dir": "suite"}',
                "asv_bench/suite/ops/__init__.py": "",
                "asv_bench/suite/ops/a.py": ASV,
            },
            ["asv_bench/suite"],
            ["asv_bench/suite/ops/a.py"],
        ),
        (
            {"mylib/softmax.py": TRITON, "mylib/bench_b.py": "", "bench/gemm.py": TRITON},
            ["bench", "mylib/softmax.py"],
            ["bench/gemm.py", "mylib/softmax.py"],
        ),
    ],
)
def test_a_suite_is_selected_and_gets_no_starter(newcomer, files, paths, chosen):
    newcomer.has(files)
    assert "Not benchmarks that ci-bench can run: bench" not in newcomer.init()
    settings = newcomer.read_settings()
    assert (settings.paths, settings.exclude, settings.command) == (paths, [], [])
    assert (selected(newcomer), written(newcomer)) == (chosen, ONLY_SETTINGS)


@pytest.mark.parametrize(("flags", "is_told"), [((), True), (("--fleet", "cuda"), False)])
def test_triton_files_are_said_to_need_a_gpu(newcomer, flags, is_told):
    newcomer.has({"benchmarks/gemm.py": TRITON})
    assert ("What needs a GPU is skipped" in newcomer.init(*flags)) == is_told


def test_a_script_becomes_a_command_that_gives_a_verdict(newcomer):
    helper = "import time\ntime.sleep(0)\ndef now():\n    print(time.perf_counter())"
    script = f"assert __name__ == '__main__'\n{SCRIPT}"
    newcomer.has({"benchmarks/bench_it's.py": script, "benchmarks/timing.py": helper})
    printed = newcomer.init()
    assert (selected(newcomer), written(newcomer)) == ([], ONLY_SETTINGS)
    outcome = newcomer.follow(printed)
    assert (outcome.status, outcome.caveats) == (0, ""), outcome.stderr
    assert [(row["benchmark"], row["verdict"]) for row in outcome.rows] == [("add", "same")]


@pytest.mark.parametrize(
    ("file", "text", "run", "backend"),
    [
        ("bench/a.py", SCRIPT + "parser.add_argument('model')", "python bench/a.py", "cpu"),
        ("bench/a.py", SCRIPT + "dist.init_process_group('nccl')", "torchrun ", "cuda"),
        ("tools/bench.sh", './serve "$1"', "bash tools/bench.sh", "cpu"),
        ("cpp/gemm_bench.cc", "BENCHMARK(Gemm);", "build/gemm_bench", "cpu"),
        ("bench/copy.cu", "NVBENCH_BENCH(copy);", "build/copy --quiet --json stdout", "cuda"),
    ],
)
def test_what_cannot_run_as_it_is_is_offered(newcomer, file, text, run, backend):
    newcomer.has({file: text})
    assert next_steps(newcomer.init())[-1].endswith("# once ci-bench.toml has a command")
    assert (newcomer.read_settings().command, written(newcomer)) == ([], ONLY_SETTINGS)
    [command] = uncommented(newcomer)
    assert (command.run[: len(run)], command.backend) == (run, backend)


@pytest.mark.parametrize(("suite", "in_use"), [({}, 5), ({"tests/test_a.py": PYTEST_BENCHMARK}, 0)])
def test_few_scripts_are_in_use_and_none_beside_a_suite(newcomer, suite, in_use):
    names = ["a b", "a-b", *"cdefg"]
    newcomer.has({f"bench/{name}.py": SCRIPT for name in names} | suite)
    newcomer.init()
    assert len(newcomer.read_settings().command) == in_use
    assert len(uncommented(newcomer)) == len(names)


@pytest.mark.parametrize(("fleet", "backend"), [("hosted", "cpu"), ("cuda", "cuda")])
def test_a_script_that_looks_for_a_gpu_gets_one_if_the_fleet_has(newcomer, fleet, backend):
    newcomer.has({"bench.py": SCRIPT + "import torch\ntorch.cuda.is_available()"})
    newcomer.init("--fleet", fleet)
    assert [command.backend for command in newcomer.read_settings().command] == [backend]


def test_a_cuda_program_without_a_framework_gets_that_backend(newcomer):
    newcomer.has({"bench/copy.cu": "NVBENCH_BENCH(copy);"})
    newcomer.init("--fleet", "cuda")
    [machine] = newcomer.read_settings().github.fleet.values()
    assert machine.backend == ["cpu", "cuda"]


def test_settings_that_exist_are_told_of_a_script_unless_they_have_a_command(newcomer):
    newcomer.has({"pyproject.toml": "[tool.ci-bench]\n", "bench.py": SCRIPT})
    assert "[[tool.ci-bench.command]]" in newcomer.init()
    newcomer.git("rm", "bench.py")
    newcomer.write("pyproject.toml", '[[tool.ci-bench.command]]\nname = "a"\nrun = "make bench"')
    assert next_steps(newcomer.init()) == ["ci-bench check --base main"]
    assert not list(newcomer.root.rglob("*.py"))
