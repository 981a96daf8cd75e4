"""What the machine has, and work for it."""

import importlib.util
import platform

import pytest

ON_METAL = platform.system() == "Darwin"
IMPORTS = {
    "torch": """
import torch

def square(device, size=4096):
    return torch.randn(size, size, device=device)
""",
    "mlx": """
import mlx.core as mx

def square(device, size=4096):
    return mx.random.normal((size, size))
""",
}


def on(*backends):
    return pytest.mark.parametrize("backend", backends)


def framework_of(backend):
    return "mlx" if backend.startswith("mlx") else "torch"


def gpu_count(backend):
    if not importlib.util.find_spec(framework_of(backend)):
        return 0
    if backend.startswith("mlx"):
        import mlx.core as mx

        return mx.device_count(mx.gpu)
    import torch

    return int(torch.backends.mps.is_available()) if backend == "mps" else torch.cuda.device_count()


def declare(project, backend, source):
    """`source` has the names FRAMEWORK and `square`, which makes a matrix on the device."""
    framework = framework_of(backend)
    project.benchmarks(IMPORTS[framework], f"FRAMEWORK = {framework!r}", source)


def declare_products(project, backend, count):
    """So many products of 4096 by 4096, times `mylib.FACTOR`."""
    project.write("mylib.py", "FACTOR = 1")
    source = f"""
        import mylib

        @benchmark(framework=FRAMEWORK)
        def products(device):
            steps = range({count} * mylib.FACTOR)
            return Call(lambda a: [a @ (a + step) for step in steps], args=(square(device),))
    """
    declare(project, backend, source)
