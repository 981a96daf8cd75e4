"""MLX's calls for the CPU, CUDA and Metal. Only a worker that opens one of them imports this."""

import ctypes
import functools
import os
import signal
import sys
from pathlib import Path

import mlx.core as mx

from ci_bench.errors import UsageError
from ci_bench.worker.devices.cpu import Cpu
from ci_bench.worker.devices.cuda import Cuda
from ci_bench.worker.devices.device import Device, DeviceMemory, unavailable
from ci_bench.worker.devices.memory import DeviceCounter, MemoryGauge
from ci_bench.worker.devices.metal import Metal
from ci_bench.worker.frameworks.mlx import LAST_WORDS, watch
from ci_bench.worker.frameworks.mlx_streams import STREAMS


def open_gpu(device_id: int) -> Device:
    """Open Apple's GPU or, with MLX's CUDA build, one of NVIDIA's."""
    return MlxMetal(device_id) if mx.metal.is_available() else MlxCuda(device_id)


class _MlxDevice(Device):
    """The calls that are the same for all of MLX's devices."""

    def __init__(self, device_id: int) -> None:
        super().__init__(device_id)
        watch(mx)
        self.handle = self._choose(device_id)
        self.select()

    def _choose(self, device_id: int) -> mx.Device:
        raise NotImplementedError

    def select(self) -> None:
        mx.set_default_device(self.handle)

    def synchronise(self) -> None:
        mx.synchronize(mx.default_stream(self.handle))
        if STREAMS.have_work:
            STREAMS.wait()

    def memory_gauge(self) -> MemoryGauge:
        counters = mx.get_active_memory, mx.reset_peak_memory, mx.get_peak_memory
        return DeviceCounter("MLX allocator", *counters)

    def release_memory(self) -> None:
        mx.clear_cache()
        mx.reset_peak_memory()


class MlxCpu(_MlxDevice, Cpu):
    def _choose(self, device_id: int) -> mx.Device:
        return mx.Device(mx.cpu)

    def explain_crashes(self) -> None:
        if sys.platform == "linux":
            _install_segfault_handler()


class MlxMetal(_MlxDevice, Metal):
    def _choose(self, device_id: int) -> mx.Device:
        return mx.Device(mx.gpu)

    def fingerprint(self) -> dict[str, str]:
        return _gpu_fingerprint(self.handle) | super().fingerprint()

    def uses_tf32(self) -> bool:
        return gpu_uses_tf32()

    def memory(self) -> DeviceMemory:
        limit = _described(self.handle)["max_recommended_working_set_size"]
        return DeviceMemory(peak=_peak_with_cache(), limit=int(limit))


class MlxCuda(_MlxDevice, Cuda):
    def _choose(self, device_id: int) -> mx.Device:
        if not mx.is_available(mx.gpu):
            raise unavailable(
                "MLX finds no GPU",
                "use a Mac with Apple silicon, or install mlx[cuda] beside an NVIDIA GPU",
            )
        if not hasattr(mx, "device_count"):
            reason = "MLX cannot tell NVIDIA GPUs apart before version 0.30.4"
            raise unavailable(reason, "update mlx")
        count = mx.device_count(mx.gpu)
        if device_id >= count:
            found = ", ".join(f"{i} ({_name(mx.Device(mx.gpu, i))})" for i in range(count))
            raise UsageError(f"there is no MLX GPU {device_id}; the devices are {found}")
        device = mx.Device(mx.gpu, device_id)
        if device_id:
            # The stream that MLX would make for it by default runs on GPU 0.
            mx.set_default_stream(mx.new_stream(device))
        return device

    def identity(self) -> str:
        return str(mx.device_info(self.handle)["uuid"])

    def fingerprint(self) -> dict[str, str]:
        return _gpu_fingerprint(self.handle) | super().fingerprint()

    def memory(self) -> DeviceMemory:
        free = mx.device_info(self.handle).get("free_memory")
        return DeviceMemory(peak=_peak_with_cache(), free=None if free is None else int(free))


def gpu_uses_tf32() -> bool:
    """Tell whether the GPU may round the inputs of a float32 product to ten bits."""
    return _allows_tf32() and (not mx.metal.is_available() or _rounds_products())


def _allows_tf32() -> bool:
    return os.environ.get("MLX_ENABLE_TF32") != "0"


@functools.cache
def _rounds_products() -> bool:
    """Try a product. Whether Metal rounds depends on the chip, on macOS and on MLX's build."""
    size = 512  # A much smaller product may get a kernel that never rounds.
    fine = mx.full((size, size), 1 + 2**-16, mx.float32)
    return not mx.array_equal(mx.matmul(fine, mx.eye(size), stream=mx.gpu), fine).item()


def _peak_with_cache() -> int:
    """MLX's peak leaves out freed buffers, which it keeps for arrays of about their size."""
    return max(mx.get_peak_memory(), mx.get_active_memory() + mx.get_cache_memory())


def _gpu_fingerprint(device: mx.Device) -> dict[str, str]:
    return {"device": _name(device), "tf32": "on" if _allows_tf32() else "off"}


def _name(device: mx.Device) -> str:
    return str(_described(device).get("device_name", "unknown"))


def _described(device: mx.Device) -> dict[str, str | int]:
    # Before version 0.30.4 only Metal describes its device.
    return mx.device_info(device) if hasattr(mx, "device_info") else mx.metal.device_info()


@functools.cache  # The cache also keeps the handler alive.
def _install_segfault_handler() -> object:
    """Make a segmentation fault print `LAST_WORDS` if a failed allocation caused it.

    MLX on the CPU counts an allocation that failed, and then writes to a null pointer. So at the
    fault it claims more memory than the process has mapped. A handler of the `signal` module would
    never run, since the fault does not return to Python.
    """
    install = ctypes.CDLL(None).signal
    install.argtypes, install.restype = [ctypes.c_int, ctypes.c_void_p], ctypes.c_void_p

    def explain(number: int) -> None:
        install(number, previous)
        claimed = mx.get_active_memory()
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        if claimed > pages * os.sysconf("SC_PAGE_SIZE"):
            os.write(2, f"\n{LAST_WORDS} {claimed / 2**30:,.1f} GiB\n".encode())
        signal.raise_signal(number)

    handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(explain)
    previous = install(signal.SIGSEGV, ctypes.cast(handler, ctypes.c_void_p))
    return handler
