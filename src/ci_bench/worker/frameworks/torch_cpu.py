"""torch on the CPU, and what all of torch's devices share."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ci_bench.api import Call
from ci_bench.worker.devices.memory_gauge import MemoryGauge
from ci_bench.worker.frameworks.plain_python import PlainPython
from ci_bench.worker.frameworks.torch_memory import TorchAllocations
from ci_bench.worker.profiling.recorder import Recorder


class TorchCpu(PlainPython):
    def __init__(self, device_id: int) -> None:
        super().__init__(device_id)
        self.device = torch.device("cpu")

    def probe(self, compiled: bool) -> None:
        def square_and_add(x: torch.Tensor) -> torch.Tensor:
            return (x * x + 1).sum()

        op = torch.compile(square_and_add, fullgraph=True) if compiled else square_and_add
        answer = op(torch.full((8,), 2.0, device=self.device)).item()
        if answer != 40:
            raise RuntimeError(f"a test op on {self.device} gave {answer} instead of 40")

    def fingerprint(self) -> dict[str, str]:
        return {
            "torch": str(torch.__version__),
            "threads": str(torch.get_num_threads()),
            "OMP_WAIT_POLICY": os.environ.get("OMP_WAIT_POLICY", "").lower(),
        }

    @contextmanager
    def case_scope(self) -> Iterator[None]:
        threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
        with super().case_scope(), torch.set_grad_enabled(torch.is_grad_enabled()):
            try:
                yield
            finally:
                torch.set_default_dtype(dtype)
                if torch.get_num_threads() != threads:
                    torch.set_num_threads(threads)
                self._empty_cache()

    def compile(self, call: Call, eager_result: Any) -> Callable[[], Any]:
        # The cases of a benchmark share their code. Without a reset the second would be compiled
        # for dynamic shapes, and the ninth not at all.
        torch.compiler.reset()
        return functools.partial(torch.compile(call.function), *call.args, **call.kwargs)

    def seed(self, seed: int) -> None:
        super().seed(seed)
        # torch.manual_seed would reach for every kind of device.
        torch.default_generator.manual_seed(seed)

    def memory_gauge(self) -> MemoryGauge:
        return TorchAllocations()

    def recorder(self) -> Recorder:
        from ci_bench.worker.frameworks.torch_recorder import (
            TorchRecorder,  # Late: few workers need it.
        )

        return TorchRecorder("cuda" if self.device.type == "cuda" else None)

    def _empty_cache(self) -> None:
        """The CPU has no caching allocator."""
