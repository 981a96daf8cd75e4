"""Benchmarks that use no framework, and the defaults that the other backends start from."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ci_bench.api import Call
from ci_bench.worker.devices.device import CPU, SEED, DeviceMemory
from ci_bench.worker.devices.memory import MemoryGauge, best_host_gauge
from ci_bench.worker.frameworks.recorder import Recorder


class PlainPython:
    is_lazy = False

    def __init__(self, device_id: int) -> None:
        self.device: Any = None
        self.notes: list[str] = []

    def probe(self, compiled: bool) -> None:
        """The interpreter that runs this is the whole device."""

    def fingerprint(self) -> dict[str, str]:
        return {}

    def identity(self) -> str:
        return CPU

    @contextmanager
    def case_scope(self) -> Iterator[None]:
        self.seed(SEED)
        yield

    def seed(self, seed: int) -> None:
        random.seed(seed)
        if numpy := sys.modules.get("numpy"):
            numpy.random.seed(seed)

    def synchronise(self) -> None:
        """The work is done when the call returns."""

    def evaluate(self, *values: Any) -> None:
        """Nothing is lazy."""

    def compile(self, call: Call, eager_result: Any) -> Callable[[], Any]:
        raise NotImplementedError("this backend has no compiled mode")

    def memory(self) -> DeviceMemory:
        return DeviceMemory()

    def memory_gauge(self) -> MemoryGauge:
        return best_host_gauge()

    def recorder(self) -> Recorder:
        return Recorder()

    def _note_single_device(self, device_id: int) -> None:
        if device_id:
            self.notes.append(f"Metal has one device, so device id {device_id} was ignored.")
