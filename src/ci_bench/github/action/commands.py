"""Running `ci-bench` as a subprocess, and the stages that only do that: bisect and dashboard."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import BinaryIO

from ci_bench.errors import CiBenchError, ExitStatus, InfrastructureError, UsageError
from ci_bench.github.action.inputs_outputs import Inputs
from ci_bench.github.job import commands_stopped, new_folder, set_output, write_summary

_STDOUT = 1
_DEFAULT_PYTHON = "CI_BENCH_DEFAULT_PYTHON"


def run_ci_bench(
    arguments: Sequence[str],
    environment: Mapping[str, str] | None = None,
    stdout: BinaryIO | None = None,
) -> int:
    """Run the command, and return its exit status.

    All that it prints goes to our stdout, where workflow commands are stopped. If `stdout` is
    given, only the command's stderr does.
    """
    # -I keeps the working folder, which is the pull request's, from shadowing our own modules.
    command = [sys.executable, "-I", "-u", "-m", "ci_bench", *arguments]
    with (
        commands_stopped(),
        subprocess.Popen(
            command, stdout=stdout, stderr=_STDOUT, env={**os.environ, **(environment or {})}
        ) as process,
    ):
        try:
            return process.wait()
        finally:
            # The runner signals only this process when a job is cancelled. Unlike a kill,
            # SIGTERM lets the command end its workers and remove its checkout of base.
            process.terminate()
            process.wait()


def command_error(activity: str, status: int, *, lacking: str) -> CiBenchError:
    """Make the error for a command that ended without its output."""
    error_type = UsageError if status == ExitStatus.USAGE else InfrastructureError
    return error_type(f"{activity} ended with status {status} and no {lacking}; the log says why")


def worker_python_environment() -> dict[str, str]:
    """Return the environment that makes workers use the job's Python, which has the framework."""
    found = shutil.which("python3") or shutil.which("python")
    if found is None or os.environ.get(_DEFAULT_PYTHON):
        return {}
    # Ask for the real path: a version manager's shim could choose another one in base's checkout.
    probe = subprocess.run(
        [found, "-I", "-c", "import sys; print(sys.executable)"], capture_output=True, text=True
    )
    return {_DEFAULT_PYTHON: probe.stdout.strip() or found}


def bisect(inputs: Inputs) -> ExitStatus:
    """Bisect from the input `base`, which is good, to the checkout, and write the job summary."""
    if not inputs.base or not inputs.filter:
        raise UsageError("stage bisect needs the inputs base, a good ref, and filter, the case")
    answer = new_folder("bisect") / "answer.md"
    arguments = [f"--good={inputs.base}", "--bad=HEAD", "--format=markdown"]
    with answer.open("wb") as file:
        status = run_ci_bench(
            ["bisect", *arguments, *inputs.measuring_flags, *inputs.args],
            worker_python_environment(),
            file,
        )
    if not (text := answer.read_text(encoding="utf-8")):
        raise command_error("bisect", status, lacking="answer")
    write_summary(text)
    # Finding the commit that regressed is a success for this stage.
    return ExitStatus.FINE if status == ExitStatus.REGRESSION else ExitStatus(status)


def build_dashboard(inputs: Inputs) -> ExitStatus:
    folder = new_folder("dashboard") / "site"
    if run_ci_bench(["dashboard", f"--output={folder}", f"--store={inputs.store}", *inputs.args]):
        raise InfrastructureError("the dashboard was not built; the log says why")
    set_output("reports", folder)
    return ExitStatus.FINE
