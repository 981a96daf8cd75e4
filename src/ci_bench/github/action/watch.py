"""Stage watch: from the deadline on, publish what has come while other runners are awaited."""

from time import sleep, time

from ci_bench.config.project import Project
from ci_bench.errors import InfrastructureError
from ci_bench.github.action.default_branch import record_baselines
from ci_bench.github.action.inputs_outputs import Inputs, announce_outputs, write_sweep_files
from ci_bench.github.action.job_results import MeasuringJobs, Subject, measuring_jobs
from ci_bench.github.api import RefusedError
from ci_bench.github.job import announce
from ci_bench.github.publisher import Publisher
from ci_bench.github.workflow_run import fetch_run, jobs_of
from ci_bench.report.merge import Absence

# A hosted job ends at six hours.
LONGEST_WATCH_SECONDS = 340 * 60
_PATIENCE_FOR_JOBS_SECONDS = 600
# Looks get rarer as a run goes on: a repository has 1,000 requests an hour.
_SHORTEST_PAUSE, _LONGEST_PAUSE, _SHARE_OF_SPAN = 2, 120, 0.05


def watch(subject: Subject, inputs: Inputs, project: Project) -> None:
    with Publisher(subject.destination, project, inputs.fail_on) as publisher:
        _Watch(subject, inputs, project, publisher).run()
    if publisher.report:
        announce_outputs(publisher.report)
        write_sweep_files(publisher.report, subject.job)


class _Watch:
    def __init__(
        self, subject: Subject, inputs: Inputs, project: Project, publisher: Publisher
    ) -> None:
        self._subject, self._inputs, self._project = subject, inputs, project
        self._publisher = publisher
        self._roll_call = subject.roll_call(project)
        self._began = time()
        started = subject.run.run_started_at
        # From the run's start, so that a second watcher of it does not wait anew.
        since = min(started.timestamp(), self._began) if started else self._began
        self._deadline = since + project.settings.github.deadline
        self._announced = False
        self._published: list[Absence] | None = None

    def run(self) -> None:
        while (age := time() - self._began) < LONGEST_WATCH_SECONDS:
            try:
                if self._look(age):
                    return
            except RefusedError:
                raise
            except InfrastructureError as error:
                announce("warning", f"{error}; still watching")
            span = max(age, self._project.settings.github.deadline)
            pause = min(max(span * _SHARE_OF_SPAN, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            left = self._deadline - time()
            sleep(min(pause, left) if left > 0 else pause)

    def _look(self, age: float) -> bool:
        """Whether all that is left is for stage publish, which follows the last measuring job."""
        subject = self._subject
        jobs = measuring_jobs(jobs_of(subject.api, subject.run_id), self._inputs.key)
        if not jobs:
            run = fetch_run(subject.api, subject.run_id)
            return not run.is_under_way or age > _PATIENCE_FOR_JOBS_SECONDS
        awaited = sum(not job.ended for job in jobs.values())
        if not awaited:
            return True
        if time() < self._deadline:
            if not self._announced:  # A re-run must not keep the green of its first attempt.
                self._publisher.set_status("pending", "Measuring", subject.destination.head)
                self._announced = True
            return False
        has_results = self._publish(jobs)
        # A sweep's summary and files appear only when this job ends.
        return awaited == 1 or (has_results and subject.job.event_name == "workflow_dispatch")

    def _publish(self, jobs: MeasuringJobs) -> bool:
        seen = self._roll_call.take(jobs)
        if seen.absences != self._published:
            record_baselines(seen.results, self._inputs, self._subject.job, self._project)
            self._publisher.publish(seen.results, seen.absences)
            self._published = seen.absences
        return bool(seen.results)
