"""Apple's GPU, and what the system tells of it that a framework does not."""

import platform
import re

from ci_bench.worker.devices.cpu import command_output
from ci_bench.worker.devices.device import GPU_MODEL, METAL, Device, Gpu, unavailable

_FAILED_BUFFER = "Error: command buffer exited with error status"
_CAUSE = re.compile(r"^\s*(\S.* \([0-9a-f]{8}:.+\))\s*$", re.MULTILINE)
"""A line such as `Internal Error (0000000e:Internal Error)`, a few lines further down."""


class Metal(Gpu):
    """There is one, and it shares the machine's memory. Its driver comes with the system."""

    @classmethod
    def remedy_on(cls, system: str) -> str | None:
        return None if system == "Darwin" else "use a Mac with Apple silicon"

    @classmethod
    def failure_in(cls, output: str) -> str | None:
        # torch never reads a command buffer's status, so waiting for a failed one succeeds.
        _, failed, rest = output.partition(_FAILED_BUFFER)
        if not failed:
            return None
        cause = _CAUSE.search("\n".join(rest.split("\n", 8)[:8]))
        return "a Metal command buffer failed" + (f": {cause[1]}" if cause else "")

    @classmethod
    def without_framework(cls, device_id: int) -> Device:
        if remedy := cls.remedy_on(platform.system()):
            raise unavailable("only a Mac has Metal", remedy)
        return Metal(device_id)

    def __init__(self, device_id: int) -> None:
        super().__init__(device_id)
        if device_id:
            self.notes.append(f"Metal has one device, so device id {device_id} was ignored.")

    def identity(self) -> str:
        return METAL

    def fingerprint(self) -> dict[str, str]:
        """Name the GPU with its cores, since one model of chip is sold with several counts."""
        described = command_output("ioreg", "-r", "-d", "1", "-c", "AGXAccelerator")
        model = re.search(r'"model" = <?"([^"]+)"', described)
        cores = re.search(r'"gpu-core-count" = (\d+)', described)
        # A virtual Mac has no such entry.
        return {GPU_MODEL: f"{model[1]}, {cores[1]} cores"} if model and cores else {}

    def uses_tf32(self) -> bool:
        return False
