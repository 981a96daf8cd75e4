"""Programs that some tests need and that a laptop may lack."""

import os
import shutil
import sys
from pathlib import Path
from typing import NoReturn

import pytest


def require_tool(name: str) -> Path:
    folders = [str(Path(sys.executable).parent), os.environ.get("PATH", "")]
    found = shutil.which(name, path=os.pathsep.join(folders))
    if found is None:
        skip_unless_ci(f"{name} is not on PATH")
    return Path(found)


def skip_unless_ci(reason: str) -> NoReturn:
    """In CI a skipped test would be a silent pass."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason}, and CI=true allows no skipping", pytrace=False)
    pytest.skip(reason)
