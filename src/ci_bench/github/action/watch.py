"""Stage watch: once the deadline has passed, publish the results so far while runners are late.

Stage publish waits for every measuring job, and a job for an offline runner stays queued for a
day. This stage runs beside the measuring jobs and polls them instead.
"""

from time import sleep, time

from ci_bench.config.project import Project
from ci_bench.errors import InfrastructureError
from ci_bench.github.action.default_branch import record_baselines
from ci_bench.github.action.inputs_outputs import Inputs, set_published_outputs
from ci_bench.github.action.job_results import (
    MeasuringJobs,
    ReportedRun,
    ResultReader,
    load_base_project,
)
from ci_bench.github.api import RefusedError
from ci_bench.github.job import Job, announce
from ci_bench.github.publisher import Publisher
from ci_bench.github.workflow_run import fetch_run
from ci_bench.report.merge import Absence

# GitHub ends a hosted job after six hours.
LONGEST_WATCH_SECONDS = 340 * 60
_WAIT_FOR_FIRST_JOB_SECONDS = 600
# The pause between polls grows with the wait, since a repository has 1,000 requests an hour.
_PAUSE_SHARE_OF_WAIT = 0.05
_MIN_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 2, 120


def watch(inputs: Inputs, job: Job) -> None:
    project = load_base_project(job)
    run = ReportedRun.find(inputs, job)
    if run is None:
        return
    with Publisher(run.destination, project, inputs.fail_on) as publisher:
        _Watcher(run, inputs, project, publisher).poll_until_done()
    if publisher.report:
        set_published_outputs(publisher.report, job)


class _Watcher:
    def __init__(
        self, run: ReportedRun, inputs: Inputs, project: Project, publisher: Publisher
    ) -> None:
        self._run, self._inputs, self._project = run, inputs, project
        self._publisher = publisher
        self._reader = ResultReader(run, project)
        self._began = time()
        # Count from the start of the run, so that a second watcher of it does not wait anew.
        run_started = run.workflow_run.run_started_at
        since = min(run_started.timestamp(), self._began) if run_started else self._began
        self._deadline = since + project.settings.github.deadline
        self._status_is_pending = False
        self._published_absences: list[Absence] | None = None

    def poll_until_done(self) -> None:
        while (elapsed := time() - self._began) < LONGEST_WATCH_SECONDS:
            try:
                if self._poll(elapsed):
                    return
            except RefusedError:
                raise
            except InfrastructureError as error:
                announce("warning", f"{error}; still watching")
            wait = max(elapsed, self._project.settings.github.deadline)
            pause = min(max(wait * _PAUSE_SHARE_OF_WAIT, _MIN_PAUSE_SECONDS), _MAX_PAUSE_SECONDS)
            until_deadline = self._deadline - time()
            sleep(min(pause, until_deadline) if until_deadline > 0 else pause)

    def _poll(self, elapsed: float) -> bool:
        """Look at the jobs once, publish what is due, and return whether to stop watching."""
        run = self._run
        jobs = run.fetch_measuring_jobs()
        if not jobs:
            is_under_way = fetch_run(run.api, run.id).is_under_way
            return not is_under_way or elapsed > _WAIT_FOR_FIRST_JOB_SECONDS
        unfinished = sum(not job.ended for job in jobs.values())
        if not unfinished:
            return True
        if time() < self._deadline:
            # A re-run must not keep the green status of its first attempt.
            if not self._status_is_pending:
                self._publisher.set_status("pending", "Measuring", run.destination.head)
                self._status_is_pending = True
            return False
        has_results = self._publish_if_changed(jobs)
        # Stage publish follows the last measuring job, so that one needs no watcher. A sweep
        # stops sooner, because its summary and files appear only when this job ends.
        return unfinished == 1 or (has_results and run.job.is_sweep)

    def _publish_if_changed(self, jobs: MeasuringJobs) -> bool:
        """Publish if the jobs have changed since last time. Return whether any has results."""
        gathered = self._reader.read(jobs)
        if gathered.absences != self._published_absences:
            record_baselines(gathered.results, self._inputs, self._run.job, self._project)
            self._publisher.publish(gathered.results, gathered.absences)
            self._published_absences = gathered.absences
        return bool(gathered.results)
