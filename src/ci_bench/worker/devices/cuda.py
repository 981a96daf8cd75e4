"""NVIDIA's GPUs, and what their driver knows that a framework may not tell."""

import ctypes
import itertools
import os
from pathlib import Path

from ci_bench.errors import UsageError
from ci_bench.worker.devices.cpu import command_output
from ci_bench.worker.devices.device import GPU_MODEL, Device, Gpu

# These are the driver's numbers, from CUdevice_attribute and CUcomputemode in cuda.h.
_COMPUTE_MODE, _MEMORY_KILOHERTZ, _BUS_BITS = 20, 36, 37
_EXCLUSIVE_PROCESS = 3
_UNKNOWN = "unknown"


class Cuda(Gpu):
    is_numbered = True
    variable_prefixes = ("CUDA_", "CUBLAS", "NVIDIA_")
    program_pattern = r"\b(cuda|triton|nccl|nvbench)\b|\.cu$"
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
            "the GPU admits one process at a time: end the one that nvidia-smi lists"
        ),
    }

    @classmethod
    def empty_cache_variables(cls, folder: Path) -> dict[str, str]:
        return {"CUDA_CACHE_PATH": str(folder / "cuda")}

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

    @classmethod
    def exclusive_identity(cls, device_id: int) -> str | None:
        is_exclusive = _attribute(device_id, _COMPUTE_MODE) == _EXCLUSIVE_PROCESS
        return f"GPU-{device_uuid(device_id)}" if is_exclusive else None

    @classmethod
    def without_framework(cls, device_id: int) -> Device:
        return _VisibleGpus(device_id)

    def peak_bandwidth(self) -> float | None:
        hertz = 1000 * _attribute(self.device_id, _MEMORY_KILOHERTZ)
        # The memory moves data on both edges of its clock.
        return 2 * hertz * _attribute(self.device_id, _BUS_BITS) / 8 or None

    def fingerprint(self) -> dict[str, str]:
        query = "nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"
        return {"driver": command_output(*query).partition("\n")[0] or "unknown"}


class _VisibleGpus(Cuda):
    """All the GPUs that a program would see, as the driver tells of them."""

    def __init__(self, device_id: int) -> None:
        super().__init__(device_id)
        uuids = itertools.takewhile(_UNKNOWN.__ne__, map(device_uuid, itertools.count()))
        self._identities = [f"GPU-{one}" for one in uuids]
        if device_id >= len(self._identities):
            seen = f"{len(self._identities)} GPU(s), and no device {device_id}"
            raise RuntimeError(f"NVIDIA's driver shows {seen if self._identities else 'no GPU'}")

    def identity(self) -> str:
        return self._identities[self.device_id]

    def other_identities(self) -> list[str]:
        return [one for one in self._identities if one != self.identity()]

    def fingerprint(self) -> dict[str, str]:
        name = ctypes.create_string_buffer(256)
        _ask_driver(self.device_id, "cuDeviceGetName", name, len(name))
        own = {GPU_MODEL: name.value.decode(errors="replace"), "gpus": str(len(self._identities))}
        return super().fingerprint() | own


def device_uuid(device_id: int) -> str:
    """Ask the driver for a UUID, without NVML's prefix."""
    import uuid  # It is slow to import, and few workers need it.

    found = ctypes.create_string_buffer(16)
    is_known = _ask_driver(device_id, "cuDeviceGetUuid", found)
    return str(uuid.UUID(bytes=found.raw)) if is_known else _UNKNOWN


def _attribute(device_id: int, attribute: int) -> int:
    """Return 0 where the driver does not tell."""
    value = ctypes.c_int()
    _ask_driver(device_id, "cuDeviceGetAttribute", ctypes.byref(value), attribute)
    return value.value


def _ask_driver(device_id: int, function: str, *arguments: object) -> bool:
    """Call a function whose last argument is a device, and tell whether it has answered.

    This makes no context, so it works while another process has an exclusive GPU.
    """
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    device = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), device_id):
        return False
    return not getattr(driver, function)(*arguments, device)
