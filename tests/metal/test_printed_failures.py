"""Failures that a device only prints, and aborts."""

import os
import sys

import pytest

from ci_bench.measure.worker_log import WorkerLog
from ci_bench.worker.failures import cause_of_abort
from tests.metal.stand_ins import FAILED_BUFFER, INTERNAL_ERROR, NO_MEMORY
from tests.scratch_project import HEALTHY


def test_a_failed_command_buffer_is_an_error_of_its_case_alone(project):
    project.benchmarks(
        HEALTHY,
        f"""
        import os

        @benchmark(framework="python")
        def fails(device):
            calls = iter(range(10**9))
            report = b"40%|####  " + {FAILED_BUFFER.format(NO_MEMORY).encode()!r}
            return lambda: next(calls) == 2 and os.write(2, report)
        """,
    )
    outcome = project.run("--backend", "cpu")
    row = outcome.row("fails")
    assert (outcome.status, row["seconds"], row["error"]["kind"]) == (1, None, "oom")
    assert row["error"]["message"] == f"a Metal command buffer failed: {NO_MEMORY}"
    assert outcome.row("healthy")["verdict"] == "measured"


@pytest.mark.parametrize("before", [0, 2**20 - 20, 3 * 2**20])
@pytest.mark.parametrize("trims", [False, True])
def test_a_report_is_found_once_among_any_amount_of_output(before, trims):
    log = WorkerLog()
    report = FAILED_BUFFER.format(INTERNAL_ERROR).encode()
    for output in (b"\xff" * before + report, b"." * 2**16):
        os.write(log.descriptor, output)
        if trims:
            log.trim()
    failure = log.take_device_failure()
    assert (failure["kind"], failure["message"].endswith(INTERNAL_ERROR)) == ("crash", True)
    assert log.take_device_failure() is None
    assert (os.fstat(log.descriptor).st_size < 2**15) == trims
    log.close()


@pytest.mark.parametrize(
    ("output", "kind"),
    [
        (
            "libc++abi: terminating due to uncaught exception of type std::runtime_error: "
            f"[METAL] Command buffer execution failed: {NO_MEMORY}\nFatal Python error: Aborted\n",
            "oom",
        ),
        (
            "MPSGraphExecutable.mm:1203: failed assertion "
            "`Error: MPSGraph does not support tensor dims larger than INT_MAX'\n",
            "unsupported",
        ),
        ("  what():  [AddMM::eval_cpu] Currently only supports float32.\n", "unsupported"),
        ("we were out of memory, but recovered\n  what():  index 3 is out of range\n", None),
        ("out of memory\nFatal Python error: Aborted\n", None),
    ],
)
def test_only_the_last_words_of_an_abort_give_its_kind(output, kind):
    assert (cause_of_abort(output) or {}).get("kind") == kind


@pytest.mark.skipif(sys.platform != "linux", reason="this throws from GNU's C++ library")
def test_an_exception_that_no_thread_catches_has_its_kind(project):
    project.benchmarks(f"""
        import ctypes

        @benchmark(framework="python")
        def aborts(device):
            throw = ctypes.CDLL("libstdc++.so.6")._ZSt21__throw_runtime_errorPKc
            return lambda: throw(b"[METAL] Command buffer execution failed: {NO_MEMORY}")
    """)
    error = project.run("--backend", "cpu").row("aborts")["error"]
    assert error["kind"] == "oom"
    assert error["message"] == f"[METAL] Command buffer execution failed: {NO_MEMORY}"
