"""One process's CUDA on simulated GPUs: torch's calls, CUPTI's records and the driver's answers.

CUPTI has its known faults here. It leaves launches slower, and each trace loses one more of its
first kernels.
"""

import contextlib
import ctypes
import fcntl
import os
import uuid
import weakref
from types import SimpleNamespace

import torch
from torch.autograd import DeviceType, profiler
from torch.profiler import ProfilerActivity

try:
    from . import simulated_device as model
except ImportError:  # A worker has this folder on its path.
    import simulated_device as model

Kernel = model.Kernel
SLOWDOWN_FROM_CUPTI = 1.2


class Record:
    """The methods of torch's `_KinetoEvent` that versions 2.5 to 2.13 all have."""

    def __init__(self, name, device_type, device_index, correlation_id, start, end):
        self.name = lambda: name
        self.device_type = lambda: device_type
        self.device_index = lambda: device_index
        self.correlation_id = lambda: correlation_id
        self.start_ns = lambda: round(start * 1e9)
        self.duration_ns = lambda: round((end - start) * 1e9)
        self.is_user_annotation = lambda: False


class SimulatedCuda:
    def __init__(self, clock, count=2, exclusive_file=None):
        """With `exclusive_file`, only the process that has locked that file has a context."""
        self.clock, self.gpus = clock, [model.SimulatedGpu(clock) for _ in range(count)]
        self.current = 0
        self.launch_seconds = model.LAUNCH_SECONDS
        self.traces = self.allocated = self.peak = 0
        self.has_cupti = True
        self.records = None
        """A list while a trace runs."""
        self._requests = self._records_to_lose = 0
        self._exclusive_file, self._context = exclusive_file, None

    # What benchmarks call.

    def launch(self, *kernels, index=None, api="cudaLaunchKernel"):
        index = self.current if index is None else index
        with self._request(api):
            self.clock.spend(self.launch_seconds * (SLOWDOWN_FROM_CUPTI if self.traces else 1))
            for kernel in kernels:
                span = self.gpus[index].enqueue(kernel)
                self._records_to_lose -= 1
                if self.records is not None and kernel.is_recorded and self._records_to_lose < 0:
                    record = Record(kernel.name, DeviceType.CUDA, index, self._requests, *span)
                    self.records.append(record)

    def replay(self, *kernels):
        self.launch(*kernels, api="cudaGraphLaunch")

    def item(self):
        self.launch(Kernel(1e-6, name="Memcpy DtoH (Device -> Pinned)"), api="cudaMemcpyAsync")
        self._wait("cudaStreamSynchronize", self.gpus[self.current].done_at(0))

    def synchronize(self, device=None):
        gpu = self.gpus[self.current if device is None else device.index]
        self._wait("cudaDeviceSynchronize", gpu.done_at())

    # What stands in for torch and the driver.

    def replacements(self):
        """List each object, attribute and new value that puts torch on these GPUs."""
        functions = {
            "is_available": lambda: True,
            "device_count": lambda: len(self.gpus),
            "set_device": self._set_device,
            "device": self._on_device,
            "synchronize": self.synchronize,
            "get_device_name": lambda device: f"Simulated {getattr(device, 'index', device)}",
            "get_device_properties": self._properties,
            "Event": lambda enable_timing: _Event(self),
            "_sleep": lambda cycles: self.launch(Kernel(cycles / model.FULL_MHZ / 1e6)),
            "mem_get_info": lambda device: (2**40, 2**40),
            "memory_allocated": lambda device=None: self.allocated,
            "max_memory_allocated": lambda device: self.peak,
            "max_memory_reserved": lambda device: self.peak,
            "reset_peak_memory_stats": lambda device: setattr(self, "peak", self.allocated),
            **dict.fromkeys(["init", "manual_seed", "manual_seed_all", "empty_cache"], _nothing),
        }
        return [
            *((torch.cuda, name, function) for name, function in functions.items()),
            *((torch, name, self._allocating(getattr(torch, name))) for name in ("empty", "zeros")),
            (torch.autograd, "_supported_activities", self._activities),
            (profiler, "_supported_activities", self._activities),
            *self._profiler_replacements(),
            (ctypes, "CDLL", self._loading(ctypes.CDLL)),
        ]

    @contextlib.contextmanager
    def _request(self, api):
        self._requests += 1
        start = self.clock.now()
        outcome = SimpleNamespace(end=None)
        yield outcome
        if self.records is not None:
            span = start, outcome.end or self.clock.now()
            self.records.append(Record(api, DeviceType.CPU, -1, self._requests, *span))

    def _wait(self, api, moment):
        with self._request(api) as outcome:
            outcome.end = max(moment, self.clock.now())  # A real sleep may last far longer.
            self.clock.wait_until(moment)

    def _set_device(self, device):
        self.current = getattr(device, "index", device)
        if self._exclusive_file and self._context is None:
            self._context = os.open(self._exclusive_file, os.O_RDWR | os.O_CREAT)
            try:
                fcntl.flock(self._context, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.write(self._context, b"refused\n")
                message = "CUDA error: CUDA-capable device(s) is/are busy or unavailable"
                raise RuntimeError(message) from None

    @contextlib.contextmanager
    def _on_device(self, device):
        earlier, self.current = self.current, device.index
        try:
            yield
        finally:
            self.current = earlier

    def _properties(self, device):
        index = device.index
        known = uuid.UUID(int=index) if self._exclusive_file else f"simulated-{index}"
        return SimpleNamespace(uuid=known, L2_cache_size=model.L2_BYTES)

    def _allocating(self, real):
        def make(*args, **options):
            if getattr(options.get("device"), "type", None) != "cuda":
                return real(*args, **options)
            return _Tensor(self, options["device"].index, args[0], options["dtype"])

        return make

    def _activities(self):
        return {ProfilerActivity.CPU, *([ProfilerActivity.CUDA] if self.has_cupti else [])}

    def _profiler_replacements(self):
        """Simulate a trace of the GPU alone. Any other is left to the real profiler, on the CPU."""
        on_gpu = {ProfilerActivity.CUDA}
        prepare, enable = profiler._prepare_profiler, profiler._enable_profiler
        disable = profiler._disable_profiler

        def prepare_profiler(config, activities, **options):
            if activities != on_gpu:
                prepare(config, activities - on_gpu, **options)

        def enable_profiler(config, activities):
            if activities != on_gpu:
                enable(config, activities - on_gpu)
            else:
                self.records, self._records_to_lose = [], self.traces
                self.traces += 1

        def disable_profiler():
            records, self.records = self.records, None
            return disable() if records is None else SimpleNamespace(events=lambda: records[::-1])

        functions = prepare_profiler, enable_profiler, disable_profiler
        return [(profiler, f"_{function.__name__}", function) for function in functions]

    def _loading(self, real):
        def get_device(device, index):
            device._obj.value = index
            return 0 if index < len(self.gpus) else 101

        def get_uuid(found, device):
            found.raw = uuid.UUID(int=device.value).bytes

        def get_attribute(value, attribute, device):
            # A bus of 4,000 bits at 2 GHz moves BYTES_A_SECOND.
            answers = {20: 3 if self._exclusive_file else 0, 36: 2_000_000, 37: 4000}
            value._obj.value = answers[attribute]

        driver = SimpleNamespace(
            cuInit=_nothing,
            cuDeviceGet=get_device,
            cuDeviceGetUuid=get_uuid,
            cuDeviceGetAttribute=get_attribute,
        )

        class Library(real):
            def __new__(cls, name, *args, **options):
                return driver if name == "libcuda.so.1" else super().__new__(cls)

        return Library


class _Event:
    def __init__(self, cuda):
        self._cuda = cuda

    def record(self):
        cuda = self._cuda
        cuda.clock.spend(cuda.launch_seconds)
        self._moment = max(cuda.gpus[cuda.current].done_at(0), cuda.clock.now())

    def synchronize(self):
        self._cuda._wait("cudaEventSynchronize", self._moment)

    def elapsed_time(self, end):
        return 1000 * (end._moment - self._moment)


class _Tensor:
    def __init__(self, cuda, index, elements, dtype):
        self._cuda, self._index, self._dtype = cuda, index, dtype
        self._size = size = elements * dtype.itemsize
        cuda.allocated += size
        cuda.peak = max(cuda.peak, cuda.allocated)
        weakref.finalize(self, lambda: setattr(cuda, "allocated", cuda.allocated - size))

    def fill_(self, value):
        self._apply("FillFunctor")

    def bitwise_not_(self):
        self._apply("bitwise_not_kernel_cuda")

    def _apply(self, name):
        kernel = Kernel(1e-6, (((id(self), self._size), self._size),), f"{name}<{self._dtype}>")
        self._cuda.launch(kernel, index=self._index)


def _nothing(*args):
    return 0
