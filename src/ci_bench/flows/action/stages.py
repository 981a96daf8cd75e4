"""Which stages run, in what order, and how the step ends."""

from pathlib import Path

from ci_bench.errors import CiBenchError, ExitStatus
from ci_bench.flows.action.inputs import Inputs
from ci_bench.flows.action.measuring import measure
from ci_bench.flows.action.publishing import downloaded_results, record_baseline
from ci_bench.flows.action.verdict import job_status, problems_in
from ci_bench.flows.publish import Destination, publish_absence, publish_report
from ci_bench.github import runner
from ci_bench.github.job import Job
from ci_bench.report.view import build_report
from ci_bench.results.files import read_result


def run_action() -> ExitStatus:
    try:
        return _run_stages(Inputs.from_environment(), Job.from_environment())
    except CiBenchError as error:
        runner.announce("error", str(error))
        return error.status


def _run_stages(inputs: Inputs, job: Job) -> ExitStatus:
    destination = None if inputs.stage == "measure" else Destination.choose(job, inputs.key)
    try:
        files = downloaded_results(inputs.results) if inputs.results else [measure(inputs, job)]
        report = build_report([read_result(file) for file in files])
    except CiBenchError as error:
        runner.announce("error", str(error))
        runner.set_output("verdict", "incomplete")
        if destination is not None:
            publish_absence(destination)
        return error.status

    problems = problems_in(report)
    runner.set_output("verdict", problems[0] if problems else "fine")
    runner.set_output("regressions", report.counts.regressions)
    runner.set_output("new-errors", report.counts.new_errors)
    runner.set_output("results", Path(inputs.results or files[0].parent).absolute())
    if destination is None:
        return ExitStatus.FINE  # Failing here would keep the results from being uploaded.

    try:
        publish_report(report, destination)
    finally:
        # A broken template must not cost a baseline, which cannot be measured later.
        if job.is_push_to_default_branch:
            record_baseline(files, inputs.store, job)
    status = job_status(problems, inputs.fail_on)
    if problems:
        runner.announce("error" if status else "warning", report.headline)
    return status
