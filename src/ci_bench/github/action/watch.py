"""Stage watch: wait until the deadline, and then publish the results so far if runners are late.

Stage publish waits for every measuring job, and a job for an offline runner stays queued for a
day. This stage runs beside the measuring jobs and polls them instead. Its minutes are billed, so
it ends at the deadline, and leaves later results to stage publish.
"""

from dataclasses import replace
from time import sleep, time

from ci_bench.config.project import Project
from ci_bench.errors import InfrastructureError
from ci_bench.github.action.default_branch import record_baselines
from ci_bench.github.action.inputs_outputs import Inputs, set_published_outputs
from ci_bench.github.action.job_results import ResultReader
from ci_bench.github.action.publish import publish_run
from ci_bench.github.action.reported_run import MeasuringJobs, ReportedRun, load_base_project
from ci_bench.github.api import RefusedError
from ci_bench.github.job import Job, announce
from ci_bench.github.publisher import Publisher
from ci_bench.github.workflow_run import fetch_run

# GitHub ends a hosted job after six hours.
LONGEST_WATCH_SECONDS = 340 * 60
# A repository has 1,000 requests an hour, so a long wait gets longer pauses.
_PAUSE_SHARE_OF_WAIT = 0.05
_MIN_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 2, 120


def watch(inputs: Inputs, job: Job) -> None:
    project = load_base_project(job)
    run = ReportedRun.find(inputs, job)
    if run is None:
        return
    with Publisher(run.destination, project, inputs.fail_on) as publisher:
        late = _wait_for_jobs(run, project, publisher)
        if late:
            gathered = ResultReader(run, project).read(late)
            record_baselines(gathered.results, inputs, job, project)
            report = publisher.publish(gathered.results, gathered.absences)
            set_published_outputs(report, inputs, job)
    if late is None and job.event.workflow_run:
        # This event may have come after the run's last one, and pushed that out of its
        # concurrency group. Then no stage publish follows.
        publish_run(replace(run, is_over=True), inputs, project)


def _wait_for_jobs(
    run: ReportedRun, project: Project, publisher: Publisher
) -> MeasuringJobs | None:
    """Return the jobs as they are at the deadline, or None as soon as none is awaited."""
    wait = min(project.settings.github.deadline, LONGEST_WATCH_SECONDS)
    pause = min(max(wait * _PAUSE_SHARE_OF_WAIT, _MIN_PAUSE_SECONDS), _MAX_PAUSE_SECONDS)
    # Count from the start of the run, so that a second watcher of it does not wait anew.
    started = run.workflow_run.run_started_at
    deadline = (min(started.timestamp(), time()) if started else time()) + wait
    status_is_pending = False
    while True:
        jobs: MeasuringJobs = {}
        try:
            jobs = run.fetch_measuring_jobs()
            if not _is_under_way(run, jobs):
                return None
            # A re-run must not keep the green status of its first attempt.
            if jobs and not status_is_pending and time() < deadline:
                publisher.set_status("pending", "Measuring", run.destination.head)
                status_is_pending = True
        except RefusedError:
            raise
        except InfrastructureError as error:
            announce("warning", str(error))
        if (left := deadline - time()) <= 0:
            return jobs
        sleep(min(pause, left))


def _is_under_way(run: ReportedRun, jobs: MeasuringJobs) -> bool:
    if jobs:
        return not all(job.ended for job in jobs.values())
    return fetch_run(run.api, run.id).is_under_way
