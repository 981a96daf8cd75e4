"""The stage that runs the project's code."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

from ci_bench.errors import ExitStatus, InfrastructureError, UsageError
from ci_bench.flows.action.command import run_ci_bench
from ci_bench.flows.action.inputs import Inputs
from ci_bench.git.repository import Repository
from ci_bench.github.base_commit import base_commit
from ci_bench.github.job import Job

_DEFAULT_PYTHON = "CI_BENCH_DEFAULT_PYTHON"


def measure(inputs: Inputs, job: Job) -> Path:
    """Returns the results, whatever their verdict, alone in a new folder."""
    folder = tempfile.mkdtemp(prefix="ci-bench-results.", dir=os.environ.get("RUNNER_TEMP"))
    # A name of its own, so that the artifacts of several jobs can share a folder.
    output = Path(folder, f"{uuid.uuid4().hex}.json")
    status = run_ci_bench(command_line(inputs, job, output), _default_python())
    if not output.exists():
        failure = UsageError if status == ExitStatus.USAGE else InfrastructureError
        raise failure(f"measuring ended with status {status} and no results; the log says why")
    return output


def command_line(inputs: Inputs, job: Job, output: Path) -> list[str]:
    options = [f"--output={output}"]
    if inputs.backends:
        options.append(f"--backend={','.join(inputs.backends.replace(',', ' ').split())}")
    if inputs.runner:
        options.append(f"--runner={inputs.runner}")
    pull_request = job.event.pull_request
    if pull_request is None:
        return ["run", *options, *inputs.args]
    if job.event_name == "pull_request_target":
        raise UsageError(
            "pull_request_target would hand a write token to the code being measured: "
            "run on pull_request"
        )
    repository = Repository.require(Path.cwd())
    base = base_commit(repository, job, pull_request)
    if repository.resolve("HEAD") in (base, pull_request.base.sha):
        raise UsageError("this job checked out base, so there is no change to measure")
    options += [f"--base={base}", f"--store={inputs.store}"]
    return ["check", *options, *inputs.check_args, *inputs.args]


def _default_python() -> dict[str, str]:
    """Workers need the job's interpreter, where the framework is, rather than the Action's."""
    found = shutil.which("python3") or shutil.which("python")
    if found is None or os.environ.get(_DEFAULT_PYTHON):
        return {}
    # A version manager's shim could choose another interpreter in the checkout of base.
    asked = subprocess.run(
        [found, "-I", "-c", "import sys; print(sys.executable)"], capture_output=True, text=True
    )
    return {_DEFAULT_PYTHON: asked.stdout.strip() or found}
