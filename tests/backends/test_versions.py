"""The oldest versions that ci-bench works with, and what it says of older ones."""

import re
import sys
from pathlib import Path

import pytest

from ci_bench.errors import UsageError
from ci_bench.measure.interpreter import locate_python
from ci_bench.worker.backends import open_backend
from ci_bench.worker.devices.device import known_remedy
from ci_bench.worker.frameworks.registry import ARRAY_FRAMEWORKS, FRAMEWORKS
from ci_bench.worker.versions import why_too_old


@pytest.mark.parametrize(
    ("version", "passes"),
    [
        *[(one, True) for one in ("2.5.0", "2.5.0a0+git1", "2.13.0+cpu", "10", "unknown")],
        *[(one, False) for one in ("2.4.1+cu121", "2.4.0.dev20240501", "1.13.1")],
    ],
)
def test_versions_are_compared_by_their_numbers(version, passes):
    assert (why_too_old("torch", version, "2.5") is None) == passes


@pytest.mark.parametrize(
    ("backend", "framework", "version", "needed"),
    [("cpu", "torch", "2.4.1", "torch 2.5"), ("mlx_cpu", "mlx", "0.28.0", "MLX 0.29")],
)
def test_an_older_framework_is_unavailable(monkeypatch, backend, framework, version, needed):
    monkeypatch.setattr(FRAMEWORKS[framework].library, "__version__", version)
    with pytest.raises(RuntimeError) as refused:
        open_backend(backend, framework, 0).probe(compiled=False)
    expected = f"ci-bench needs {needed} or later, and {sys.executable} has {version}"
    assert (str(refused.value), known_remedy(refused.value)) == (expected, f"update {framework}")


def test_an_older_pytest_is_refused(project):
    (project.outside / "pytest.py").write_text('__version__ = "6.2.5"')
    project.env["PYTHONPATH"] = f"{project.outside}:{project.env.get('PYTHONPATH', '')}"
    project.write("benchmarks/test_sum.py", "def test_sum(benchmark): benchmark(sum, range(9))")
    project.run().assert_refused(2, "needs pytest 7 or later", "has 6.2.5")


def test_an_older_python_is_refused(tmp_path):
    python = tmp_path / "python"
    python.write_text(
        f'#!/bin/sh\nexec {sys.executable} -c "import sys; sys.version_info = (3, 9); $3"'
    )
    python.chmod(0o755)
    with pytest.raises(UsageError, match=r"is not Python 3\.10 or later"):
        locate_python(str(python), tmp_path)


def test_the_extras_ask_for_the_same_versions():
    project = (Path(__file__).parents[2] / "pyproject.toml").read_text()
    asked = set(re.findall(r'"(torch|mlx)(?:\[cpu\])?>=([\d.]+)', project))
    assert asked == {(one.name, one.oldest_version) for one in ARRAY_FRAMEWORKS}
