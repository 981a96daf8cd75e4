"""The backends by name. Importing this imports no framework."""

import difflib
import importlib
from dataclasses import dataclass
from typing import cast

from ci_bench.worker.devices.device import Backend


@dataclass(frozen=True)
class BackendSpec:
    classes: dict[str, str]
    """For each framework that it runs, `module.Class` within this package."""
    compiled: bool = False
    on_gpu: bool = False
    tf32: bool = False
    """It may round the inputs of a float32 product to ten bits."""


_CPU = {"torch": "torch_cpu.TorchCpu"}
_CUDA = {"torch": "torch_cuda.TorchCuda"}
_MLX_CPU = {"mlx": "mlx_devices.MlxCpu"}
_MLX_GPU = {"mlx": "mlx_devices.MlxGpu"}

BACKENDS = {
    "cpu": BackendSpec(_CPU | {"python": "plain_python.PlainPython"}),
    "cuda": BackendSpec(_CUDA, on_gpu=True, tf32=True),
    "mps": BackendSpec({"torch": "torch_mps.TorchMps"}, on_gpu=True),
    "mlx_cpu": BackendSpec(_MLX_CPU),
    "mlx_gpu": BackendSpec(_MLX_GPU, on_gpu=True, tf32=True),
    "cpu_compile": BackendSpec(_CPU, compiled=True),
    "cuda_compile": BackendSpec(_CUDA, compiled=True, on_gpu=True, tf32=True),
    "mlx_cpu_compile": BackendSpec(_MLX_CPU, compiled=True),
    "mlx_gpu_compile": BackendSpec(_MLX_GPU, compiled=True, on_gpu=True, tf32=True),
}


def require_known(name: str) -> str:
    if name not in BACKENDS:
        near = difflib.get_close_matches(name, BACKENDS, n=1)
        hint = f"did you mean {near[0]}? " if near else ""
        raise ValueError(f"unknown backend {name!r}; {hint}the backends are {', '.join(BACKENDS)}")
    return name


def open_backend(name: str, framework: str, device_id: int) -> Backend:
    """Imports that backend alone, so that no other device is ever touched."""
    module, _, class_name = BACKENDS[name].classes[framework].partition(".")
    backend_class = getattr(
        importlib.import_module(f"{__package__}.frameworks.{module}"), class_name
    )
    return cast(Backend, backend_class(device_id))
