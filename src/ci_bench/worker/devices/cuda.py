"""What NVIDIA's driver knows and a framework may not tell."""

import ctypes
import uuid

from ci_bench.worker.devices.cpu import command_output


def driver_version() -> str:
    versions = command_output("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")
    return versions.partition("\n")[0] or "unknown"


def device_uuid(device_id: int) -> str:
    """Without NVML's prefix. The framework must have initialised CUDA."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "unknown"
    device, found = ctypes.c_int(), ctypes.create_string_buffer(16)
    if driver.cuDeviceGet(ctypes.byref(device), device_id) or driver.cuDeviceGetUuid(found, device):
        return "unknown"
    return str(uuid.UUID(bytes=found.raw))
