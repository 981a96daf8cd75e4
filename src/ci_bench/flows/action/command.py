"""Running the `ci-bench` command from the Action."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence

from ci_bench.github.runner import commands_stopped


def run_ci_bench(arguments: Sequence[str], environment: Mapping[str, str] | None = None) -> int:
    # -I: the working folder is the pull request's, and must not shadow our own modules.
    command = [sys.executable, "-I", "-u", "-m", "ci_bench", *arguments]
    with (
        commands_stopped(),
        subprocess.Popen(
            command, stderr=subprocess.STDOUT, env={**os.environ, **(environment or {})}
        ) as process,
    ):
        try:
            return process.wait()
        finally:
            # The runner signals only this process when a job is cancelled. Unlike a kill, this
            # lets the command end its workers and remove its checkout of base.
            process.terminate()
            process.wait()
