"""MLX, on the CPU or the GPU."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import mlx.core as mx

from ci_bench.api import Call
from ci_bench.errors import UsageError
from ci_bench.worker.devices.cuda import driver_version
from ci_bench.worker.devices.device import METAL, DeviceMemory
from ci_bench.worker.devices.memory import DeviceCounter, MemoryGauge
from ci_bench.worker.frameworks.framework import PlainPython
from ci_bench.worker.frameworks.mlx import arrays_in, is_plain_tree
from ci_bench.worker.frameworks.recorder import Recorder


class MlxCpu(PlainPython):
    is_lazy = True

    def __init__(self, device_id: int) -> None:
        super().__init__(device_id)
        self.device = self._choose_device(device_id)
        mx.set_default_device(self.device)

    def _choose_device(self, device_id: int) -> mx.Device:
        return mx.Device(mx.cpu)

    def probe(self, compiled: bool) -> None:
        def square_and_add(x: mx.array) -> mx.array:
            return x * x + 1

        result = (mx.compile(square_and_add) if compiled else square_and_add)(mx.full((8,), 2.0))
        graph = io.StringIO()
        mx.export_to_dot(graph, result)
        if compiled and "Compiled" not in graph.getvalue():
            raise RuntimeError(
                "mx.compile does nothing here: on the CPU it needs g++, "
                "and MLX_DISABLE_COMPILE must not be set"
            )
        if (answer := result.sum().item()) != 40:
            raise RuntimeError(f"a test op on {self.device} gave {answer} instead of 40")

    def fingerprint(self) -> dict[str, str]:
        return {"mlx": mx.__version__}  # type: ignore[attr-defined]

    @contextmanager
    def case_scope(self) -> Iterator[None]:
        mx.set_default_device(self.device)
        with super().case_scope():
            try:
                yield
            finally:
                mx.clear_cache()
                mx.reset_peak_memory()

    def seed(self, seed: int) -> None:
        super().seed(seed)
        mx.random.seed(seed)

    def memory_gauge(self) -> MemoryGauge:
        counters = mx.get_active_memory, mx.reset_peak_memory, mx.get_peak_memory
        return DeviceCounter("MLX allocator", *counters)

    def recorder(self) -> Recorder:
        from ci_bench.worker.frameworks.mlx_recorder import (
            MlxRecorder,  # Late: few workers need it.
        )

        return MlxRecorder()

    def synchronise(self) -> None:
        mx.synchronize(mx.default_stream(self.device))

    def evaluate(self, *values: Any) -> None:
        # A lone array is the usual result, and the search would add 2 µs to each call.
        lone = len(values) == 2 and type(values[0]) is mx.array and values[1] is None
        mx.eval(values[0] if lone else arrays_in(values))

    def compile(self, call: Call, eager_result: Any) -> Callable[[], Any]:
        # mx.compile takes and returns only trees of arrays, and would turn a module into a dict.
        given: dict[Any, Any] = {**dict(enumerate(call.args)), **call.kwargs}
        inputs = {key: value for key, value in given.items() if is_plain_tree(value)}
        plain_result = is_plain_tree(eager_result)

        def traced(*values: Any) -> Any:
            arguments = given | dict(zip(inputs, values, strict=True))
            positional = [arguments.pop(index) for index in range(len(call.args))]
            result = call.function(*positional, **arguments)
            return result if plain_result else arrays_in(result)

        state = [mx.random.state, _containers(call.state)]
        compiled = mx.compile(traced, inputs=state, outputs=state)
        return lambda: compiled(*inputs.values())


class MlxGpu(MlxCpu):
    """Apple's GPU or, with MLX's CUDA build, one of NVIDIA's."""

    def _choose_device(self, device_id: int) -> mx.Device:
        if mx.metal.is_available():
            self._note_single_device(device_id)
            return mx.Device(mx.gpu)
        if not mx.is_available(mx.gpu):
            raise RuntimeError("MLX finds no GPU")
        if not hasattr(mx, "device_count"):
            raise RuntimeError("MLX cannot tell NVIDIA GPUs apart before version 0.30.4")
        count = mx.device_count(mx.gpu)
        if device_id >= count:
            found = ", ".join(f"{i} ({_name(mx.Device(mx.gpu, i))})" for i in range(count))
            raise UsageError(f"there is no MLX GPU {device_id}; the devices are {found}")
        device = mx.Device(mx.gpu, device_id)
        if device_id:
            # The stream that MLX would make for it by default runs on GPU 0.
            mx.set_default_stream(mx.new_stream(device))
        return device

    def fingerprint(self) -> dict[str, str]:
        tf32 = "off" if os.environ.get("MLX_ENABLE_TF32") == "0" else "on"
        driver = {} if mx.metal.is_available() else {"driver": driver_version()}
        return super().fingerprint() | {"device": _name(self.device), "tf32": tf32} | driver

    def identity(self) -> str:
        return METAL if mx.metal.is_available() else str(mx.device_info(self.device)["uuid"])

    def memory(self) -> DeviceMemory:
        free = None if mx.metal.is_available() else mx.device_info(self.device).get("free_memory")
        return DeviceMemory(peak=mx.get_peak_memory(), free=None if free is None else int(free))


def _name(device: mx.Device) -> str:
    # Before version 0.30.4 only Metal describes its device.
    described = mx.device_info(device) if hasattr(mx, "device_info") else mx.metal.device_info()
    return str(described.get("device_name", "unknown"))


def _containers(state: Any) -> Any:
    """What mx.compile can update in place. An optimizer stands for its `state`."""
    if isinstance(state, list | tuple) and any(hasattr(part, "state") for part in state):
        return [getattr(part, "state", part) for part in state]
    return getattr(state, "state", state)
