"""How every publishing stage ends: the report, the baseline, the outputs and the job's status."""

from ci_bench.config.project import Project
from ci_bench.errors import ExitStatus
from ci_bench.github import runner
from ci_bench.github.action.baselines import record_baselines, report_lasting_regressions
from ci_bench.github.action.inputs import Inputs
from ci_bench.github.action.job_results import Attendance
from ci_bench.github.action.outputs import announce_outputs, write_sweep_files
from ci_bench.github.job import Job, PullRequest
from ci_bench.github.publish import Publisher
from ci_bench.github.verdict import job_status, problems_in


def conclude(
    publisher: Publisher,
    seen: Attendance,
    inputs: Inputs,
    job: Job,
    project: Project,
    pull: PullRequest | None = None,
) -> ExitStatus:
    try:
        report = publisher.publish(seen.results, seen.absences, pull)
    finally:
        # A refused comment must not cost a baseline, which cannot be measured later.
        if publisher.report:
            announce_outputs(publisher.report)
            write_sweep_files(publisher.report, job)
        recorded = record_baselines(seen.results, inputs, job, project)
    if recorded:
        report_lasting_regressions(inputs, job, project)
    status = job_status(report, inputs.fail_on)
    if problems_in(report):
        runner.announce("error" if status else "warning", report.headline)
    return status
