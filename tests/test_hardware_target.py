"""The command of `make test-hardware`, on tests that need no GPU."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TESTS = """
import pytest

@pytest.mark.hardware
@pytest.mark.parametrize("present", [False, {present}])
def test_device(present):
    if not present:
        pytest.skip("absent")
"""


@pytest.mark.parametrize(("present", "status"), [(False, 5), (True, 0)])
def test_it_fails_and_says_so_where_every_test_skips(tmp_path, present, status):
    [arguments] = re.findall(r"(-m pytest -m hardware.*) \$", (ROOT / "Makefile").read_text())
    (tmp_path / "test_devices.py").write_text(TESTS.format(present=present))
    done = subprocess.run(
        [sys.executable, *arguments.split(), tmp_path],
        cwd=ROOT,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Nothing was tested" in done.stdout) == (status, not present)
