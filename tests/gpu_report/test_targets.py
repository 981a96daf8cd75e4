"""What meets a target, on made-up results, and the parts that the short form leaves out."""

import json

import pytest
import torch

from benchmarks.gpu_report import accuracy, faults, hardware_tests, kernels
from benchmarks.gpu_report.project import base, head

MICROSECOND = 1e-6


@pytest.mark.parametrize(
    ("times", "sums", "found", "met"),
    [
        ([104, 96, 50], [100, 100, 19], "2/2, -4.0% to +4.0%", True),
        ([106, 100], [100, 100], "1/2, +0.0% to +6.0%", False),
        ([None, 100], [100, 100], "1/2, +0.0% to +0.0%, 1 without a time", False),
        ([5], [5], "0/0", False),
        ([100, 100], [100, 0], "the profiler recorded nothing for some cases", False),
    ],
)
def test_every_long_kernel_must_have_a_time_near_its_sum(times, sums, found, met):
    def in_seconds(values):
        return {index: value and value * MICROSECOND for index, value in enumerate(values)}

    assert kernels.agreement(in_seconds(times), in_seconds(sums)) == (found, met)


@pytest.mark.parametrize(
    ("missed", "unchanged", "seconds", "met"),
    [
        (1, "unclear", 59, [True, True, True]),
        (2, "same", 59, [False, True, True]),
        (0, "faster", 60, [True, False, False]),
    ],
)
def test_the_targets_of_the_accuracy_trial(missed, unchanged, seconds, met):
    verdicts = ["unclear"] * missed + ["slower"] * (20 - missed)
    slowed = [{"change": "+3%", "verdict": verdict} for verdict in verdicts]
    trials = [
        {"case_count": 20, "seconds": 1, "cases": slowed},
        {"seconds": seconds, "cases": [{"change": "unchanged", "verdict": unchanged}]},
    ]
    assert [line.met for line in accuracy.own_lines(trials)] == met


@pytest.mark.parametrize(
    ("outcomes", "met"),
    [(["passed", "skipped"], True), (["skipped"], False), (["passed", "not reached"], False)],
)
def test_hardware_tests_pass_only_if_some_ran_and_none_was_left(tmp_path, outcomes, met):
    notes = tmp_path / "notes"
    notes.write_text("".join(json.dumps(one) + "\n" for one in enumerate(outcomes)))
    assert hardware_tests.summarise(notes, on_gpu=True).met == met


@pytest.mark.parametrize(
    ("wall", "on_device", "found", "met"),
    [
        ("same", "slower", "same, device slower +50%", True),
        ("slower", "slower", "slower +50%, device slower +50%", False),
        ("same", None, "same", False),
    ],
)
def test_a_heavier_kernel_must_be_seen_by_device_time_alone(wall, on_device, found, met):
    metrics = [{"name": "device time", "verdict": on_device, "ratio": 1.5}] * bool(on_device)
    row = {"verdict": wall, "ratio": 1.5, "metrics": metrics, "error": None, "explanation": None}
    [fault] = [one for one in faults.FAULTS if one.benchmark == "step"]
    assert (faults.describe(row), fault.is_seen(row)) == (found, met)


def test_the_faults_for_cuda_add_work_and_leave_the_results_alone():
    """A changed result would make the case an error, which has no verdict on its time."""
    x, buffers = torch.randn(8, 8), [torch.zeros(8, 8) for _ in range(4)]
    assert base.step(x, buffers[0]).equal(head.step(x, buffers[1]))
    assert base.project(x, buffers[2], None).equal(head.project(x, buffers[3], None))
    assert [int(one.count_nonzero()) for one in buffers] == [32, 48, 0, 64]
    q = torch.randn(1, 1, 512, 64, generator=torch.Generator().manual_seed(0)).half()
    torch.testing.assert_close(head.attend(q), base.attend(q), rtol=0.005, atol=0.005)
