"""The cases of a suite, prepared in the test's own process."""

import importlib
from pathlib import Path

import mlx.core as mx
import torch

from ci_bench.worker.kinds.built_in import suite_file, suite_module
from ci_bench.worker.kinds.native import declared_cases

DEVICES = {"torch": torch.device("cpu"), "mlx": mx.Device(mx.cpu)}


def cases(suite, framework="torch", size="small", **sweep):
    """By the id without its file."""
    file = suite_file(suite, size)
    module = importlib.import_module(suite_module(file))
    loaded = declared_cases(module.__name__, Path.cwd(), file, sweep)
    return {
        case_id.partition("::")[2]: case
        for (case_id, own), case in loaded.items()
        if own == framework
    }


def prepare(case):
    return case.benchmark.function(DEVICES[case.benchmark.framework], **case.values)


def result_of(call):
    return call.function(*call.args)
