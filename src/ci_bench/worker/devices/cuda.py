"""NVIDIA's GPUs, and what their driver knows that a framework may not tell."""

import ctypes
import os

from ci_bench.errors import UsageError
from ci_bench.worker.devices.cpu import command_output
from ci_bench.worker.devices.device import Gpu


class Cuda(Gpu):
    is_numbered = True
    variable_prefixes = ("CUDA_", "CUBLAS", "NVIDIA_")
    remedies = {
        r"Found no NVIDIA driver": (
            "install NVIDIA's driver, until nvidia-smi works; start a container with --gpus all"
        ),
        r"driver on your system is too old|driver version is insufficient": (
            "update NVIDIA's driver, or install a build of the framework for an older CUDA"
        ),
        r"Error 80[34]": (
            "the driver and its libraries differ: restart the machine after an update, "
            "and keep the compat folder of CUDA off LD_LIBRARY_PATH"
        ),
        r"No CUDA GPUs are available|no CUDA-capable device is detected": (
            "check that nvidia-smi lists a GPU and that CUDA_VISIBLE_DEVICES does not hide it"
        ),
        r"no kernel image is available": "install a build of the framework that supports this GPU",
        r"busy or unavailable": (
            "a pair needs two processes on the GPU: run nvidia-smi --compute-mode=DEFAULT as root"
        ),
    }

    @classmethod
    def only_device(cls, device_id: int) -> dict[str, str]:
        listed = os.environ.get("CUDA_VISIBLE_DEVICES")
        if listed is None:
            return {"CUDA_VISIBLE_DEVICES": str(device_id)}
        if listed.strip() in ("", "-1"):
            return {}
        visible = listed.split(",")
        if device_id >= len(visible):
            raise UsageError(f"there is no device {device_id} in CUDA_VISIBLE_DEVICES={listed}")
        return {"CUDA_VISIBLE_DEVICES": visible[device_id].strip()}

    @classmethod
    def remedy_on(cls, system: str) -> str | None:
        return "use a Linux machine with an NVIDIA GPU" if system == "Darwin" else None

    def fingerprint(self) -> dict[str, str]:
        query = "nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"
        return {"driver": command_output(*query).partition("\n")[0] or "unknown"}


def device_uuid(device_id: int) -> str:
    """Ask the driver for a UUID, without NVML's prefix. CUDA must have been initialised."""
    import uuid  # It is slow to import, and only an old torch needs it.

    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "unknown"
    device, found = ctypes.c_int(), ctypes.create_string_buffer(16)
    if driver.cuDeviceGet(ctypes.byref(device), device_id) or driver.cuDeviceGetUuid(found, device):
        return "unknown"
    return str(uuid.UUID(bytes=found.raw))
