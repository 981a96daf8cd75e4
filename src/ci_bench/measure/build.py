"""Running the `setup` command for one revision."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from ci_bench.errors import InfrastructureError
from ci_bench.measure.environment import without_tokens


def run_setup(command: str, folder: Path, side: str) -> None:
    """Its output goes to stderr. `side` is `base` or `head`."""
    with subprocess.Popen(
        command,
        shell=True,
        cwd=folder,
        env=without_tokens() | {"CI_BENCH_SIDE": side, "PWD": str(folder)},
        stdin=subprocess.DEVNULL,
        stdout=sys.__stderr__,
        start_new_session=True,
    ) as process:
        try:
            status = process.wait()
        except BaseException:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    if status:
        raise InfrastructureError(f"the setup command failed on {side} with status {status}")
