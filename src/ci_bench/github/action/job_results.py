"""The results of a run's measuring jobs, read from their artifacts.

The jobs to expect come from base's settings and from GitHub's list of the run's jobs. An artifact
is made by the pull request's code, so it never adds to that list or takes from it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from ci_bench.config.project import Project
from ci_bench.config.settings import Fleet
from ci_bench.errors import CiBenchError, InfrastructureError, UsageError
from ci_bench.github.action.plan import PlannedJob, expected_jobs
from ci_bench.github.action.reported_run import MeasuringJobs, ReportedRun
from ci_bench.github.api import poll
from ci_bench.github.artifacts import SKIPPED
from ci_bench.github.job import Job
from ci_bench.github.workflow_run import Artifact, RunJob, artifacts_of, read_artifact
from ci_bench.model.comparison import Comparison, head_of
from ci_bench.model.files import parse
from ci_bench.model.run import Run
from ci_bench.report.merge import Absence

_MAX_TOTAL_BYTES = 512 * 2**20
_STALE = "has ended, but GitHub still listed it as running minutes later: re-run this job"
_SKIPPED = "skipped this change, although base's settings do not leave it out"


@dataclass(frozen=True)
class JobResults:
    results: list[Run | Comparison]
    absences: list[Absence]
    """The expected jobs that have no results, each with the reason."""


class ResultReader:
    """Reads the results of a run's measuring jobs, downloading each job's results only once."""

    def __init__(self, run: ReportedRun, project: Project) -> None:
        self._run = run
        self._fleet = _required_fleet(run.job, project)
        self._results_by_job_id: dict[int, Run | Comparison | None] = {}
        """A job that had nothing to measure has None."""
        self._bytes_left = _MAX_TOTAL_BYTES
        self.is_out_of_reach = False
        """Whether some results exist or did exist, but have expired or could not be fetched."""

    def read(self, jobs: MeasuringJobs) -> JobResults:
        unread = {
            planned: job
            for planned, job in jobs.items()
            if job.ended and job.conclusion == "success" and job.id not in self._results_by_job_id
        }
        problems = self._download_all(unread) if unread else {}
        outcomes = [
            self._outcome(planned, jobs.get(planned), problems.get(planned))
            for planned in expected_jobs(self._run.key, self._fleet, jobs)
        ]
        results = [one for one in outcomes if isinstance(one, Run | Comparison)]
        absences = [one for one in outcomes if isinstance(one, Absence)]
        if not results and not absences:
            absences = [Absence("every runner", "missing", "had no job in this run")]
        return JobResults(results, absences)

    def all_skipped(self, jobs: MeasuringJobs) -> bool:
        """Tell whether each of these jobs, which have been read, had nothing to measure."""
        skipped = {id for id, result in self._results_by_job_id.items() if result is None}
        return bool(jobs) and all(job.id in skipped for job in jobs.values())

    def _outcome(
        self, planned: PlannedJob, job: RunJob | None, problem: str | None
    ) -> Run | Comparison | Absence | None:
        title, run_url = planned.title, self._run.destination.run_url
        if job is None:
            return Absence(title, "missing", "had no job in this run")
        url = f"{run_url}/job/{job.id}" if run_url else ""
        if not job.ended and self._run.is_over:
            # Nothing would follow a pending status, so it would stay for ever.
            self.is_out_of_reach = True
            return Absence(title, "missing", _STALE, url)
        if not job.ended:
            started = job.status == "in_progress"
            reason = "is still measuring" if started else "is queued: it is busy or offline"
            return Absence(title, "pending", f"{reason}. Its results will be added here", url)
        # If a job that failed has an artifact, it is partial or from an earlier attempt.
        if job.conclusion != "success":
            return Absence(title, "missing", _describe_failure(job), url)
        if problem:
            return Absence(title, "missing", problem, url)
        result = self._results_by_job_id[job.id]
        if result is None and not self._run.job.is_sweep:  # A sweep chooses its own runners.
            return Absence(title, "missing", _SKIPPED, url)
        return result

    def _download_all(self, jobs: MeasuringJobs) -> dict[PlannedJob, str]:
        """Download the results of these jobs, and return what went wrong for any of them."""
        try:
            artifacts = poll(
                lambda: self._artifacts_of(jobs), lambda found: len(found) == len(jobs)
            )
        except InfrastructureError as error:
            self.is_out_of_reach = True
            return dict.fromkeys(jobs, f"left no usable results: {error}")
        problems = {}
        for planned, job in jobs.items():
            if (artifact := artifacts.get(planned)) is None:
                self.is_out_of_reach = True
                problems[planned] = f'left no artifact "{planned.artifact}"'
                continue
            try:
                self._results_by_job_id[job.id] = self._download(planned, artifact)
            except CiBenchError as error:
                self.is_out_of_reach |= artifact.expired or isinstance(error, InfrastructureError)
                problems[planned] = f"left no usable results: {error}"
        return problems

    def _artifacts_of(self, jobs: MeasuringJobs) -> Mapping[PlannedJob, Artifact]:
        by_name = artifacts_of(self._run.api, self._run.id)
        return {
            planned: artifact
            for planned, job in jobs.items()
            if (artifact := by_name.get(planned.artifact)) and artifact.may_be_of(job)
        }

    def _download(self, planned: PlannedJob, artifact: Artifact) -> Run | Comparison | None:
        content = read_artifact(self._run.api, artifact)
        if content == SKIPPED:
            return None
        self._bytes_left -= len(content)
        if self._bytes_left < 0:
            raise UsageError(f"this run's results pass the limit of {_MAX_TOTAL_BYTES >> 20} MiB")
        # A run with no base has no verdicts, so on a pull request it would pass unjudged.
        needs_base = self._run.destination.is_verdict
        models = (Comparison,) if needs_base else (Run, Comparison)
        result: Run | Comparison = parse(content, "its file", *models)
        head = head_of(result)
        if (head.runner, head.shard or (1, 1)) != (planned.runner, planned.shard):
            raise UsageError("they are of another runner or shard")
        if isinstance(result, Run):
            return result
        if needs_base and result.method is None:
            raise UsageError("they were not compared with base")
        # The comment invites a maintainer to paste this command, so it may only be a check.
        is_check = result.command[:2] == ["ci-bench", "check"]
        return result if is_check else result.model_copy(update={"command": []})


def _required_fleet(job: Job, project: Project) -> Fleet:
    """Return the runners that must have results, even if the run has no job for them."""
    settings = project.settings.github
    if job.is_sweep:
        return {}  # A sweep chooses its own runners.
    if settings.names_its_fleet or job.event.pull_request is None:
        return settings.fleet
    # The pull request that adds the workflow also adds a fleet, which base does not know yet.
    return settings.fleet if (project.root / job.workflow_file).is_file() else {}


def _describe_failure(job: RunJob) -> str:
    if not job.steps:
        return "never started: it was offline or busy, or its job was cancelled"
    where = f' in the step "{step.name}"' if (step := job.failed_step) else ""
    # GitHub reports a job that passes its timeout-minutes as cancelled.
    endings = {"cancelled": "was cancelled or ran out of time", "timed_out": "ran out of time"}
    return endings.get(job.conclusion or "", "failed") + where
