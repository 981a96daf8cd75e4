"""Which stage runs, and how the step ends.

The stages that use GitHub's API are imported late, so that the others do not load PyGithub.
"""

from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.errors import CiBenchError, ExitStatus
from ci_bench.github.action.commands import bisect, build_dashboard
from ci_bench.github.action.inputs_outputs import Inputs, announce_outputs
from ci_bench.github.action.measure import measure
from ci_bench.github.annotations import annotate
from ci_bench.github.job import Job, announce, set_output
from ci_bench.model.comparison import Comparison
from ci_bench.model.files import read_result
from ci_bench.model.run import Run
from ci_bench.report.view import build_report


def run_action() -> ExitStatus:
    try:
        return _run_stage(Inputs.from_environment(), Job.from_environment())
    except CiBenchError as error:
        announce("error", str(error))
        return error.status


def _run_stage(inputs: Inputs, job: Job) -> ExitStatus:
    if inputs.stage == "plan":
        from ci_bench.github.action.plan import plan

        plan(inputs, job, Project.find(Path.cwd()))
        return ExitStatus.FINE
    if inputs.stage == "bisect":
        return bisect(inputs)
    if inputs.stage == "dashboard":
        return build_dashboard(inputs)
    set_output("verdict", "incomplete")  # Until the stage knows better.
    if inputs.stage in ("measure", "both"):
        return _measure(inputs, job)
    from ci_bench.github.action.publish import publish_or_watch

    return publish_or_watch(inputs, job)


def _measure(inputs: Inputs, job: Job) -> ExitStatus:
    try:
        file = measure(inputs, job)
        result = read_result(file)
    except CiBenchError as error:
        announce("error", str(error))
        if inputs.stage == "both":  # Or an earlier, clean comment would stand for this commit.
            _publish_own(None, inputs, job)
        return error.status
    set_output("results", file.parent)
    # Here, since the job that publishes for a fork is none of the pull request's checks.
    annotate(report := build_report([result]))
    if inputs.stage == "both":
        return _publish_own(result, inputs, job)
    announce_outputs(report)
    return ExitStatus.FINE  # Failing here would keep the results from being uploaded.


def _publish_own(result: Run | Comparison | None, inputs: Inputs, job: Job) -> ExitStatus:
    from ci_bench.github.action.publish import publish_own

    return publish_own(result, inputs, job)
