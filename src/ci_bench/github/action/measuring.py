"""The stage that runs the project's code."""

import os
import shutil
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from ci_bench.errors import ExitStatus, InfrastructureError, UsageError
from ci_bench.git.repository import Repository
from ci_bench.github.action.command import new_folder, run_ci_bench
from ci_bench.github.action.importing import import_line, joined
from ci_bench.github.action.inputs import Inputs
from ci_bench.github.action.traces import pack_traces
from ci_bench.github.base_commit import base_commit, fetched
from ci_bench.github.job import Job
from ci_bench.model.comparison import head_of
from ci_bench.model.files import read_result, serialise, write_whole

_DEFAULT_PYTHON = "CI_BENCH_DEFAULT_PYTHON"


def measure(inputs: Inputs, job: Job) -> Path:
    """Returns the results, whatever their verdict, in a new folder that is fit to upload."""
    # A name of its own, so that the artifacts of several jobs can share a folder.
    output = new_folder("results") / f"{uuid.uuid4().hex}.json"
    base = find_base(inputs, job)
    if inputs.only_imports:
        return _saved_by(import_line(inputs, base, inputs.runner, output), output)
    traces = new_folder("traces")
    _saved_by(command_line(inputs, base, output, traces), output, default_python())
    pack_traces(traces, output.parent)
    if inputs.imported:
        own, other = read_result(output), new_folder("import") / "run.json"
        _saved_by(import_line(inputs, base, head_of(own).runner, other), other)
        write_whole(output, serialise(joined(own, read_result(other))))
    return output


def _saved_by(
    arguments: Sequence[str], output: Path, environment: Mapping[str, str] | None = None
) -> Path:
    status = run_ci_bench(arguments, environment)
    # A command that a signal ended saves what it has, which is no verdict.
    if status not in list(ExitStatus) or not output.exists():
        failure = UsageError if status == ExitStatus.USAGE else InfrastructureError
        work = "importing" if arguments[0] == "import" else "measuring"
        raise failure(f"{work} ended with status {status} and no results; the log says why")
    return output


def command_line(inputs: Inputs, base: str | None, output: Path, traces: Path) -> list[str]:
    options = [f"--output={output}", *inputs.measuring_flags]
    if base is None:
        return ["run", *options, *inputs.args]
    options += [f"--base={base}", f"--store={inputs.store}", f"--traces={traces}"]
    return ["check", *options, *inputs.check_args, *inputs.args]


def find_base(inputs: Inputs, job: Job) -> str | None:
    if job.event_name == "pull_request_target":
        raise UsageError(
            "pull_request_target would hand a write token to the code being measured: "
            "run on pull_request"
        )
    pull_request = job.event.pull_request
    if inputs.base:
        return fetched(Repository.require(Path.cwd()), inputs.base)
    if pull_request is None:
        return None
    repository = Repository.require(Path.cwd())
    base = base_commit(repository, job, pull_request)
    if repository.resolve("HEAD") in (base, pull_request.base.sha):
        raise UsageError("this job checked out base, so there is no change to measure")
    return base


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
