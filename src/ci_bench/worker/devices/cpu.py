"""The CPU, and the description of the machine that every backend shares."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from ci_bench.worker.devices.device import CPU, Device

# Macs that also have a high power mode use the second name, with 2 for that mode.
_LOW_POWER = re.compile(r"^\s*(lowpowermode|powermode)\s+1\s*$", re.MULTILINE)


class Cpu(Device):
    variable_prefixes = (
        *("OMP_", "GOMP_", "KMP_AFFINITY", "KMP_BLOCKTIME"),
        *("MKL_", "OPENBLAS_", "ONEDNN_", "DNNL_"),
    )

    @classmethod
    def worker_variables(cls) -> dict[str, str]:
        # Spinning threads of the idle worker would slow the timed one.
        return {"OMP_WAIT_POLICY": os.environ.get("OMP_WAIT_POLICY", "passive")}

    def identity(self) -> str:
        return CPU


def machine_fingerprint() -> dict[str, str]:
    fingerprint = {
        "os": platform.system(),
        "cpu": _cpu_name(),
        "cores": str(os.cpu_count()),
        # Without the patch level, which hosted images change every few weeks.
        "python": "{} {}.{}".format(platform.python_implementation(), *sys.version_info),
    }
    if platform.system() == "Darwin":
        # Metal's driver comes with the system.
        fingerprint["os"] = f"macOS {platform.mac_ver()[0]}"
        fingerprint["power"] = "battery" if is_on_battery() else "mains"
        if is_in_low_power_mode():
            fingerprint["low power mode"] = "on"
    return fingerprint


def is_on_battery() -> bool:
    """Tell whether this Mac runs on its battery."""
    return "'Battery Power'" in command_output("pmset", "-g", "ps")


def is_in_low_power_mode() -> bool:
    return bool(_LOW_POWER.search(command_output("pmset", "-g")))


def _cpu_name() -> str:
    if platform.system() == "Darwin":
        return command_output("sysctl", "-n", "machdep.cpu.brand_string") or platform.machine()
    try:
        description = Path("/proc/cpuinfo").read_text()
    except OSError:
        return platform.machine()
    # A virtual machine may give only a brand, so add the numbers. Arm gives only those.
    fields = dict(re.findall(r"^([\w ]+?)\s*: (.*)$", description, re.MULTILINE))
    numbers = "/".join(fields[key] for key in ("cpu family", "model", "CPU part") if key in fields)
    return f"{fields.get('model name', platform.machine())} ({numbers})"


def command_output(*command: str) -> str:
    """Return what a command prints, or nothing if it is missing or fails."""
    try:
        done = subprocess.run(command, capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()  # pmset names processes, in any encoding.
