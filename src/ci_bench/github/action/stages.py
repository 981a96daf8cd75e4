"""The Action's entry point, which runs one stage and returns the step's exit status.

The stages that use GitHub's API are imported late, so that the others start sooner.
"""

from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.errors import CiBenchError, ExitStatus
from ci_bench.github.action import workspace
from ci_bench.github.action.commands import bisect, build_dashboard
from ci_bench.github.action.inputs_outputs import Inputs, set_verdict_outputs
from ci_bench.github.action.measure import measure
from ci_bench.github.annotations import annotate
from ci_bench.github.artifacts import SKIPPED
from ci_bench.github.job import Job, announce, new_folder, set_output
from ci_bench.model.comparison import Comparison
from ci_bench.model.files import read_result, write_whole
from ci_bench.model.run import Run
from ci_bench.report.view import build_report


def run_action() -> ExitStatus:
    try:
        return _run_stage(Inputs.from_environment(), Job.from_environment())
    except CiBenchError as error:
        announce("error", str(error))
        return error.status


def _run_stage(inputs: Inputs, job: Job) -> ExitStatus:
    workspace.enter(inputs.working_directory, may_be_absent=inputs.stage in ("watch", "publish"))
    workspace.trust_checkout()
    if inputs.stage == "plan":
        from ci_bench.github.action.plan import plan

        plan(inputs, job, Project.find(Path.cwd()))
        return ExitStatus.FINE
    if inputs.stage == "bisect":
        return bisect(inputs)
    if inputs.stage == "dashboard":
        return build_dashboard(inputs)
    set_output("verdict", "incomplete")  # This stands if the stage ends without a report.
    if inputs.stage == "watch":
        from ci_bench.github.action.watch import watch

        watch(inputs, job)
        return ExitStatus.FINE
    if inputs.stage == "publish":
        from ci_bench.github.action.publish import publish

        return publish(inputs, job)
    if inputs.machine:
        return _measure_as_machine(inputs, job)
    return _measure(inputs, job)


def _measure_as_machine(inputs: Inputs, job: Job) -> ExitStatus:
    from ci_bench.github.action.plan import inputs_of_machine

    if completed := inputs_of_machine(inputs, job, Project.find(Path.cwd())):
        return _measure(completed, job)
    # Without an artifact, stage publish could not tell this from results that were lost.
    write_whole((folder := new_folder("results")) / "skipped.json", SKIPPED)
    set_output("results", folder)
    set_output("verdict", "skipped")
    return ExitStatus.FINE


def _measure(inputs: Inputs, job: Job) -> ExitStatus:
    """Run stage measure, or stage both, which goes on to publish the result."""
    try:
        file = measure(inputs, job)
        result = read_result(file)
    except CiBenchError as error:
        announce("error", str(error))
        if inputs.stage == "both":
            # Publish the failure, or an earlier clean comment would stand for this commit.
            _publish_own_result(None, inputs, job)
        return error.status
    set_output("results", file.parent)
    # Annotate here: the job that publishes for a fork is not among the pull request's checks,
    # so its annotations would not show there.
    annotate(report := build_report([result]))
    if inputs.stage == "both":
        return _publish_own_result(result, inputs, job)
    set_verdict_outputs(report, inputs)
    return ExitStatus.FINE  # Failing here would keep the results from being uploaded.


def _publish_own_result(result: Run | Comparison | None, inputs: Inputs, job: Job) -> ExitStatus:
    from ci_bench.github.action.publish import publish_own_result

    return publish_own_result(result, inputs, job)
