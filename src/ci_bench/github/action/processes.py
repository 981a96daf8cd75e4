"""Running `ci-bench` and the project's commands, so that a job can log and cancel them."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import BinaryIO

from ci_bench.errors import CiBenchError, ExitStatus, InfrastructureError, UsageError
from ci_bench.github.job import commands_stopped

_STDOUT = 1


def run_logged(
    command: Sequence[str], environment: Mapping[str, str], stdout: BinaryIO | None = None
) -> int:
    """Run the command, and return its exit status.

    All that it prints goes to our stdout, where workflow commands are stopped. If `stdout` is
    given, only the command's stderr does.
    """
    with (
        commands_stopped(),
        subprocess.Popen(command, stdout=stdout, stderr=_STDOUT, env=environment) as process,
    ):
        try:
            return process.wait()
        finally:
            # The runner signals only this process when a job is cancelled. Unlike a kill,
            # SIGTERM lets ci-bench end its workers and remove its checkout of base.
            process.terminate()
            process.wait()


def run_ci_bench(
    arguments: Sequence[str],
    variables: Mapping[str, str] | None = None,
    stdout: BinaryIO | None = None,
) -> int:
    # -I keeps the working folder, which is the pull request's, from shadowing our own modules.
    command = [sys.executable, "-I", "-u", "-m", "ci_bench", *arguments]
    return run_logged(command, {**os.environ, **(variables or {})}, stdout)


def command_error(activity: str, status: int, *, lacking: str) -> CiBenchError:
    """Make the error for a command that ended without its output."""
    error_type = UsageError if status == ExitStatus.USAGE else InfrastructureError
    return error_type(f"{activity} ended with status {status} and no {lacking}; the log says why")
