"""Stage publish, and the second half of stage both.

The results come from the current job, from the folder in the input `results`, or from the
artifacts of a workflow run. Whatever their source, `_publish_results` then publishes the report,
sets the outputs and records the baselines.
"""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from ci_bench.check.request import settings_at
from ci_bench.config.project import Project
from ci_bench.config.settings import Settings
from ci_bench.errors import ExitStatus, InfrastructureError, UsageError
from ci_bench.github.action.default_branch import record_baselines, report_lasting_regressions
from ci_bench.github.action.inputs_outputs import Inputs, set_published_outputs
from ci_bench.github.action.job_results import (
    JobResults,
    MeasuringJobs,
    ReportedRun,
    ResultReader,
    load_base_project,
    measuring_jobs,
)
from ci_bench.github.action.plan import find_exclusion, has_planned
from ci_bench.github.destination import Destination
from ci_bench.github.job import Job, PullRequest, WorkflowRun, announce, set_output
from ci_bench.github.publisher import Publisher
from ci_bench.github.pull_request import fetch_pull_request
from ci_bench.github.workflow_run import jobs_of, sibling_runs
from ci_bench.model.comparison import Comparison
from ci_bench.model.files import read_result
from ci_bench.model.run import Run
from ci_bench.report.merge import Absence, absent_from

_MAX_SIBLING_RUNS = 30


def publish(inputs: Inputs, job: Job) -> ExitStatus:
    project = load_base_project(job)
    if inputs.results:
        set_output("results", inputs.results.absolute())
        return _publish_local(_read_folder(inputs.results, project), inputs, job, project)
    run = ReportedRun.find(inputs, job)
    if run is None:
        return ExitStatus.FINE
    if run.destination.is_verdict:
        return _publish_pull_request(run, inputs, project)
    return _publish_run(run, run.fetch_measuring_jobs(), inputs, project)


def publish_own_result(result: Run | Comparison | None, inputs: Inputs, job: Job) -> ExitStatus:
    """Publish what stage both has just measured. `result` is None if measuring failed."""
    absence = Absence(inputs.runner or "the runner", "missing", "left no results; the log says why")
    gathered = JobResults([result], []) if result else JobResults([], [absence])
    project = Project.find(Path.cwd())
    if isinstance(result, Comparison) and result.base_commit:
        project = _with_accept_label_of(result.base_commit, project)
    return _publish_local(gathered, inputs, job, project)


def _with_accept_label_of(commit: str, project: Project) -> Project:
    """Take the label from base, or a change could name one that its pull request already has."""
    try:
        base = settings_at(project, project.home, commit) or Settings()
    except UsageError:
        base = Settings()
    github = project.settings.github.model_copy(update={"accept_label": base.github.accept_label})
    return replace(project, settings=project.settings.model_copy(update={"github": github}))


def _read_folder(folder: Path, project: Project) -> JobResults:
    """Read result files at any depth: artifacts get subfolders only if several are downloaded."""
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
    return JobResults(results, absences)


def _publish_local(gathered: JobResults, inputs: Inputs, job: Job, project: Project) -> ExitStatus:
    """Publish results that were on this machine already."""
    destination = Destination.choose(job, inputs.key)
    if inputs.pull_request:
        destination = replace(destination, number=inputs.pull_request, is_verdict=False)
    with Publisher(destination, project, inputs.fail_on) as publisher:
        return _publish_results(publisher, gathered, inputs, job, project)


def _publish_pull_request(run: ReportedRun, inputs: Inputs, project: Project) -> ExitStatus:
    """Publish the results for the pull request's commit, which may be those of another run.

    A commit can have several runs. One that a label or an edit started measures nothing, and
    publishes the results of the run that did.
    """
    try:
        siblings = islice(sibling_runs(run.api, run.workflow_run), _MAX_SIBLING_RUNS)
        candidates = [run.workflow_run, *siblings]
        measuring, jobs = _newest_measuring_run(run, candidates)
    except InfrastructureError as error:
        absence = Absence("every runner", "missing", f"is out of sight: {error}")
        with Publisher(replace(run.destination, measured=False), project) as publisher:
            publisher.publish([], [absence], run.fetched_pull_request)
        raise
    if measuring is None:
        return _publish_unmeasured(run, candidates, inputs, project)
    if measuring.id == run.id:
        return _publish_run(run, jobs, inputs, project)
    if not any(job.ended for job in jobs.values()):
        print(
            f"Run {measuring.id} has no results for this commit yet, and will publish them itself."
        )
        return ExitStatus.FINE
    # A run that has not completed may be posting the first comment at this very moment.
    sibling = run.with_destination(run_id=measuring.id, may_post=measuring.status == "completed")
    return _publish_run(sibling, jobs, inputs, project, republishing=True)


def _newest_measuring_run(
    own: ReportedRun, candidates: list[WorkflowRun]
) -> tuple[WorkflowRun | None, MeasuringJobs]:
    """Find the newest run that has measuring jobs or may still get them, and those jobs."""
    for run in sorted(candidates, key=lambda run: -run.id):
        all_jobs = jobs_of(own.api, run.id)
        jobs = measuring_jobs(all_jobs, own.destination.key)
        is_starting = run.id != own.id and run.is_under_way and not has_planned(all_jobs)
        if jobs or is_starting:
            return run, jobs
    return None, {}


def _publish_unmeasured(
    run: ReportedRun, candidates: list[WorkflowRun], inputs: Inputs, project: Project
) -> ExitStatus:
    """Say why no run measured the commit: it is excluded, awaits approval, or lacks its jobs."""
    run = run.with_destination(measured=False)
    destination = run.destination
    assert destination.number is not None
    pull = run.fetched_pull_request or fetch_pull_request(run.api, destination.number)
    with Publisher(destination, project) as publisher:
        if exclusion := find_exclusion(run.api, pull, project.settings.github):
            publisher.publish_skip(exclusion.state, exclusion.reason, pull)
            set_output("verdict", "skipped")
            return ExitStatus.FINE
        if any(candidate.awaits_approval for candidate in candidates):
            waiting = "Waiting for a maintainer to approve the run"
            publisher.set_status("pending", waiting, destination.head)
            return ExitStatus.FINE
    return _publish_run(run, {}, inputs, project)


def _publish_run(
    run: ReportedRun,
    jobs: MeasuringJobs,
    inputs: Inputs,
    project: Project,
    *,
    republishing: bool = False,
) -> ExitStatus:
    """Download the results of the run's measuring jobs, and publish them."""
    reader = ResultReader(run, project)
    gathered = reader.read(jobs)
    if republishing and reader.lacks_artifacts:
        announce("notice", "The results have expired, so the verdict stays as it is.")
        return ExitStatus.FINE
    with Publisher(run.destination, project, inputs.fail_on) as publisher:
        pull = run.fetched_pull_request
        status = _publish_results(publisher, gathered, inputs, run.job, project, pull)
        # A pending job may have ended meanwhile. If its run has published too, we have just
        # overwritten the complete report, so look once more.
        if any(absence.state == "pending" for absence in gathered.absences):
            latest = reader.read(run.fetch_measuring_jobs())
            if latest.absences != gathered.absences:
                status = _publish_results(publisher, latest, inputs, run.job, project)
    # If the commit status carries the verdict, the job passes. A failed job would stay red after
    # a maintainer's label had turned the status green.
    return ExitStatus.FINE if publisher.status_is_settled else status


def _publish_results(
    publisher: Publisher,
    gathered: JobResults,
    inputs: Inputs,
    job: Job,
    project: Project,
    pull: PullRequest | None = None,
) -> ExitStatus:
    """Publish the report, set the outputs, record the baselines, and return the job's status."""
    try:
        report = publisher.publish(gathered.results, gathered.absences, pull)
    finally:
        # Record the baselines even if the comment was refused: they cannot be measured later.
        if publisher.report:
            set_published_outputs(publisher.report, job)
        recorded = record_baselines(gathered.results, inputs, job, project)
    if recorded:
        report_lasting_regressions(inputs, job, project)
    status = report.outcome.status_failing_on(inputs.fail_on)
    if not report.outcome.is_green:
        announce("error" if status else "warning", report.headline)
    return status
