"""Real launchers and binaries: torchrun on gloo, Google Benchmark, and several GPUs' locks."""

import signal
import subprocess
import time

import psutil
import pytest

from ci_bench.worker.kinds.command.errors import describe_exit
from tests.backends.test_nvidia_driver import DRIVER
from tests.commands.test_check import command, verdicts
from tests.optional_tools import require_tool, skip_unless_ci

JOB = """
import os, signal, time
from pathlib import Path
import torch
import torch.distributed as dist

dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + 1.0])
dist.all_reduce(total)
if "HANG" in os.environ:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    Path(os.environ["HANG"], str(os.getpid())).touch()
    time.sleep(600)
if dist.get_rank() == 0:
    print(f"all_reduce: {total.item()} ms")
dist.destroy_process_group()
"""
TORCHRUN = (
    "torchrun --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 "
    "--local-addr 127.0.0.1 job.py"
)
# Like a rank, it has a session of its own. It also ignores SIGTERM, and loses its parent.
ORPHAN = """(setsid sh -c 'trap "" TERM; touch "$HANG/$$"; exec sleep 600' &); sleep 600"""


@pytest.fixture
def ranks(project):
    """A folder in which each hanging process leaves its id."""
    (folder := project.outside / "ranks").mkdir()
    project.env["HANG"] = str(folder)
    return folder


@pytest.fixture
def job(project):
    project.write("job.py", JOB)
    project.env["GLOO_SOCKET_IFNAME"] = next(one for one in psutil.net_if_addrs() if "lo" in one)


def living(ranks):
    processes = psutil.process_iter(["status"])
    running = {one.pid for one in processes if one.info["status"] != psutil.STATUS_ZOMBIE}
    return [file.name for file in ranks.iterdir() if int(file.name) in running]


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_job_of_two_ranks_is_measured(project, job):
    # The job's own start is slow, so its line is replayed after the first run.
    outcome = project.run("--command", f"test -e line || {TORCHRUN} > line; cat line")
    assert (outcome.status, outcome.row("all_reduce")["seconds"]) == (0, 0.003)


def test_no_rank_is_left_after_ctrl_c(project, job, ranks):
    process = project.start("run", "--command", TORCHRUN)
    wait_until(lambda: len(living(ranks)) == 2 or process.poll() is not None)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert (process.returncode, len(list(ranks.iterdir())), living(ranks)) == (130, 2, [])


def test_no_rank_is_left_after_a_hang(project, ranks):
    require_tool("setsid")
    outcome = project.run("--command", f"echo waiting; {ORPHAN}", "--timeout", "0.5")
    error = outcome.result.measurements[0].error
    assert (outcome.status, error.kind) == (1, "timeout")
    assert error.details.startswith("waiting")
    assert list(ranks.iterdir())
    assert not living(ranks)


def test_no_rank_is_left_after_the_controller_is_killed(project, ranks):
    require_tool("setsid")
    process = project.start("run", "--command", ORPHAN)
    wait_until(lambda: living(ranks))
    process.kill()
    process.communicate()
    wait_until(lambda: not living(ranks))


def test_every_gpu_that_a_command_sees_is_locked_in_every_run(project):
    named = 'extern "C" int cuDeviceGetName(char *name, int, int) { *name = 88; return 0; }'
    build = [require_tool("g++"), "-shared", "-fPIC", "-x", "c++", "-", "-o", "libcuda.so.1"]
    subprocess.run(build, input=DRIVER + named, text=True, check=True, cwd=project.outside)
    project.env["LD_LIBRARY_PATH"] = str(project.outside)
    project.env.pop("CUDA_VISIBLE_DEVICES", None)
    # A lock's file names its holder, and is empty while it is free.
    held = '$(grep -l process "$CI_BENCH_LOCK_DIR"/*GPU* | wc -l)'
    run = f'echo "{held} locked, sees ${{CUDA_VISIBLE_DEVICES-all}}" | tee -a log'
    for flags, seen in [((), "2 locked, sees all"), (("--device-id", "1"), "1 locked, sees 1")]:
        outcome = project.run("--backend", "cuda", "--command", run, *flags)
        assert outcome.status == 0, outcome.stdout
        assert set((project.root / "log").read_text().splitlines()) == {seen}
        (project.root / "log").unlink()
    assert outcome.result.fingerprints["cuda/command"]["gpu"] == "X"


BENCHMARK = """
#include <benchmark/benchmark.h>
#include "cost.h"

static void Cost(benchmark::State& state) {
  for (auto _ : state) state.SetIterationTime(state.range(0) == 8 ? COST : 1e-3);
}
BENCHMARK(Cost)->Arg(4)->Arg(8)->UseManualTime()->Iterations(3)->Repetitions(3);
BENCHMARK_MAIN();
"""


def test_a_google_benchmark_binary_that_setup_builds(project):
    finding = [require_tool("g++"), "-E", "-x", "c++", "-include", "benchmark/benchmark.h", "-"]
    if subprocess.run(finding, input=b"", capture_output=True).returncode:
        skip_unless_ci("Google Benchmark's library is not installed")
    project.settings(
        'setup = "g++ costs.cc -lbenchmark -pthread -o costs"\n'
        + command("./costs", name="table")
        + command("./costs --benchmark_out=out.json", name="file", results="out.json")
    )
    project.write(".gitignore", "costs\nout.json\n")
    project.write("costs.cc", BENCHMARK)
    project.write("cost.h", "#define COST 1e-3")
    project.branch()
    project.write("cost.h", "#define COST 2e-3")
    outcome = project.check()
    found = [(row["benchmark"][:6], row["verdict"], round(row["ratio"], 6)) for row in outcome.rows]
    assert outcome.status == 1
    assert sorted(found) == [("Cost/4", "same", 1)] * 2 + [("Cost/8", "slower", 2)] * 2


def test_a_binary_that_only_head_has_is_not_taken_for_a_fix(project):
    project.write(".gitignore", "costs\n")
    project.branch()
    project.write("costs", "#!/bin/sh\necho 'add: 1 ms'").chmod(0o755)
    outcome = project.check("--command", "./costs")
    assert (outcome.status, verdicts(outcome)) == (4, {"add": "unclear"})
    assert "a setup command can provide it" in outcome.row("add")["reason"]


RANKS_FAIL = """[rank1]: Traceback (most recent call last):
[rank1]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB
[rank0]: RuntimeError: Connection closed by peer
torch.distributed.elastic.multiprocessing.errors.ChildFailedError:
======"""


@pytest.mark.parametrize(
    ("status", "stderr", "ran_out", "kind", "ending"),
    [
        (3, "a warning\nno such file\n====\n", False, "exception", "status 3: no such file"),
        (1, "", False, "exception", "status 1: its last line"),
        (139, "", False, "crash", "SIGSEGV: its last line"),
        (-6, "  what():  std::bad_alloc\nAborted", False, "oom", "std::bad_alloc"),
        (137, "Killed", False, "crash", "SIGKILL: Killed"),
        (137, "Killed", True, "oom", "the kernel killed it: Killed"),
        (1, "x is not supported on y\nKeyError: 1", True, "exception", "KeyError: 1"),
        (1, "RuntimeError: not implemented for 'Half'", False, "unsupported", "'Half'"),
        (1, RANKS_FAIL, False, "oom", "allocate 2 GiB"),
    ],
)
def test_an_exit_is_classified(status, stderr, ran_out, kind, ending):
    failure = describe_exit(status, "its last line\n", stderr, memory_ran_out=ran_out)
    assert failure["kind"] == kind
    assert failure["message"].endswith(ending)
