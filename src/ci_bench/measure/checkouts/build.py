"""Running the `setup` command for one revision."""

import subprocess
import sys
from pathlib import Path

from ci_bench.errors import InfrastructureError
from ci_bench.measure.processes.environment import without_tokens


def run_setup(command: str, folder: Path, side: str) -> None:
    """Its output goes to stderr. `side` is `base` or `head`."""
    with (
        subprocess.Popen(
            command,
            shell=True,
            cwd=folder,
            env=without_tokens() | {"CI_BENCH_SIDE": side, "PWD": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=sys.__stderr__,
            start_new_session=True,
        ) as process,
        _watcher_of(process.pid) as watcher,
    ):
        status = process.wait()
        watcher.communicate(b"finished\n")
    if status:
        raise InfrastructureError(f"the setup command failed on {side} with status {status}")


def _watcher_of(group: int) -> "subprocess.Popen[bytes]":
    """Ends the group if its input closes without a line, as it does however the controller dies."""
    return subprocess.Popen(
        f"read -r line || kill -s KILL -- -{group}",
        shell=True,
        env={},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
