"""Stands in for NVML's C library, under the real pynvml.

What changes over time is a list: each reading takes the next value, and the last one stays.
"""

import ctypes
from dataclasses import dataclass, field

import pynvml

TOTAL_MEMORY = 80 << 30


@dataclass
class Gpu:
    uuid: str
    name: str = "Simulated GPU"
    utilisation: list = field(default_factory=lambda: [0])
    reasons: list = field(default_factory=lambda: [0])
    activity: list = field(default_factory=lambda: [{}])
    """The utilisation of each process."""
    memory: dict = field(default_factory=dict)
    """The bytes of each process."""
    lost: bool = False


def take(values):
    return values.pop(0) if len(values) > 1 else values[0]


def on_a_gpu(query):
    def call(self, handle, *arguments):
        gpu = self.gpus[ctypes.cast(handle, ctypes.c_void_p).value - 1]
        if gpu.lost:
            return pynvml.NVML_ERROR_GPU_IS_LOST
        return query(gpu, *(getattr(one, "_obj", one) for one in arguments)) or 0

    return call


class SimulatedNvml:
    def __init__(self, gpus):
        self.gpus = gpus
        self.users = 0

    def nvmlInitWithFlags(self, flags):
        self.users += 1
        return 0

    def nvmlShutdown(self):
        self.users -= 1
        return 0

    def nvmlDeviceGetHandleByUUID(self, uuid, handle):
        uuids = [gpu.uuid.encode() for gpu in self.gpus]
        if uuid.value not in uuids:
            return pynvml.NVML_ERROR_NOT_FOUND
        ctypes.c_void_p.from_buffer(handle._obj).value = uuids.index(uuid.value) + 1
        return 0

    @on_a_gpu
    def nvmlDeviceGetName(gpu, name, length):
        name.value = gpu.name.encode("latin-1")

    @on_a_gpu
    def nvmlDeviceGetUtilizationRates(gpu, rates):
        rates.gpu = take(gpu.utilisation)

    @on_a_gpu
    def nvmlDeviceGetMemoryInfo(gpu, memory):
        memory.total = TOTAL_MEMORY

    @on_a_gpu
    def nvmlDeviceGetCurrentClocksEventReasons(gpu, reasons):
        reasons.value = take(gpu.reasons)

    @on_a_gpu
    def nvmlDeviceGetComputeRunningProcesses_v3(gpu, count, processes):
        count.value = len(gpu.memory)
        if processes is None:
            return pynvml.NVML_ERROR_INSUFFICIENT_SIZE if gpu.memory else 0
        for process, (pid, used) in zip(processes, gpu.memory.items(), strict=False):
            process.pid, process.usedGpuMemory = pid, used
        return 0

    @on_a_gpu
    def nvmlDeviceGetProcessUtilization(gpu, samples, count, since):
        count.value = len(gpu.activity[0])
        if samples is None and count.value:
            return pynvml.NVML_ERROR_INSUFFICIENT_SIZE
        for sample, (pid, percent) in zip(samples or [], take(gpu.activity).items(), strict=True):
            sample.pid, sample.smUtil = pid, percent
        return 0 if count.value else pynvml.NVML_ERROR_NOT_FOUND
