"""What a benchmark can change for the whole process."""

import os
import sys

# Read once, when the framework loads or first meets its device.
_FRAMEWORK_VARIABLES = (
    *("OMP_", "GOMP_", "MKL_", "OPENBLAS_", "KMP_AFFINITY", "KMP_BLOCKTIME", "ATEN_", "ONEDNN_"),
    *("DNNL_", "CUDA_", "CUBLAS", "NVIDIA_", "PYTORCH_", "TORCH", "MLX_"),
)


class Snapshot:
    def __init__(self) -> None:
        self._variables, self._settings = _framework_variables(), framework_settings()

    def changes(self) -> dict[str, bool]:
        return {
            "sets_variables": _framework_variables() != self._variables,
            "sets_settings": bool(self._settings) and framework_settings() != self._settings,
        }


def _framework_variables() -> dict[str, str]:
    return {
        name: value for name, value in os.environ.items() if name.startswith(_FRAMEWORK_VARIABLES)
    }


def framework_settings() -> object:
    """What one file or case could set that would change the others."""
    torch = sys.modules.get("torch")
    return torch and (
        *(torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype()),
        *(torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.benchmark),
        torch.get_default_device(),
        *(
            getattr(library, "fp32_precision", None)
            for library in (torch.backends.cuda.matmul, torch.backends.cudnn, torch.backends.mkldnn)
        ),
    )
