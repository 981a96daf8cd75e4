"""Failures of devices that this machine may lack, as the frameworks word them."""

from pathlib import Path

import pytest
import torch

from ci_bench.worker.failures import describe_failure


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 9 GiB"), "oom"),
        (RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"), "oom"),
        (RuntimeError("[metal::malloc] Attempting to allocate 99 bytes which is greater"), "oom"),
        (
            TypeError("Cannot convert to float64 as the MPS framework doesn't support"),
            "unsupported",
        ),
        (NotImplementedError("'aten::x' is not currently implemented for the MPS"), "unsupported"),
        (ValueError("float64 is not supported on the GPU"), "unsupported"),
        (ValueError("[linalg::inv] This op is not yet supported on the GPU."), "unsupported"),
        (RuntimeError("Failed to allocate memory on MPS device"), "oom"),
        (RuntimeError("MPS device does not support linear for non-float inputs"), "unsupported"),
        (RuntimeError("MPSGraph does not support tensor dims larger than INT_MAX"), "unsupported"),
        (RuntimeError("Long batch norm is not supported with MPS"), "unsupported"),
        (RuntimeError("MPS only supports float32"), "unsupported"),
        (RuntimeError("[Send::eval_gpu] has no GPU implementation."), "unsupported"),
        (RuntimeError("Eig has no CUDA implementation."), "unsupported"),
        (ValueError("[metal_kernel] Only supports the GPU."), "unsupported"),
        (ValueError("VUMPS only supports square cells"), "exception"),
        (RuntimeError("CUDA error: an illegal memory access"), "exception"),
        (TypeError("'<' not supported between instances of 'str' and 'int'"), "exception"),
        (TypeError("unsupported operand type(s) for +"), "exception"),
        (AssertionError("we were not out of memory"), "exception"),
    ],
)
def test_kind(error, kind):
    assert describe_failure(error, Path("/project"))["kind"] == kind


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("backend raised:\nTypeError: no\n\nSet a flag", "backend raised: TypeError: no"),
        ("the cause\nand advice", "the cause"),
    ],
)
def test_the_message_is_the_first_line_and_what_that_announces(text, message):
    assert describe_failure(OSError(text), Path("/project"))["message"] == f"OSError: {message}"


def test_a_huge_message_is_cut():
    failure = describe_failure(ValueError("first\n" + "x" * 10**7), Path("/project"))
    assert failure["message"] == "ValueError: first"
    assert len(failure["details"]) < 10_000
