"""What to do about a backend that does not work."""

import platform
import re

from ci_bench.model.run import Failure

_BY_SYMPTOM = {
    r"No module named 'torch'": "install torch, or name an interpreter that has it with --python",
    r"No module named 'mlx|libmlx": (
        "install mlx (on Linux, mlx[cpu] or mlx[cuda]), "
        "or name an interpreter that has it with --python"
    ),
    r"not compiled with CUDA": "on a machine with an NVIDIA GPU, install a CUDA build of torch",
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
    r"MPS backend out of memory": (
        "free some memory; a virtual Mac, as on GitHub's hosted runners, may have no usable MPS"
    ),
    r"out of memory": "end the other processes on the device, or choose another with --device-id",
    r"built without MPS": "install an arm64 build of Python and torch on a Mac with Apple silicon",
    r"MLX finds no GPU": "use a Mac with Apple silicon, or install mlx[cuda] beside an NVIDIA GPU",
    r"before version 0\.30\.4": "update mlx",
    r"mx\.compile does nothing": "install g++, and unset MLX_DISABLE_COMPILE",
    r"Python\.h": "install Python's headers (python3-dev on Debian and Ubuntu)",
    r"working C\+\+ compiler|find C compiler": "install g++, or on a Mac the command line tools",
    r"working triton installation": "install the version of triton that this torch asks for",
}


def remedy(backend: str, failure: Failure) -> str:
    on_mac = platform.system() == "Darwin"
    if backend == "mps" and not on_mac:
        return "use a Mac with Apple silicon"
    if backend.startswith("cuda") and on_mac:
        return "use a Linux machine with an NVIDIA GPU"
    for text in (failure.message, failure.details):
        for symptom, advice in _BY_SYMPTOM.items():
            if re.search(symptom, text):
                return advice
    return "check that the framework works by itself; if it does, report this output as a bug"
