"""Describes the hardware and the versions on which figures were taken."""

import contextlib
import os
import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path

from benchmarks.accuracy.journal import Entry


def describe_machine() -> Entry:
    versions = {"Python": platform.python_version()}
    for package in ("torch", "mlx", "asv", "pytest-benchmark", "triton"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    versions["ci-bench"] = _output_of("git", "describe", "--always", "--dirty") or "unknown"
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    hardware = f"{_processor()}, {cores} cores, {platform.system()} {platform.machine()}"
    return {"kind": "machine", "hardware": hardware, "versions": versions}


def _processor() -> str:
    if platform.system() == "Darwin":
        return _output_of("sysctl", "-n", "machdep.cpu.brand_string")
    found = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else "unknown processor"


def _output_of(*command: str) -> str:
    folder = Path(__file__).parent
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.strip()
