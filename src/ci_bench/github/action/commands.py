"""Running the `ci-bench` command from the Action."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import BinaryIO

from ci_bench.errors import ExitStatus, InfrastructureError, UsageError
from ci_bench.github.action.inputs_outputs import Inputs
from ci_bench.github.job import commands_stopped, new_folder, set_output, write_summary

_STDOUT = 1
_DEFAULT_PYTHON = "CI_BENCH_DEFAULT_PYTHON"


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


def default_python() -> dict[str, str]:
    """Workers need the job's interpreter, where the framework is, rather than the Action's."""
    found = shutil.which("python3") or shutil.which("python")
    if found is None or os.environ.get(_DEFAULT_PYTHON):
        return {}
    # A version manager's shim could choose another interpreter in the checkout of base.
    asked = subprocess.run(
        [found, "-I", "-c", "import sys; print(sys.executable)"], capture_output=True, text=True
    )
    return {_DEFAULT_PYTHON: asked.stdout.strip() or found}


def bisect(inputs: Inputs) -> ExitStatus:
    """From `base`, which is good, to the checkout."""
    if not inputs.base or not inputs.filter:
        raise UsageError("stage bisect needs the inputs base, a good ref, and filter, the case")
    answer = new_folder("bisect") / "answer.md"
    arguments = [f"--good={inputs.base}", "--bad=HEAD", "--format=markdown"]
    with answer.open("wb") as file:
        status = run_ci_bench(
            ["bisect", *arguments, *inputs.measuring_flags, *inputs.args], default_python(), file
        )
    if not (text := answer.read_text(encoding="utf-8")):
        failure = UsageError if status == ExitStatus.USAGE else InfrastructureError
        raise failure(f"bisect ended with status {status} and no answer; the log says why")
    write_summary(text)
    # Finding the commit is what was asked for.
    return ExitStatus.FINE if status == ExitStatus.REGRESSION else ExitStatus(status)


def build_dashboard(inputs: Inputs) -> ExitStatus:
    folder = new_folder("dashboard") / "site"
    if run_ci_bench(["dashboard", f"--output={folder}", f"--store={inputs.store}", *inputs.args]):
        raise InfrastructureError("the dashboard was not built; the log says why")
    set_output("reports", folder)
    return ExitStatus.FINE
