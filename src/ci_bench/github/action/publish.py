"""Stage publish."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from ci_bench.config.project import Project
from ci_bench.config.settings import GitHubSettings, Settings
from ci_bench.errors import ExitStatus, InfrastructureError, UsageError
from ci_bench.git.repository import Repository
from ci_bench.github.action.default_branch import record_baselines, report_lasting_regressions
from ci_bench.github.action.inputs_outputs import Inputs, announce_outputs, write_sweep_files
from ci_bench.github.action.job_results import (
    Attendance,
    MeasuringJobs,
    Subject,
    has_planned,
    measuring_jobs,
)
from ci_bench.github.action.plan import DRAFT, why_excluded
from ci_bench.github.destination import Destination
from ci_bench.github.job import Job, PullRequest, WorkflowRun, announce, set_output
from ci_bench.github.publisher import Publisher
from ci_bench.github.pull_request import fetch_pull_request
from ci_bench.github.verdict import job_status, problems_in
from ci_bench.github.workflow_run import jobs_of, runs_beside
from ci_bench.model.comparison import Comparison
from ci_bench.model.files import read_result
from ci_bench.model.run import Run
from ci_bench.report.merge import Absence, absent_from


def publish_or_watch(inputs: Inputs, job: Job) -> ExitStatus:
    project = trusted_project(job)
    if inputs.results:
        set_output("results", inputs.results.absolute())
        return _publish(_downloaded(inputs.results, project), inputs, job, project)
    subject = Subject.find(inputs, job)
    if subject is None:
        print("No open pull request has that run's commit as its head.")
        return ExitStatus.FINE
    if inputs.stage == "watch":
        from ci_bench.github.action.watch import watch

        watch(subject, inputs, project)
        return ExitStatus.FINE
    return collect(subject, inputs, project)


def publish_own(result: Run | Comparison | None, inputs: Inputs, job: Job) -> ExitStatus:
    """The end of stage both. None where measuring failed."""
    absence = Absence(inputs.runner or "the runner", "missing", "left no results; the log says why")
    seen = Attendance([result], []) if result else Attendance([], [absence])
    return _publish(seen, inputs, job, Project.find(Path.cwd()))


def _publish(seen: Attendance, inputs: Inputs, job: Job, project: Project) -> ExitStatus:
    destination = Destination.choose(job, inputs.key)
    if inputs.pull_request:
        destination = replace(destination, number=inputs.pull_request, is_verdict=False)
    with Publisher(destination, project, inputs.fail_on) as publisher:
        return conclude(publisher, seen, inputs, job, project)


def _downloaded(folder: Path, project: Project) -> Attendance:
    """At any depth: an artifact gets a subfolder only when several are downloaded."""
    results, absences = [], []
    for file in sorted(path for path in folder.rglob("*.json") if path.is_file()):
        try:
            results.append(read_result(file))
        except UsageError as error:
            absences.append(
                Absence(file.parent.name, "missing", f"left no usable results: {error}")
            )
    settings = project.settings.github
    absences += absent_from(results, settings.fleet if settings.names_its_fleet else ())
    if not results and not absences:
        absences = [Absence("every runner", "missing", "left no results")]
    return Attendance(results, absences)


_MOST_RUNS = 30


def collect(subject: Subject, inputs: Inputs, project: Project) -> ExitStatus:
    if not subject.destination.is_verdict:
        jobs = measuring_jobs(jobs_of(subject.api, subject.run_id), inputs.key)
        return _publish_jobs(subject, jobs, inputs, project)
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
        return _publish_jobs(subject, jobs, inputs, project)
    if not any(job.ended for job in jobs.values()):
        print(f"Run {run.id} has no results for this commit yet, and will publish them itself.")
        return ExitStatus.FINE
    # A run that goes on may be posting the first comment at this moment.
    other = subject.aimed(run_id=run.id, may_post=run.status == "completed")
    return _publish_jobs(other, jobs, inputs, project, again=True)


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


def _publish_jobs(
    subject: Subject, jobs: MeasuringJobs, inputs: Inputs, project: Project, *, again: bool = False
) -> ExitStatus:
    roll_call = subject.roll_call(project)
    seen = roll_call.take(jobs)
    if again and roll_call.lacks_artifacts:
        announce("notice", "The results have expired, so the verdict stays as it is.")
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
            set_output("verdict", "skipped")
            return ExitStatus.FINE
        if any(run.awaits_approval for run in runs):
            publisher.set_status("pending", "Waiting for a maintainer to approve the run", to.head)
            return ExitStatus.FINE
    return _publish_jobs(subject, {}, inputs, project)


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
        announce("error" if status else "warning", report.headline)
    return status


def trusted_project(job: Job) -> Project:
    event, repository = job.event, Repository.find(Path.cwd())
    theirs = {
        event.pull_request and event.pull_request.head.sha,
        event.workflow_run and event.workflow_run.head_sha,
        job.commit if job.ref.startswith("refs/pull/") else None,
    }
    checked_out = repository and repository.resolve("HEAD")
    if checked_out and checked_out in theirs:
        raise UsageError(
            "this job can write, and has checked out the pull request: give its checkout "
            "`ref: ${{ github.event.pull_request.base.ref }}`"
        )
    try:
        return Project.find(Path.cwd())
    except UsageError as error:
        # Or the pull request that mends them could never be merged.
        announce("warning", f"The default settings were used, since {error}")
        no_fleet = Settings(github=GitHubSettings.model_construct(fleet={}))
        return Project(repository.root if repository else Path.cwd(), Path.cwd(), no_fleet)
