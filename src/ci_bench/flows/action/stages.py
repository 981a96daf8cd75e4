"""Which stage runs, and how the step ends."""

from dataclasses import replace
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.errors import CiBenchError, ExitStatus
from ci_bench.flows.action.collecting import collect
from ci_bench.flows.action.errands import bisect, build_dashboard
from ci_bench.flows.action.inputs import Inputs
from ci_bench.flows.action.measuring import measure
from ci_bench.flows.action.planning import plan
from ci_bench.flows.action.publishing import announce_outputs, conclude, downloaded
from ci_bench.flows.action.roll_call import Attendance
from ci_bench.flows.action.subject import Subject
from ci_bench.flows.action.trust import trusted_project
from ci_bench.flows.action.watching import watch
from ci_bench.flows.annotations import annotate
from ci_bench.flows.destination import Destination
from ci_bench.flows.publish import Publisher
from ci_bench.github import runner
from ci_bench.github.job import Job
from ci_bench.report.absence import Absence
from ci_bench.report.view import build_report
from ci_bench.results.files import read_result


def run_action() -> ExitStatus:
    try:
        return _run_stage(Inputs.from_environment(), Job.from_environment())
    except CiBenchError as error:
        runner.announce("error", str(error))
        return error.status


def _run_stage(inputs: Inputs, job: Job) -> ExitStatus:
    if inputs.stage == "plan":
        plan(inputs, job, Project.find(Path.cwd()))
        return ExitStatus.FINE
    if inputs.stage == "bisect":
        return bisect(inputs)
    if inputs.stage == "dashboard":
        return build_dashboard(inputs)
    runner.set_output("verdict", "incomplete")  # Until the stage knows better.
    if inputs.stage in ("measure", "both"):
        return _measure(inputs, job)
    project = trusted_project(job)
    if inputs.results:
        runner.set_output("results", inputs.results.absolute())
        return _publish(downloaded(inputs.results, project), inputs, job, project)
    subject = Subject.find(inputs, job)
    if subject is None:
        print("No open pull request has that run's commit as its head.")
        return ExitStatus.FINE
    if inputs.stage == "watch":
        watch(subject, inputs, project)
        return ExitStatus.FINE
    return collect(subject, inputs, project)


def _measure(inputs: Inputs, job: Job) -> ExitStatus:
    try:
        file = measure(inputs, job)
        results = [read_result(file)]
    except CiBenchError as error:
        runner.announce("error", str(error))
        if inputs.stage == "both":  # Or an earlier, clean comment would stand for this commit.
            name = inputs.runner or "the runner"
            absence = Absence(name, "missing", "left no results; the log says why")
            _publish(Attendance([], [absence]), inputs, job, Project.find(Path.cwd()))
        return error.status
    runner.set_output("results", file.parent)
    # Here, since the job that publishes for a fork is none of the pull request's checks.
    annotate(report := build_report(results))
    if inputs.stage == "both":
        return _publish(Attendance(results, []), inputs, job, Project.find(Path.cwd()))
    announce_outputs(report)
    return ExitStatus.FINE  # Failing here would keep the results from being uploaded.


def _publish(seen: Attendance, inputs: Inputs, job: Job, project: Project) -> ExitStatus:
    destination = Destination.choose(job, inputs.key)
    if inputs.pull_request:
        destination = replace(destination, number=inputs.pull_request, is_verdict=False)
    with Publisher(destination, project, inputs.fail_on) as publisher:
        return conclude(publisher, seen, inputs, job, project)
