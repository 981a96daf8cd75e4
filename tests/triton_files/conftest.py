import os
import sys
from pathlib import Path

import pytest

from tests.optional_tools import skip_unless_ci


@pytest.fixture
def with_triton(monkeypatch, project):
    """Put the real Triton on the workers' path, and hide any GPU from it."""
    folder = Path(sys.prefix, "triton")
    if sys.platform != "linux":
        pytest.skip("Triton is only for Linux")
    if not folder.is_dir():
        skip_unless_ci("`make tools` has not installed Triton")
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(folder)]))
    for name, value in {"PYTHONPATH": path, "CUDA_VISIBLE_DEVICES": ""}.items():
        monkeypatch.setenv(name, value)
        project.env[name] = value
