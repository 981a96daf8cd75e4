"""The kernel's count of kills is faked, since a test must not exhaust the machine."""

import itertools
import sys

import pytest

from ci_bench.check.request import make_request
from ci_bench.check.run import run


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux kills")
def test_the_kernel_takes_the_worker_first_and_that_is_oom(project, monkeypatch):
    project.benchmarks(
        """
        import os, signal

        @benchmark(framework="python")
        def greedy(device):
            assert open("/proc/self/oom_score_adj").read() == "1000\\n"
            return lambda: os.kill(os.getpid(), signal.SIGKILL)
        """
    )
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("CI_BENCH_LOCK_DIR", project.env["CI_BENCH_LOCK_DIR"])
    monkeypatch.setattr("ci_bench.measure.worker.kills_so_far", itertools.count().__next__)
    [greedy] = run(make_request([], [], None, {})).measurements
    assert greedy.error.kind == "oom"
