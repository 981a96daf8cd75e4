"""Real GPUs. `make test-hardware` runs these, on whichever of them the machine has."""

import pytest

from tests.hardware.gpus import gpu_count


def pytest_configure(config):
    meaning = "other work on the GPU cannot fail it, so `make gpu-report` runs these side by side"
    config.addinivalue_line("markers", f"shares_gpu: {meaning}")


@pytest.fixture(autouse=True)
def _needs_the_device(backend):
    if not gpu_count(backend):
        pytest.skip(f"this machine cannot run {backend}")
