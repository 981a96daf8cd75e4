"""Running the `ci-bench` command from the Action."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from ci_bench.github.runner import commands_stopped

_STDOUT = 1


def new_folder(purpose: str) -> Path:
    """The runner removes it when the job ends."""
    return Path(tempfile.mkdtemp(prefix=f"ci-bench-{purpose}.", dir=os.environ.get("RUNNER_TEMP")))


def run_ci_bench(
    arguments: Sequence[str],
    environment: Mapping[str, str] | None = None,
    data: BinaryIO | None = None,
) -> int:
    """All that it prints goes to the log through stdout, but for its `data`, if that is given."""
    # -I: the working folder is the pull request's, and must not shadow our own modules.
    command = [sys.executable, "-I", "-u", "-m", "ci_bench", *arguments]
    with (
        commands_stopped(),
        subprocess.Popen(
            command, stdout=data, stderr=_STDOUT, env={**os.environ, **(environment or {})}
        ) as process,
    ):
        try:
            return process.wait()
        finally:
            # The runner signals only this process when a job is cancelled. Unlike a kill, this
            # lets the command end its workers and remove its checkout of base.
            process.terminate()
            process.wait()
