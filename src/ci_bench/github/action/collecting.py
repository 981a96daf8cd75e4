"""Stage publish for a fleet: gather what the run's jobs have left, and publish it."""

from dataclasses import replace
from itertools import islice

from ci_bench.config.project import Project
from ci_bench.errors import ExitStatus, InfrastructureError
from ci_bench.github import runner
from ci_bench.github.action.concluding import conclude
from ci_bench.github.action.inputs import Inputs
from ci_bench.github.action.job_results import MeasuringJobs, has_planned, measuring_jobs
from ci_bench.github.action.planning import DRAFT, why_excluded
from ci_bench.github.action.subject import Subject
from ci_bench.github.job import WorkflowRun
from ci_bench.github.publish import Publisher
from ci_bench.github.pull_request import fetch_pull_request
from ci_bench.github.workflow_run import jobs_of, runs_beside
from ci_bench.report.merge import Absence

_MOST_RUNS = 30


def collect(subject: Subject, inputs: Inputs, project: Project) -> ExitStatus:
    if not subject.destination.is_verdict:
        jobs = measuring_jobs(jobs_of(subject.api, subject.run_id), inputs.key)
        return _publish(subject, jobs, inputs, project)
    try:
        runs = [subject.run, *islice(runs_beside(subject.api, subject.run), _MOST_RUNS)]
        run, jobs = _deciding_run(subject, runs, inputs.key)
    except InfrastructureError as error:
        unseen = Absence("every runner", "missing", f"is out of sight: {error}")
        with Publisher(replace(subject.destination, measured=False), project) as publisher:
            publisher.publish([], [unseen], subject.looked_up)
        raise
    if run is None:
        return _nothing_measured(subject, runs, inputs, project)
    if run.id == subject.run_id:
        return _publish(subject, jobs, inputs, project)
    if not any(job.ended for job in jobs.values()):
        print(f"Run {run.id} has no results for this commit yet, and will publish them itself.")
        return ExitStatus.FINE
    # A run that goes on may be posting the first comment at this moment.
    other = subject.aimed(run_id=run.id, may_post=run.status == "completed")
    return _publish(other, jobs, inputs, project, again=True)


def _deciding_run(
    subject: Subject, runs: list[WorkflowRun], key: str
) -> tuple[WorkflowRun | None, MeasuringJobs]:
    """The newest of a commit's runs that measures, or may yet. A label's run measures nothing."""
    for run in sorted(runs, key=lambda one: -one.id):
        listed = jobs_of(subject.api, run.id)
        jobs = measuring_jobs(listed, key)
        starting = run.id != subject.run_id and run.is_under_way and not has_planned(listed)
        if jobs or starting:
            return run, jobs
    return None, {}


def _publish(
    subject: Subject, jobs: MeasuringJobs, inputs: Inputs, project: Project, *, again: bool = False
) -> ExitStatus:
    roll_call = subject.roll_call(project)
    seen = roll_call.take(jobs)
    if again and roll_call.lacks_artifacts:
        runner.announce("notice", "The results have expired, so the verdict stays as it is.")
        return ExitStatus.FINE
    with Publisher(subject.destination, project, inputs.fail_on) as publisher:
        status = conclude(publisher, seen, inputs, subject.job, project, subject.looked_up)
        # The last job may have ended, and its own run have published, just before we did.
        if any(one.state == "pending" for one in seen.absences):
            now = roll_call.take(measuring_jobs(jobs_of(subject.api, subject.run_id), inputs.key))
            if now.absences != seen.absences:
                status = conclude(publisher, now, inputs, subject.job, project)
    # A red job would outlast the label that turns the status green.
    return ExitStatus.FINE if publisher.status_is_settled else status


def _nothing_measured(
    subject: Subject, runs: list[WorkflowRun], inputs: Inputs, project: Project
) -> ExitStatus:
    subject = subject.aimed(measured=False)
    to = subject.destination
    assert to.number is not None
    pull = subject.looked_up or fetch_pull_request(subject.api, to.number)
    with Publisher(to, project) as publisher:
        if reason := why_excluded(subject.api, pull, project.settings.github):
            # A draft cannot be merged. Were it green, it could be in the minute after it is ready.
            publisher.publish_skip("pending" if reason == DRAFT else "success", reason, pull)
            runner.set_output("verdict", "skipped")
            return ExitStatus.FINE
        if any(run.awaits_approval for run in runs):
            publisher.set_status("pending", "Waiting for a maintainer to approve the run", to.head)
            return ExitStatus.FINE
    return _publish(subject, {}, inputs, project)
