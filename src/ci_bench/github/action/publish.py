"""Stage publish, and the second half of stage both.

The results come from the current job, from the folder in the input `results`, or from the
artifacts of a workflow run. Whatever their source, `_publish_results` then publishes the report,
sets the outputs and records the baselines.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from ci_bench.check.request import settings_at
from ci_bench.config.project import Project
from ci_bench.config.settings import Settings
from ci_bench.errors import ExitStatus, InfrastructureError, UsageError
from ci_bench.github.action.default_branch import record_baselines, report_lasting_regressions
from ci_bench.github.action.inputs_outputs import Inputs, set_published_outputs
from ci_bench.github.action.job_results import JobResults, ResultReader
from ci_bench.github.action.plan import asks_to_measure, find_exclusion
from ci_bench.github.action.reported_run import (
    MeasuringJobs,
    ReportedRun,
    RunsOfCommit,
    load_base_project,
)
from ci_bench.github.destination import Destination
from ci_bench.github.job import Job, PullRequest, announce, set_output
from ci_bench.github.publisher import Publisher, status_text
from ci_bench.github.pull_request import fetch_pull_request
from ci_bench.model.comparison import Comparison
from ci_bench.model.files import read_result
from ci_bench.model.run import Run
from ci_bench.report.merge import Absence, absent_from


def publish(inputs: Inputs, job: Job) -> ExitStatus:
    project = load_base_project(job)
    if inputs.results:
        set_output("results", inputs.results.absolute())
        return _publish_local(_read_folder(inputs.results, project), inputs, job, project)
    run = ReportedRun.find(inputs, job)
    return publish_run(run, inputs, project) if run else ExitStatus.FINE


def publish_run(run: ReportedRun, inputs: Inputs, project: Project) -> ExitStatus:
    """Publish from the artifacts of a run, or from those of another run of the same commit."""
    if not run.destination.is_verdict:
        gathered = ResultReader(run, project).read(run.fetch_measuring_jobs())
        return _publish_gathered(run, gathered, inputs, project)
    try:
        others = None if run.destination.is_merge_queue else RunsOfCommit(run)
        source = _newest_source(run, others, project)
    except InfrastructureError as error:
        absence = Absence("every runner", "missing", f"is out of sight: {error}")
        with Publisher(_unmeasured(run).destination, project) as publisher:
            publisher.publish([], [absence], run.fetched_pull_request)
        raise
    if source.jobs is None:
        awaits_approval = others is not None and others.awaits_approval
        return _publish_unmeasured(run, source.gathered, awaits_approval, inputs, project)
    return _publish_source(run, source, inputs, project)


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


@dataclass(frozen=True)
class _Source:
    """The run whose results stand for a commit."""

    run: ReportedRun
    jobs: MeasuringJobs | None
    """This is None if no run has measured the commit."""
    reader: ResultReader
    gathered: JobResults


def _newest_source(own: ReportedRun, others: RunsOfCommit | None, project: Project) -> _Source:
    reader = ResultReader(own, project)
    nothing = _Source(own, None, reader, reader.read({}))
    for run, jobs in others.measuring() if others else [(own, own.fetch_measuring_jobs())]:
        reader = ResultReader(run, project)
        source = _Source(run, jobs, reader, reader.read(jobs))
        if run is own and (not jobs or reader.all_skipped(jobs)):
            nothing = replace(source, jobs=None)
        elif not reader.all_skipped(jobs):
            return source
    return nothing


def _publish_source(
    own: ReportedRun, source: _Source, inputs: Inputs, project: Project
) -> ExitStatus:
    run, gathered = source.run, source.gathered
    if run.id != own.id:
        if not any(job.ended for job in (source.jobs or {}).values()):
            print(f"Run {run.id} has no results for this commit yet, and will publish them itself.")
            return ExitStatus.FINE
        if source.reader.is_out_of_reach:
            announce(
                "notice",
                f"The results of run {run.id} have expired or are out of reach, so the verdict "
                "stays as it is. Re-run that run to renew them.",
            )
            return ExitStatus.FINE
    status = _publish_gathered(run, gathered, inputs, project)
    # A pending job may have ended meanwhile. If its run has published too, we may just have
    # overwritten the complete report, so look once more.
    if any(absence.state == "pending" for absence in gathered.absences):
        latest = source.reader.read(run.fetch_measuring_jobs())
        if latest.absences != gathered.absences:
            return _publish_gathered(run, latest, inputs, project)
    return status


def _unmeasured(run: ReportedRun) -> ReportedRun:
    """Keep a run that has no results from replacing a verdict, unless that was for another base."""
    return run.with_destination(measured=run.job.event.changes_base)


def _publish_unmeasured(
    run: ReportedRun, absent: JobResults, awaits_approval: bool, inputs: Inputs, project: Project
) -> ExitStatus:
    """Say why no run measured the commit: it is excluded, awaits approval, or lacks its jobs."""
    run = _unmeasured(run)
    destination, event = run.destination, run.job.event
    pull = run.fetched_pull_request
    if pull is None and destination.number is not None:
        pull = fetch_pull_request(run.api, destination.number, event)
    with Publisher(destination, project, thread=run.thread) as publisher:
        if pull and (exclusion := find_exclusion(run.api, pull, project.settings.github)):
            publisher.publish_skip(exclusion.state, exclusion.reason, pull)
            set_output("verdict", "skipped")
            return ExitStatus.FINE
        if awaits_approval:
            waiting = "Waiting for a maintainer to approve the run"
            publisher.set_status("pending", waiting, destination.head)
            return ExitStatus.FINE
    if not asks_to_measure(event, project.settings.github):
        # The run that measures may be missing from GitHub's list, and will publish by itself.
        print("This run was not meant to measure, and found no results, so it changes nothing.")
        return ExitStatus.FINE
    return _publish_gathered(run, absent, inputs, project)


def _publish_gathered(
    run: ReportedRun, gathered: JobResults, inputs: Inputs, project: Project
) -> ExitStatus:
    with Publisher(run.destination, project, inputs.fail_on, thread=run.thread) as publisher:
        pull = run.fetched_pull_request
        status = _publish_results(publisher, gathered, inputs, run.job, project, pull)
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
            set_published_outputs(publisher.report, inputs, job)
        recorded = record_baselines(gathered.results, inputs, job, project)
    if recorded:
        report_lasting_regressions(inputs, job, project)
    status = report.outcome.status_failing_on(inputs.fail_on)
    if not report.outcome.is_green:
        announce("error" if status else "warning", status_text(report))
    return status
