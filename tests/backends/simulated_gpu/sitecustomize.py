"""With this folder on PYTHONPATH, workers get a simulated GPU and the controller its NVML."""

import os
import sys

if any(word.startswith("ci_bench.worker") for word in sys.orig_argv):
    from simulated_torch import Kernel, cuda, launch, poisoned  # noqa: F401 (for benchmarks)
elif busy := os.environ.get("SIMULATED_BUSY_GPU"):
    import pynvml
    from simulated_nvml import Gpu, SimulatedNvml

    gpus = [Gpu(f"GPU-simulated-{index}", f"Simulated {index}") for index in range(2)]
    gpus[int(busy)].utilisation = [90]
    pynvml.nvmlLib = SimulatedNvml(gpus[::-1])  # NVML has an order of its own.
